/**
 * Keywords that apply other parts of a schema, where Ajv cannot be used.
 *
 * Its code nests one level for each property or alternative, and overflows the stack on a thousand of them. Its
 * `contains` keeps an error for every item, which can take quadratic time.
 */

import { isObject } from "../json.js";
import type { Check } from "./checks.js";
import type { Mismatch } from "./mismatch.js";
import type { Part } from "./part.js";

export function contains(part: Part, least: number, most: number): Check {
  return (value) => {
    if (!Array.isArray(value)) return undefined;
    const count = value.filter((item) => !part.validate(item)).length;
    if (count > most) return { path: [], rule: `must have at most ${most} items that fit the schema's contains` };
    return count < least ? { path: [], rule: "lacks an item that it must contain" } : undefined;
  };
}

export function properties(parts: Map<string, Part>): Check {
  return (value) => {
    for (const [name, item] of isObject(value) ? Object.entries(value) : []) {
      const mismatch = parts.get(name)?.validate(item);
      if (mismatch) return { ...mismatch, path: [name, ...mismatch.path] };
    }
    return undefined;
  };
}

export function combination(keyword: "allOf" | "anyOf" | "oneOf", parts: Part[]): Check {
  return (value) => {
    const ways: Mismatch[] = [];
    for (const part of parts) {
      const mismatch = part.validate(value);
      if (mismatch) ways.push(mismatch);
      else if (keyword === "anyOf") return undefined;
    }
    if (keyword === "allOf") return ways[0];
    if (ways.length === parts.length) return { path: [], ways };
    return ways.length === parts.length - 1 ? undefined : { path: [], rule: "must fit only one alternative of oneOf" };
  };
}
