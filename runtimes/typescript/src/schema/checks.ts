/** The keywords on values that Ajv judges otherwise than the specification does, or in more than linear time. */

import { isUtf8 } from "node:buffer";
import { Unreadable } from "../errors.js";
import { canonical } from "../json.js";
import type { SchemaObject } from "./keywords.js";
import { type Mismatch, mustBeOneOf } from "./mismatch.js";

/** How a value misses a schema, or undefined if it fits. */
export type Check = (value: unknown) => Mismatch | undefined;

const OTHER_ENCODINGS = ["base64url", "base32", "base32hex", "base16"];

function check(rule: string, holds: (value: unknown) => boolean): Check {
  return (value) => (holds(value) ? undefined : { path: [], rule });
}

/** Ajv's own comparison calls a `valueOf` or `toString` that it finds in the value. */
export function oneOf(values: unknown[]): Check {
  const allowed = new Set(values.map(canonical));
  return check(mustBeOneOf(values), (value) => allowed.has(canonical(value)));
}

export const uniqueItems = check(
  "must not repeat an item",
  (value) => !Array.isArray(value) || new Set(value.map(canonical)).size === value.length,
);

/** Divides decimals exactly. In floating point, 19.99 is not a multiple of 0.01. */
export function multipleOf(divisor: number): Check {
  const [divisorDigits, divisorExponent] = decimal(divisor);
  return check(`must be a multiple of ${divisor}`, (value) => {
    if (typeof value !== "number") return true;
    const [digits, exponent] = decimal(value);
    const scale = 10n ** BigInt(Math.abs(exponent - divisorExponent));
    return (exponent >= divisorExponent ? (digits * scale) % divisorDigits : digits % (divisorDigits * scale)) === 0n;
  });
}

/** The digits and the power of ten of the shortest decimal that names a number. */
function decimal(value: number): [bigint, number] {
  const [mantissa = "", exponent] = value.toExponential().split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  return [BigInt(whole + fraction), Number(exponent) - fraction.length];
}

/** What draft-07 asserts of a string's content, if anything. */
export function content({ contentEncoding, contentMediaType }: SchemaObject): Check | undefined {
  if (OTHER_ENCODINGS.includes(contentEncoding as string)) throw new Unreadable("a contentEncoding is not portable");
  const isEncoded = contentEncoding === "base64";
  const isJson = contentMediaType === "application/json";
  // What is in an encoding that is not known cannot be judged.
  if (contentEncoding === undefined ? !isJson : !isEncoded) return undefined;
  const rule = `must be ${[isJson && "JSON", isEncoded && "in base64"].filter(Boolean).join(" ")}`;
  return check(rule, (value) => {
    if (typeof value !== "string") return true;
    const bytes = Buffer.from(value, isEncoded ? "base64" : "utf8");
    if (isEncoded && bytes.toString("base64") !== value) return false;
    return !isJson || (isUtf8(bytes) && parses(bytes.toString()));
  });
}

function parses(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
