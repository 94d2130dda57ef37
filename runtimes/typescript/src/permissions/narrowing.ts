/** An operation's input schema with a condition written into it, for the tool lists that models read. */

import { areEqual, distinct, includes, isEmpty, mapValues, own, without } from "../json.js";
import { LOWER_BOUNDS, type Schema, type SchemaObject, UPPER_BOUNDS } from "../schema/keywords.js";
import type { Limits } from "./conditions.js";

const TEXT = ["title", "description", "$comment", "examples"];
// Keywords that mean the same whatever stands beside them. The others are kept apart, under `allOf`.
const INDEPENDENT = [...LOWER_BOUNDS, ...UPPER_BOUNDS, ...TEXT, "const", "enum", "type", "pattern", "multipleOf"];

/** A schema that accepts the calls that both accept. */
export function narrowed(schema: Schema, limits: Limits): Schema {
  let root = typeof schema === "boolean" ? {} : schema;
  // In draft-07 nothing beside a reference counts.
  if ("$ref" in root) root = { ...without(root, "$ref"), allOf: [...(root.allOf ?? []), { $ref: root.$ref }] };
  const limited = mapValues(limits, (limit, name) => both(own(root.properties, name) ?? true, limit));
  const required = distinct([...(root.required ?? []), ...Object.keys(limits)]);
  return { ...root, properties: { ...root.properties, ...limited }, required };
}

/** One plain schema where the keywords can be merged, since models and their APIs handle `allOf` poorly. */
function both(declared: Schema, limit: Schema): Schema {
  if (limit === true || declared === false) return declared;
  if (declared === true || limit === false) return limit;
  if ("$ref" in declared) return { allOf: [declared, limit] };
  // The argument is now required, and its default may be a value that the condition refuses.
  const merged = without(declared, "default");
  let apart: SchemaObject = {};
  for (const [keyword, value] of Object.entries(limit)) {
    const isIndependent = INDEPENDENT.includes(keyword);
    const present = own(merged, keyword);
    if (isIndependent && (present === undefined || TEXT.includes(keyword))) merged[keyword] = value;
    else if (LOWER_BOUNDS.includes(keyword)) merged[keyword] = Math.max(present as number, value as number);
    else if (UPPER_BOUNDS.includes(keyword)) merged[keyword] = Math.min(present as number, value as number);
    else if (keyword === "enum") merged.enum = limit.enum?.filter((each) => includes(present as unknown[], each));
    else if (!isIndependent || !areEqual(present, value)) apart = { ...apart, [keyword]: value };
  }
  if ("const" in limit && includes(merged.enum ?? [], merged.const)) merged.enum = [merged.const];
  return isEmpty(apart) ? merged : { ...merged, allOf: [...(merged.allOf ?? []), apart] };
}
