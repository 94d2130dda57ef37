/** `unevaluatedProperties` and `unevaluatedItems`. Ajv loses track of what `contains` and `if` have evaluated. */

import { isObject } from "../json.js";
import type { Check } from "./checks.js";
import { COMBINATORS, type Schema } from "./keywords.js";
import type { Part } from "./part.js";

type Keyword = "unevaluatedProperties" | "unevaluatedItems";

export function unevaluated(part: Part, keyword: Keyword): Check {
  const rest = part.child(part.keywords[keyword] as Schema);
  return (value) => {
    if (!(keyword === "unevaluatedItems" ? Array.isArray(value) : isObject(value))) return undefined;
    const parts = applying(part, value);
    if (parts.some((each) => each !== part && keyword in each.keywords)) return undefined;
    const evaluates = keyword === "unevaluatedItems" ? evaluatesItem : evaluatesProperty;
    for (const [key, item] of Object.entries(value as object)) {
      const mismatch = parts.some((each) => evaluates(each, key, item)) ? undefined : rest.validateOnce(item);
      if (mismatch) return { ...mismatch, path: [key, ...mismatch.path] };
    }
    return undefined;
  };
}

/** `start`, and each part that applies to the same value and that the value fits. */
function applying(start: Part, value: unknown): Part[] {
  const fits = (part: Part) => !part.validateOnce(value);
  const found = new Set([start]);
  for (const part of found) {
    const { keywords } = part;
    const schemas = COMBINATORS.flatMap((keyword) => keywords[keyword] ?? []);
    if (keywords.if !== undefined) {
      schemas.push(keywords.if, (fits(part.child(keywords.if)) ? keywords.then : keywords.else) ?? true);
    }
    for (const [name, schema] of Object.entries(keywords.dependentSchemas ?? {})) {
      if (isObject(value) && Object.hasOwn(value, name)) schemas.push(schema);
    }
    for (const next of [...part.targets, ...schemas.map((schema) => part.child(schema))]) {
      if (fits(next)) found.add(next);
    }
  }
  return [...found];
}

function evaluatesProperty({ keywords, document }: Part, name: string): boolean {
  if ("additionalProperties" in keywords || Object.hasOwn(keywords.properties ?? {}, name)) return true;
  return Object.keys(keywords.patternProperties ?? {}).some((source) => document.engine.pattern(source).test(name));
}

function evaluatesItem(part: Part, index: string, item: unknown): boolean {
  const { items, prefixItems = [], contains } = part.keywords;
  if (items !== undefined || Number(index) < prefixItems.length) return true;
  return contains !== undefined && !part.child(contains).validateOnce(item);
}
