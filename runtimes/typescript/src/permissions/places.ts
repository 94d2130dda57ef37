/**
 * The places in a call that a condition reaches, and what must hold at each beyond JSON Schema.
 *
 * JSON Schema passes an empty list under `items`, an object that lacks what `properties` names, and `/acme/../globex`
 * under `^/acme/`. A tool reads each of those as something that nobody judged, so a condition refuses them.
 */

import { filterKeys, includes, isEmpty, isObject, type JsonObject, mapValues, own } from "../json.js";
import type { SchemaCompiler } from "../schema/compiler.js";
import { COMBINATORS, type Schema, type SchemaObject } from "../schema/keywords.js";
import type { Pattern } from "../schema/pattern.js";
import { folded, quoted } from "../text.js";
import type { ValuePath } from "./input-schema.js";

// Each round may undo as little as two characters, so without a bound a long value would take quadratic time.
const MAX_DECODINGS = 16;
// C ends a path at NUL, a URL at `?` or `#`, and Java's servers a segment at `;`. URL parsers drop blanks and controls.
const PARENT_SEGMENT = /(?:^|[/\\])[\0- ]*\.[^ -\uffff]*\.[\0- ]*(?:[/\\;?#\0]|$)/;
// An escape with a digit that is itself encoded, as in `%2%65`. No encoder writes one, and no proof can see through it.
const DISGUISED_ESCAPE = /%(?:25)*[\da-f]?%(?:25)*(?:3\d|[46][1-6])/i;

type Part = Schema | undefined;

/** What some schemas of one value reach, in all of their branches, whichever a call takes. */
export class Place {
  readonly #listed: unknown[];
  readonly #hasPattern: boolean;
  readonly #properties: Map<string, Place>;
  readonly #foldedNames: Set<string>;
  readonly #byPattern: [Pattern, Place][];
  readonly #otherProperties: Place | undefined;
  readonly #keys: Place | undefined;
  readonly #firstItems: Place[];
  readonly #otherItems: Place | undefined;

  /** Throws Undecidable. */
  constructor(parts: Part[], schemas: SchemaCompiler) {
    const found = parts.flatMap((part) => inPlace(part));
    const nodes = found.map(({ node }) => node);
    // What stands under `not` or `if` lists no value, however deep it is.
    const picked = (pick: (node: SchemaObject) => Part[]) =>
      found.flatMap(({ node, isNegated }) => pick(node).map((part) => (isNegated ? { not: part } : part)));
    const within = (pick: (node: SchemaObject) => Part[]) => new Place(picked(pick), schemas);
    // `true` and `false` under these keywords say whether there may be such values, and look at none.
    const reached = (...keywords: string[]) => {
      const pick = (node: SchemaObject) => keywords.map((keyword) => node[keyword]).filter(isObject);
      return picked(pick).length > 0 ? within(pick) : undefined;
    };

    this.#listed = found.flatMap(({ node, isNegated }) => (isNegated ? [] : listedValues(node)));
    this.#hasPattern = nodes.some((node) => "pattern" in node);
    const names = [...new Set(nodes.flatMap(namedProperties))];
    this.#properties = new Map(names.map((name) => [name, within((node) => ofProperty(node, name, schemas))]));
    this.#foldedNames = new Set(names.map(folded));
    this.#byPattern = [...new Set(nodes.flatMap((node) => Object.keys(node.patternProperties ?? {})))].map((source) => [
      schemas.pattern(source),
      within((node) => [own(node.patternProperties, source) ?? ofOtherProperties(node)]),
    ]);
    this.#otherProperties = reached("additionalProperties", "unevaluatedProperties");
    this.#keys = reached("propertyNames");
    const length = nodes.reduce((most, node) => Math.max(most, node.prefixItems?.length ?? 0), 0);
    this.#firstItems = Array.from({ length }, (_, index) =>
      within((node) => [node.prefixItems?.[index] ?? ofOtherItems(node), node.contains]),
    );
    this.#otherItems = reached("items", "contains", "unevaluatedItems");
  }

  /** Why the value cannot meet the condition, whatever its keywords say. It quotes no value. */
  fault(value: unknown, name: string): string | undefined {
    if (isEmptyValue(value)) return includes(this.#listed, value) ? undefined : `${name} must not be empty`;
    if (typeof value === "string") {
      const climbs = this.#hasPattern && hasParentSegment(value) && !this.#listed.includes(value);
      return climbs ? `${name} must not have \`..\` as a segment` : undefined;
    }
    if (isObject(value)) return this.faultInObject(value, `${name}.`);
    if (!Array.isArray(value)) return undefined;
    for (const [index, item] of value.entries()) {
      const fault = (this.#firstItems[index] ?? this.#otherItems)?.fault(item, `${name}[]`);
      if (fault) return fault;
    }
    return undefined;
  }

  /** The same for an object's properties. The object itself may be empty, as a call's arguments may. */
  faultInObject(value: JsonObject, prefix = ""): string | undefined {
    for (const key in value) {
      const place = this.#properties.get(key);
      const fault = place ? place.fault(value[key], prefix + key) : this.#faultOfOther(key, value[key], prefix);
      if (fault) return fault;
    }
    return undefined;
  }

  #faultOfOther(key: string, item: unknown, prefix: string): string | undefined {
    if (this.#foldedNames.has(folded(key))) return twinFault(key);
    let isMatched = false;
    for (const [pattern, place] of this.#byPattern) {
      if (!pattern.test(key)) continue;
      if (hasParentSegment(key)) return `a key of ${prefix.slice(0, -1)} must not have \`..\` as a segment`;
      isMatched = true;
      const fault = place.fault(item, `${prefix}*`);
      if (fault) return fault;
    }
    const fault = isMatched ? undefined : this.#otherProperties?.fault(item, `${prefix}*`);
    return fault ?? this.#keys?.fault(key, `a key of ${prefix.slice(0, -1)}`);
  }
}

/** Some servers match keys whatever their case, and would read the one that was not judged. */
export function twinFault(key: string): string {
  return `leave out ${quoted(key)}, which could be taken for an argument that differs from it only in case`;
}

export function isEmptyValue(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value === null || value === "" || (isObject(value) && isEmpty(value));
}

/**
 * A schema that requires each property that `schema` names, but for those that it forbids. `{}` if it names none.
 *
 * Of alternatives, only the one that a value takes counts. Under `not` and `if` all do, since there a value could pass
 * by leaving out what would have made it match.
 */
export function presence(schema: Part | string[], inEveryBranch = false): SchemaObject {
  if (!isObject(schema)) return {};
  const of = (inner: Part | string[]) => presence(inner, inEveryBranch);
  const others = of(ofOtherProperties(schema));
  // Beside `additionalProperties`, even a name that asks for nothing says which properties are the others.
  const ofNamed = (named: Record<string, Schema> = {}) =>
    isEmpty(others) ? withContent(mapValues(named, of)) : mapValues(named, of);
  const firstItems = (schema.prefixItems ?? []).map(of);
  const items = of(ofOtherItems(schema));
  const parts = [
    ...(schema.allOf ?? []).map(of),
    ...[schema.not, schema.if].map((inner) => presence(inner, true)),
    ...presenceInBranches(schema, inEveryBranch),
  ];
  const properties = schema.properties ?? {};
  return withContent({
    required: Object.keys(properties)
      .filter((name) => properties[name] !== false)
      .sort(),
    allOf: parts.filter((part) => !isEmpty(part)),
    properties: ofNamed(properties),
    patternProperties: ofNamed(schema.patternProperties),
    dependentSchemas: withContent(mapValues(schema.dependentSchemas ?? {}, of)),
    dependencies: withContent(mapValues(schema.dependencies ?? {}, of)),
    additionalProperties: others,
    items,
    prefixItems: [items, ...firstItems].every(isEmpty) ? [] : firstItems,
  });
}

function presenceInBranches(schema: SchemaObject, inEveryBranch: boolean): SchemaObject[] {
  const of = (inner: Part) => presence(inner, inEveryBranch);
  const found: SchemaObject[] = [];
  for (const branches of [schema.anyOf ?? [], schema.oneOf ?? []]) {
    const parts = branches.map(of);
    if (inEveryBranch) found.push(...parts);
    else if (!parts.every(isEmpty)) {
      found.push({ anyOf: branches.map((branch, index) => ({ allOf: [branch, parts[index] as Schema] })) });
    }
  }
  const outcomes = withContent(Object.fromEntries((["then", "else"] as const).map((key) => [key, of(schema[key])])));
  if (!isEmpty(outcomes) && "if" in schema) found.push({ if: schema.if, ...outcomes });
  const contained = of(schema.contains);
  if (!isEmpty(contained)) {
    found.push(inEveryBranch ? { items: contained } : { contains: { allOf: [schema.contains as Schema, contained] } });
  }
  return found;
}

function withContent<T extends Record<string, object>>(parts: T): T {
  return filterKeys(parts, (key) => !isEmpty(parts[key] as object));
}

/** `schema` and each schema within it that applies to a property or to items, with its value's path. */
export function* partsWithPaths(schema: Schema, path: ValuePath): Generator<[ValuePath, Schema]> {
  yield [path, schema];
  for (const { node } of inPlace(schema)) {
    for (const [name, inner] of Object.entries(node.properties ?? {})) yield* partsWithPaths(inner, [...path, name]);
    for (const inner of [node.items, node.contains, ...(node.prefixItems ?? [])]) {
      if (inner !== undefined) yield* partsWithPaths(inner, [...path, null]);
    }
  }
}

/** Every schema within `schema` that applies to its value, or to a property or an item of that, with the value's path. */
export function nodesWithPaths(schema: Schema, path: ValuePath): [ValuePath, SchemaObject][] {
  return [...partsWithPaths(schema, path)].flatMap(([at, part]) =>
    inPlace(part).map(({ node }): [ValuePath, SchemaObject] => [at, node]),
  );
}

/** `schema` and every schema within it that applies to the same value. A condition has no references. */
function inPlace(schema: Part | string[], isNegated = false): { node: SchemaObject; isNegated: boolean }[] {
  if (!isObject(schema)) return [];
  const branches = COMBINATORS.flatMap((keyword) => schema[keyword] ?? []);
  const dependents = [schema.dependentSchemas, schema.dependencies].flatMap((each) => Object.values(each ?? {}));
  return [
    { node: schema, isNegated },
    ...[schema.not, schema.if].flatMap((inner) => inPlace(inner, true)),
    ...[schema.then, schema.else, ...branches, ...dependents].flatMap((inner) => inPlace(inner, isNegated)),
  ];
}

function listedValues(node: SchemaObject): unknown[] {
  return [...("const" in node ? [node.const] : []), ...(node.enum ?? [])];
}

function namedProperties(node: SchemaObject): string[] {
  const dependents = [node.dependentRequired, node.dependentSchemas, node.dependencies]
    .flatMap((each) => Object.entries(each ?? {}))
    .flatMap(([name, needed]) => [name, ...(Array.isArray(needed) ? needed : [])]);
  return [...Object.keys(node.properties ?? {}), ...(node.required ?? []), ...dependents];
}

function ofProperty(node: SchemaObject, name: string, schemas: SchemaCompiler): Part[] {
  const matched = Object.entries(node.patternProperties ?? {}).filter(([source]) => schemas.pattern(source).test(name));
  const parts = [...matched.map(([, part]) => part), own(node.properties, name)].filter((part) => part !== undefined);
  return parts.length > 0 ? parts : [ofOtherProperties(node)];
}

function ofOtherProperties(node: SchemaObject): Part {
  return node.additionalProperties ?? node.unevaluatedProperties;
}

function ofOtherItems(node: SchemaObject): Part {
  return node.items ?? node.unevaluatedItems;
}

/** Decoding never removes such a segment, so only the last round matters. A text that takes too many counts. */
function hasParentSegment(encoded: string): boolean {
  if (DISGUISED_ESCAPE.test(encoded)) return true;
  let text = encoded;
  for (let round = 0; round <= MAX_DECODINGS; round++) {
    // One byte at a time, since `decodeURIComponent` gives up on the whole text at one bad escape.
    const decoded = text.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
    if (decoded === text) return PARENT_SEGMENT.test(text);
    text = decoded;
  }
  return true;
}
