/** Saying how a value misses its schema: the place and the rule, but never the value, which may be a secret. */

import type { ErrorObject } from "ajv";
import { listing, printable } from "../text.js";
import { pointerSteps } from "./keywords.js";

/** A rule that the value at `path` breaks, or several ways of which it must take one. */
export type Mismatch = { path: string[]; rule: string } | { path: string[]; ways: Mismatch[] };

const MAX_WAYS = 6;
const MAX_NESTING = 200;

const RULES: Record<string, (details: Record<string, unknown>) => string> = {
  additionalItems: ({ limit }) => `must have at most ${limit} items`,
  additionalProperties: ({ additionalProperty }) => `must not have the property ${shown(additionalProperty)}`,
  const: ({ allowedValue }) => `must be ${shown(allowedValue)}`,
  enum: ({ allowedValues }) => mustBeOneOf(allowedValues as unknown[]),
  exclusiveMaximum: ({ limit }) => `must be less than ${limit}`,
  exclusiveMinimum: ({ limit }) => `must be more than ${limit}`,
  "false schema": () => "is not allowed",
  maximum: ({ limit }) => `must be at most ${limit}`,
  maxItems: ({ limit }) => `must have at most ${limit} items`,
  maxLength: ({ limit }) => `must have at most ${limit} characters`,
  maxProperties: ({ limit }) => `must have at most ${limit} properties`,
  minimum: ({ limit }) => `must be at least ${limit}`,
  minItems: ({ limit }) => `must have at least ${limit} items`,
  minLength: ({ limit }) => `must have at least ${limit} characters`,
  minProperties: ({ limit }) => `must have at least ${limit} properties`,
  pattern: ({ pattern }) => `must match the pattern ${shown(pattern)}`,
  propertyNames: ({ propertyName }) => `must not have the property ${shown(propertyName)}`,
  required: ({ missingProperty }) => `must have the property ${shown(missingProperty)}`,
  type: ({ type }) => `must be of type ${[type].flat().join(" or ")}`,
};

export function shown(value: unknown): string {
  return JSON.stringify(value).slice(0, 200);
}

export function mustBeOneOf(values: unknown[]): string {
  return `must be one of ${listing(values.map(shown), 30)}`;
}

/** Ajv stops at the first keyword that fails. Its error comes last, after those of a union's alternatives. */
export function mismatchOf(errors: ErrorObject[]): Mismatch {
  const last = errors.at(-1) as ErrorObject;
  const isUnion = last.keyword === "anyOf" || (last.keyword === "oneOf" && !last.params.passingSchemas);
  const ways = isUnion ? errors.filter(({ keyword }) => keyword === "check" || keyword in RULES) : [];
  return ways.length > 0 ? { path: [], ways: ways.slice(0, MAX_WAYS).map(fromError) } : fromError(last);
}

function fromError({ keyword, instancePath, params }: ErrorObject): Mismatch {
  const path = pointerSteps(instancePath);
  if (keyword === "check") return { ...params.mismatch, path: [...path, ...params.mismatch.path] };
  return { path, rule: RULES[keyword]?.(params) ?? `must fit the schema's ${keyword}` };
}

/** A sentence for the model. `subject` names the whole value. */
export function describe(mismatch: Mismatch, subject: string): string {
  const sentences = new Set<string>();
  const waiting = [mismatch];
  for (const next of waiting) {
    if ("rule" in next) sentences.add(`${placeOf(next.path) || subject} ${next.rule}`);
    else if (waiting.length < MAX_NESTING) {
      waiting.push(...next.ways.slice(0, MAX_WAYS).map((way) => ({ ...way, path: [...next.path, ...way.path] })));
    }
  }
  const ways = [...sentences].slice(0, MAX_WAYS);
  return printable(ways.length > 1 ? `either ${ways.join(", or ")}` : (ways[0] ?? `${subject} must fit the schema`));
}

function placeOf(path: string[]): string {
  const steps = path.map((step) => (/^\d{1,9}$/.test(step) ? `[${step}]` : `.${step.slice(0, 80)}`));
  return steps.join("").replace(/^\./, "").slice(0, 200);
}
