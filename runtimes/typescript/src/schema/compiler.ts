/** The one way to compile a JSON Schema. Nothing is fetched, `format` is not asserted, and patterns are linear. */

import { Ajv, type ErrorObject } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { attempt, Undecidable, Unreadable } from "../errors.js";
import { everyValue, isObject, remembered, without } from "../json.js";
import type { Check } from "./checks.js";
import { type Dialect, dialectOf, type Schema } from "./keywords.js";
import { mismatchOf } from "./mismatch.js";
import { Document, type Engine } from "./part.js";
import { compilePattern, type Pattern } from "./pattern.js";

const INHERITED_NAMES = Object.getOwnPropertyNames(Object.prototype);

/** Each manifest has a compiler of its own, as Ajv never lets go of what it has compiled. */
export class SchemaCompiler implements Engine {
  readonly #patterns = new Map<string, Pattern>();
  readonly #validators = new Map<string, Check | Unreadable>();
  /** By whether it tells own properties from inherited ones. */
  readonly #ajvs = new Map<boolean, Ajv>();

  /**
   * A function that judges JSON values by the schema, and may throw Undecidable. Equal schemas share one.
   *
   * Throws Unreadable.
   */
  validator(schema: Schema): Check {
    const validator = remembered(this.#validators, JSON.stringify(schema), () => attempt(() => this.#build(schema)));
    if (validator instanceof Unreadable) throw validator;
    return validator;
  }

  /** Throws Unreadable. */
  pattern(source: string): Pattern {
    return remembered(this.#patterns, source, () => compilePattern(source));
  }

  compile(rewritten: Schema): Check {
    // Looking only at own properties doubles the time, and matters only for a name such as `constructor`.
    const text = JSON.stringify(rewritten);
    const ownProperties = INHERITED_NAMES.some((name) => text.includes(name));
    const validate = remembered(this.#ajvs, ownProperties, () => this.#newAjv(ownProperties)).compile(rewritten);
    return (value) => (validate(value) ? undefined : mismatchOf(validate.errors ?? []));
  }

  #newAjv(ownProperties: boolean): Ajv {
    const regExp = (source: string) => {
      const pattern = this.pattern(source);
      // Ajv tells patterns apart by their `toString`.
      return { test: (text: string) => pattern.test(text), toString: () => source };
    };
    return new Ajv({
      meta: false,
      validateSchema: false,
      strict: false,
      messages: false,
      ownProperties,
      code: { regExp: Object.assign(regExp, { code: "" }) },
      keywords: [{ keyword: "check", compile: asKeyword }],
    });
  }

  #build(schema: Schema): Check {
    const dialect = dialectOf(schema);
    if (!dialect || !fitsMetaschema(schema, dialect)) throw new Unreadable("a schema is not valid");
    const { root, answers } = new Document(schema, dialect, this);
    const rounded = new Set(everyValue(schema).filter(mayBeRounded));
    return (value) => {
      if (rounded.size > 0 && everyValue(value).some((each) => rounded.has(each))) {
        throw new Undecidable("a number too large to be compared exactly with the schema's");
      }
      try {
        return root.validate(value);
      } finally {
        if (answers.size > 0) answers.clear();
      }
    };
  }
}

/** From 2^53 on, several whole numbers are read as the same one. */
function mayBeRounded(value: unknown): boolean {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

function asKeyword(check: Check) {
  const keyword: { (value: unknown): boolean; errors?: Partial<ErrorObject>[] } = (value) => {
    const mismatch = check(value);
    if (mismatch) keyword.errors = [{ keyword: "check", params: { mismatch } }];
    return !mismatch;
  };
  return keyword;
}

const metaschemas = new Map<Dialect, (schema: Schema) => unknown>();

function fitsMetaschema(schema: Schema, dialect: Dialect): boolean {
  const validate = remembered(metaschemas, dialect, () => {
    const options = { validateFormats: false, validateSchema: false, code: { optimize: false } };
    if (dialect === "2020-12") {
      return new Ajv2020(options).compile({ $ref: "https://json-schema.org/draft/2020-12/schema" });
    }
    // Ajv's copy of draft-07 also asks that an enum have values and repeat none, which that draft only recommends.
    const draft07 = structuredClone(require("ajv/dist/refs/json-schema-draft-07.json"));
    draft07.properties.enum = { type: "array" };
    return new Ajv({ ...options, meta: false, strict: false }).compile(draft07);
  });
  return validate(isObject(schema) ? without(schema, "$schema") : schema) === true;
}
