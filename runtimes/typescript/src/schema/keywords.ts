/** JSON Schema's keywords, and walking the schemas within a schema. */

import { unescape as unescapeUrl } from "node:querystring";
import { isObject, mapValues, own } from "../json.js";

/** An object schema whose parts are of the type `Part`. */
export interface Keywords<Part> {
  [keyword: string]: unknown;
  $id?: string;
  $ref?: string;
  $dynamicRef?: string;
  $defs?: Record<string, Part>;
  description?: string;
  type?: string | string[];
  enum?: unknown[];
  pattern?: string;
  allOf?: Part[];
  anyOf?: Part[];
  oneOf?: Part[];
  not?: Part;
  if?: Part;
  then?: Part;
  else?: Part;
  items?: Part;
  prefixItems?: Part[];
  contains?: Part;
  minContains?: number;
  maxContains?: number;
  maxItems?: number;
  unevaluatedItems?: Part | boolean;
  required?: string[];
  properties?: Record<string, Part>;
  patternProperties?: Record<string, Part>;
  additionalProperties?: Part | boolean;
  unevaluatedProperties?: Part | boolean;
  dependencies?: Record<string, Part | string[]>;
  dependentRequired?: Record<string, string[]>;
  dependentSchemas?: Record<string, Part>;
}

export interface SchemaObject extends Keywords<Schema> {}
export type Schema = SchemaObject | boolean;
export type Dialect = "2020-12" | "draft-07";

export const COMBINATORS = ["allOf", "anyOf", "oneOf"] as const;
export const LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
export const UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];

// Where a schema holds other schemas: one, a list, or a map whose keys are names and not keywords.
const ONE_SCHEMA = new Set([
  ...["additionalItems", "additionalProperties", "contains", "contentSchema", "else", "if", "items", "not"],
  ...["propertyNames", "then", "unevaluatedItems", "unevaluatedProperties"],
]);
const SCHEMA_LISTS = new Set([...COMBINATORS, "items", "prefixItems"]);
const SCHEMA_MAPS = new Set([
  ...["$defs", "definitions", "dependencies"],
  ...["dependentSchemas", "patternProperties", "properties"],
]);
export const UNKNOWN_TO_DRAFT_07 = [
  ...["$dynamicRef", "prefixItems", "minContains", "maxContains", "dependentRequired", "dependentSchemas"],
  ...["unevaluatedItems", "unevaluatedProperties"],
];

/** The dialect that a schema declares. It is 2020-12 by default, and undefined for any that is not known. */
export function dialectOf(schema: Schema): Dialect | undefined {
  const declared = isObject(schema) ? schema.$schema : undefined;
  if (declared === undefined || declared === null) return "2020-12";
  const name = /:\/\/(.*?)#?$/.exec(String(declared))?.[1];
  if (name === "json-schema.org/draft/2020-12/schema") return "2020-12";
  return name === "json-schema.org/draft-07/schema" ? "draft-07" : undefined;
}

/** The types that a schema names itself, which may be none. */
export function typesOf(schema: Keywords<unknown>): string[] {
  return [schema.type ?? []].flat();
}

/** The object schemas directly within a schema. */
export function partsOf<T extends Keywords<unknown>>(schema: T): T[] {
  const parts = Object.entries(schema).flatMap(([keyword, value]) => {
    if (Array.isArray(value)) return SCHEMA_LISTS.has(keyword) ? value : [];
    if (SCHEMA_MAPS.has(keyword) && isObject(value)) return Object.values(value);
    return ONE_SCHEMA.has(keyword) ? [value] : [];
  });
  return parts.filter(isObject) as T[];
}

/** Every object schema within a schema, itself first and then the last part first. References are not followed. */
export function subschemas<T extends Keywords<unknown>>(schema: T | boolean): T[] {
  const found: T[] = [];
  const waiting = typeof schema === "boolean" ? [] : [schema];
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    found.push(next);
    for (const part of partsOf(next)) waiting.push(part);
  }
  return found;
}

/** A schema with `change` applied to each schema directly within it. */
export function mapped<T extends Keywords<unknown>>(schema: T, change: (part: T | boolean) => unknown): T {
  // Under `dependencies`, a list holds names.
  const changed = (part: unknown) => (Array.isArray(part) ? part : change(part as T));
  return mapValues(schema, (value, keyword) => {
    if (SCHEMA_MAPS.has(keyword) && isObject(value)) return mapValues(value, changed);
    if (SCHEMA_LISTS.has(keyword) && Array.isArray(value)) return value.map(changed);
    return ONE_SCHEMA.has(keyword) ? changed(value) : value;
  }) as T;
}

/** The keys and indexes that a JSON Pointer names. */
export function pointerSteps(pointer: string): string[] {
  const steps = pointer.split("/").slice(1);
  return steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** What the JSON Pointer in a URL's fragment names within a document, if anything. */
export function pointed(document: unknown, fragment: string): unknown {
  let value = document;
  for (const step of pointerSteps(unescapeUrl(fragment))) {
    value = typeof value === "object" ? own(value as Record<string, unknown>, step) : undefined;
  }
  return value;
}
