/**
 * A schema of either dialect, rewritten in the keywords that Ajv judges as the specification does.
 *
 * Every other keyword becomes a `check`: a function that Ajv calls. References are among them, so that each part is
 * compiled when a value first reaches it, and judges a value once however many alternatives lead to it.
 */

import { Unreadable } from "../errors.js";
import { filterKeys, isObject, mapValues, remembered, without } from "../json.js";
import { combination, contains, properties } from "./applicators.js";
import { type Check, content, multipleOf, oneOf, uniqueItems } from "./checks.js";
import {
  COMBINATORS,
  type Dialect,
  dialectOf,
  LOWER_BOUNDS,
  mapped,
  type Schema,
  type SchemaObject,
  UNKNOWN_TO_DRAFT_07,
  UPPER_BOUNDS,
} from "./keywords.js";
import type { Mismatch } from "./mismatch.js";
import type { Pattern } from "./pattern.js";
import { type DynamicScope, References } from "./references.js";
import { unevaluated } from "./unevaluated.js";

const MAX_WIDTH = 64;
const AS_WRITTEN = new Set([
  ...["type", "pattern", "required", "not", "properties", "patternProperties", "additionalProperties", "propertyNames"],
  ...[...COMBINATORS, ...LOWER_BOUNDS, ...UPPER_BOUNDS],
]);

/** What the parts of a schema need from the compiler. */
export interface Engine {
  compile(rewritten: Schema): Check;
  pattern(source: string): Pattern;
}

/** One schema, and the answers that its parts have given during the current validation. */
export class Document {
  readonly root: Part;
  readonly references: References;
  readonly answers = new Map<Part, Map<unknown, Mismatch | undefined>>();
  readonly #parts = new Map<Schema, Part[]>();
  readonly #waiting: Part[] = [];

  /** Throws Unreadable if a reference or a pattern that a value could reach cannot be used. */
  constructor(
    root: Schema,
    readonly dialect: Dialect,
    readonly engine: Engine,
  ) {
    this.references = new References(isObject(root) ? root : {}, dialect);
    this.root = this.part(root, new Map());
    for (const part of this.#waiting) part.prepare();
  }

  /** The one Part for a schema in a dynamic scope. */
  part(schema: Schema, outer: DynamicScope): Part {
    const scope = isObject(schema) ? this.references.enter(schema, outer) : outer;
    const parts = remembered(this.#parts, schema, () => []);
    const isSame = (other: DynamicScope) =>
      other.size === scope.size && [...scope].every(([name, anchor]) => other.get(name) === anchor);
    let part = parts.find((each) => isSame(each.scope));
    if (!part) {
      part = new Part(this, schema, scope);
      parts.push(part);
      this.#waiting.push(part);
    }
    return part;
  }
}

export class Part {
  /** The keywords that count in the document's dialect. */
  readonly keywords: SchemaObject;
  /** What its references name. */
  targets: Part[] = [];
  #rewritten: Schema | undefined;
  #compiled: Check | undefined;

  constructor(
    readonly document: Document,
    readonly schema: Schema,
    readonly scope: DynamicScope,
  ) {
    const keywords = isObject(schema) ? schema : {};
    this.keywords = document.dialect === "draft-07" ? fromDraft07(keywords) : keywords;
  }

  /** The Part for a schema directly within this one. */
  child(schema: Schema): Part {
    return this.document.part(schema, this.scope);
  }

  /** The schema for Ajv. Working it out finds every part that this one leads to. */
  prepare(): Schema {
    this.#rewritten ??= isObject(this.schema) ? this.#rewrite(this.schema) : this.schema;
    return this.#rewritten;
  }

  validate(value: unknown): Mismatch | undefined {
    this.#compiled ??= this.document.engine.compile(this.prepare());
    return this.#compiled(value);
  }

  /** `validate`, at most once for each value. A part that leads back to itself adds nothing the second time. */
  readonly validateOnce: Check = (value) => {
    const answers = remembered(this.document.answers, this, () => new Map());
    if (!answers.has(value)) {
      answers.set(value, undefined);
      answers.set(value, this.validate(value));
    }
    return answers.get(value);
  };

  #rewrite(schema: SchemaObject): SchemaObject {
    const { keywords } = this;
    const { dialect, engine, references } = this.document;
    if ("$schema" in schema && dialectOf(schema) !== dialect) throw new Unreadable("a schema mixes dialects");
    const { $ref, $dynamicRef, pattern, patternProperties = {} } = keywords;
    if ($ref !== undefined) this.targets.push(this.child(references.resolve(schema, $ref)));
    if ($dynamicRef !== undefined) this.targets.push(this.child(references.resolve(schema, $dynamicRef, this.scope)));
    for (const source of [pattern ?? [], Object.keys(patternProperties)].flat()) engine.pattern(source);

    const inner = (part: Schema) => this.child(part).prepare();
    const [plain, wide] = this.#withoutWideKeywords(filterKeys(keywords, (keyword) => AS_WRITTEN.has(keyword)));
    const rewritten = withProtoProperty(mapped(plain, inner));
    const others = [...restated(keywords, inner), ...[...wide, ...this.#checks()].map((check) => ({ check }))];
    return others.length > 0 ? { ...rewritten, allOf: [...(rewritten.allOf ?? []), ...others] } : rewritten;
  }

  /** The schema less the keywords that have too many parts for Ajv, and the checks that take their place. */
  #withoutWideKeywords(schema: SchemaObject): [SchemaObject, Check[]] {
    const wide = COMBINATORS.filter((keyword) => (schema[keyword]?.length ?? 0) > MAX_WIDTH);
    const partsUnder = (keyword: (typeof wide)[number]) => (schema[keyword] ?? []).map((part) => this.child(part));
    const checks = wide.map((keyword) => combination(keyword, partsUnder(keyword)));
    const narrow = without(schema, ...wide);
    const declared = Object.entries(schema.properties ?? {});
    if (declared.length > MAX_WIDTH) {
      checks.push(properties(new Map(declared.map(([name, part]) => [name, this.child(part)]))));
      // `additionalProperties` still needs the names.
      narrow.properties = Object.fromEntries(declared.map(([name]) => [name, true]));
    }
    return [narrow, checks];
  }

  #checks(): Check[] {
    const { keywords } = this;
    const { minContains = 1, maxContains = Infinity } = keywords;
    const checks = [
      ...this.targets.map((target) => target.validateOnce),
      typeof keywords.multipleOf === "number" && multipleOf(keywords.multipleOf),
      keywords.uniqueItems === true && uniqueItems,
      keywords.contains !== undefined && contains(this.child(keywords.contains), minContains, maxContains),
      this.document.dialect === "draft-07" && content(keywords),
      "unevaluatedProperties" in keywords && unevaluated(this, "unevaluatedProperties"),
      "unevaluatedItems" in keywords && unevaluated(this, "unevaluatedItems"),
    ];
    return checks.filter((check) => typeof check === "function");
  }
}

function fromDraft07(schema: SchemaObject): SchemaObject {
  if ("$ref" in schema) return { $ref: schema.$ref };
  const modern = without(schema, ...UNKNOWN_TO_DRAFT_07);
  if (!Array.isArray(schema.items)) return modern;
  return { ...modern, prefixItems: schema.items, items: (schema.additionalItems ?? true) as Schema };
}

/** Ajv leaves a property named `__proto__` unchecked, but not a pattern that matches it. */
function withProtoProperty(schema: SchemaObject): SchemaObject {
  const declared = Object.entries(schema.properties ?? {}).find(([name]) => name === "__proto__");
  if (!declared) return schema;
  return { ...schema, patternProperties: { ...schema.patternProperties, "^(?:__proto__){1}$": declared[1] } };
}

/** The keywords that Ajv takes in another form, each as a schema of its own. */
function restated(keywords: SchemaObject, inner: (part: Schema) => Schema): SchemaObject[] {
  const schemas: SchemaObject[] = [];
  for (const values of ["const" in keywords ? [keywords.const] : undefined, keywords.enum]) {
    if (!values) continue;
    const isSimple = values.length > 0 && values.every((value) => typeof value !== "object" || value === null);
    if (!isSimple) schemas.push({ check: oneOf(values) });
    else schemas.push(values.length === 1 ? { const: values[0] } : { enum: values });
  }
  const { prefixItems = [], items = true } = keywords;
  if (prefixItems.length > 0) {
    // The tuple of draft-07, which is the dialect that Ajv is given.
    schemas.push({ items: prefixItems.map(inner) as unknown as Schema, additionalItems: inner(items) });
  } else if (items !== true) {
    schemas.push({ items: inner(items) });
  }
  if (keywords.if !== undefined) {
    const { if: test, then = true, else: otherwise = true } = keywords;
    schemas.push(mapValues({ if: test, then, else: otherwise }, inner));
  }
  for (const dependencies of [keywords.dependencies, keywords.dependentRequired, keywords.dependentSchemas]) {
    for (const [name, needs] of Object.entries<Schema | string[]>(dependencies ?? {})) {
      const then = Array.isArray(needs) ? { required: needs } : inner(needs);
      schemas.push({ if: { type: "object", required: [name] }, then });
    }
  }
  return schemas;
}
