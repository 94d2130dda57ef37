/**
 * Finding a type of value that a condition lets through without limiting it.
 *
 * In JSON Schema a keyword limits one type and passes all others, so `maximum: 500` passes the string "900". Where the
 * operation accepts such a type, the condition would be no limit at all.
 */

import { COMBINATORS, type Schema, type SchemaObject } from "../schema/keywords.js";
import { type InputSchema, ownTypes, type ValuePath } from "./input-schema.js";

/** Type → the keywords that limit its values. */
const TYPE_KEYWORDS: Record<string, string[]> = {
  number: ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  string: ["minLength", "maxLength", "pattern"],
  array: ["items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems", "unevaluatedItems"],
  object: [
    ...["properties", "patternProperties", "additionalProperties", "propertyNames", "required", "minProperties"],
    ...["maxProperties", "dependentRequired", "dependentSchemas", "unevaluatedProperties"],
  ],
};
const LIMITS = Object.values(TYPE_KEYWORDS).flat();

/** What a schema does to the values of one type, from the firmest to the loosest. */
enum Grip {
  /** It limits them, or refuses them all. */
  Bound,
  /** It passes them all, and is written to. */
  Free,
  /** It passes them all, because its limits are for other types. */
  Unbound,
}

/** The first place at or below `path`, and type, that the operation accepts and `condition` leaves unbound. */
export function unboundType(condition: Schema, schema: InputSchema, path: ValuePath): [ValuePath, string] | undefined {
  const type = schema.typesAt(path).find((each) => grip(condition, each) === Grip.Unbound);
  if (type) return [path, type];
  for (const [step, inner] of nested(condition)) {
    const found = unboundType(inner, schema, [...path, step]);
    if (found) return found;
  }
  return undefined;
}

/** The conditions on a value's properties, and under null on its items. */
function nested(condition: Schema): [string | null, Schema][] {
  if (typeof condition === "boolean") return [];
  const found: [string | null, Schema][] = Object.entries(condition.properties ?? {});
  if (condition.items !== undefined) found.push([null, condition.items]);
  return [...found, ...COMBINATORS.flatMap((keyword) => condition[keyword] ?? []).flatMap(nested)];
}

function grip(condition: Schema, type: string): Grip {
  if (typeof condition === "boolean") return condition ? Grip.Free : Grip.Bound;
  const grips = [ownGrip(condition, type), ...(condition.allOf ?? []).map((part) => grip(part, type))];
  for (const branches of [condition.anyOf, condition.oneOf]) {
    if (branches) grips.push(Math.max(...branches.map((branch) => grip(branch, type))));
  }
  if (condition.not !== undefined) grips.push(negatedGrip(condition.not, type));
  if (grips.includes(Grip.Bound)) return Grip.Bound;
  // No keyword limits null or a boolean, so naming one under `type` is all that an author can do.
  const isNamed = "type" in condition && !(type in TYPE_KEYWORDS);
  return grips.includes(Grip.Unbound) && !isNamed ? Grip.Unbound : Grip.Free;
}

function ownGrip(condition: SchemaObject, type: string): Grip {
  const limitsType = ["const", "enum", "if", ...(TYPE_KEYWORDS[type] ?? [])].some((keyword) => keyword in condition);
  if (limitsType || !ownTypes(condition).includes(type)) return Grip.Bound;
  return LIMITS.some((keyword) => keyword in condition) ? Grip.Unbound : Grip.Free;
}

/** `not: {const: x}` refuses one string, and so passes every array, `[x]` too. */
function negatedGrip(negated: Schema, type: string): Grip {
  if (typeof negated === "boolean" || ownTypes(negated).includes(type)) return Grip.Bound;
  return Object.keys(negated).join() === "type" ? Grip.Free : Grip.Unbound;
}
