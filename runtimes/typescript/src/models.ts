/** Reading part of a manifest by the schema that is generated from the compiler's models. */

import { Ajv, type ErrorObject } from "ajv";
import { Unreadable } from "./errors.js";
import { deepFreeze } from "./json.js";
import { DEFINITIONS, type Models } from "./models.generated.js";
import { printable } from "./text.js";
import { parseTime } from "./time.js";

// A schema with defaults must be compiled by itself, as Ajv fills in none under `anyOf`.
const ajv = new Ajv({ meta: false, validateSchema: false, strict: false, useDefaults: true, inlineRefs: false });
ajv.addFormat("time", (text) => !Number.isNaN(parseTime(text)));
ajv.addSchema({ $defs: DEFINITIONS }, "manifest");

/** A frozen copy of `raw`, with defaults filled in. Throws Unreadable, in whose message `what` names it. */
export function parse<Name extends keyof Models>(name: Name, raw: unknown, what: string): Models[Name] {
  const validate = ajv.getSchema(`manifest#/$defs/${name}`);
  const copy = structuredClone(raw);
  if (validate?.(copy)) return deepFreeze(copy as Models[Name]);
  throw new Unreadable(`in ${what}, ${firstProblem(validate?.errors?.[0] as ErrorObject)}`);
}

/** Names the field and never its value. */
function firstProblem({ instancePath, params }: ErrorObject): string {
  const { additionalProperty: unknown, missingProperty: missing } = params;
  const place = [...instancePath.split("/").slice(1), unknown ?? missing ?? []].flat().join(".");
  const state = unknown !== undefined ? "is unknown" : missing !== undefined ? "is missing" : "has an unknown value";
  return `the field ${printable(place.slice(0, 200))} ${state}`;
}
