/** A binding's conditions on the arguments of a call. */

import { Undecidable, Unreadable } from "../errors.js";
import { type JsonObject, without } from "../json.js";
import type { Check } from "../schema/checks.js";
import type { SchemaCompiler } from "../schema/compiler.js";
import { type Schema, subschemas } from "../schema/keywords.js";
import { folded, printable } from "../text.js";
import type { InputSchema } from "./input-schema.js";
import { unboundType } from "./unbound.js";

/** Argument → the schema that it must fit. */
export type Limits = Record<string, Schema>;

/** The validator of a whole call in which each named argument is present and fits. Throws Unreadable. */
export function validatorOf(limits: Limits, schemas: SchemaCompiler): Check {
  const schema = { type: "object", required: Object.keys(limits), properties: limits };
  // The compiler writes a condition's references out, so one that is left could mean something else here.
  if (subschemas(schema).some((node) => ["$ref", "$dynamicRef", "$id", "$schema"].some((key) => key in node))) {
    throw new Unreadable("it is not self-contained");
  }
  return schemas.validator(schema);
}

/** What one operation's arguments must be, judged against the operation as one major declares it. */
export class Condition {
  /** Why no call of this major meets it, if that is so. */
  readonly flaw: string | undefined;
  readonly #validate: Check;
  readonly #foldedNames: Set<string>;

  constructor(
    readonly limits: Limits,
    schema: InputSchema,
    schemas: SchemaCompiler,
  ) {
    this.flaw = flawOf(limits, schema);
    this.#validate = validatorOf(limits, schemas);
    this.#foldedNames = new Set(Object.keys(limits).map(folded));
  }

  holds(call: JsonObject): boolean {
    try {
      return !this.flaw && !this.#validate(call) && this.lookalike(call) === undefined;
    } catch (error) {
      if (error instanceof Undecidable) return false;
      throw error;
    }
  }

  /** A key that differs from a named argument only in case. Some servers would read it and not the checked one. */
  lookalike(call: JsonObject): string | undefined {
    return Object.keys(call).find((key) => !Object.hasOwn(this.limits, key) && this.#foldedNames.has(folded(key)));
  }

  /** A clause, such as `amount fits {"maximum":500}`. */
  toString(): string {
    const clauses = Object.entries(this.limits).map(([name, limit]) => {
      const rules = typeof limit === "boolean" ? limit : without(limit, "title", "description", "$comment", "examples");
      return `${name} fits ${JSON.stringify(rules)}`;
    });
    return printable(clauses.join(" and "));
  }
}

function flawOf(limits: Limits, schema: InputSchema): string | undefined {
  for (const [name, limit] of Object.entries(limits)) {
    if (!schema.declared.has(name)) return `it has no argument '${name}'`;
    const [path, type] = unboundType(limit, schema, [name]) ?? [];
    const place = path?.map((step) => (step === null ? "[]" : `.${step}`)).join("");
    if (place) return `its ${place.slice(1)} may be of type ${type}, which the condition cannot limit`;
  }
  return undefined;
}
