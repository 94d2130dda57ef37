/** The ways in which a value can fit a portable schema, each as one schema with no reference or combinator on top. */

import { areEqual, distinct, filterKeys, includes, isEmpty, own, remembered, without } from "../json.js";
import { COMBINATORS, LOWER_BOUNDS, typesOf, UPPER_BOUNDS } from "../schema/keywords.js";
import { type Node, nameIn } from "./portable.js";

const MAX_SHAPES = 64;
const MAX_HOPS = 32;

export function anyOf(schemas: Node[]): Node {
  const choices = distinct(schemas);
  return choices.length === 1 ? (choices[0] as Node) : { anyOf: choices };
}

/** One schema for every item of an array, whatever its position. */
export function itemSchema({ prefixItems = [], items = {} }: Node): Node {
  const isTuple = prefixItems.length > 0 && isEmpty(items);
  return anyOf(isTuple ? prefixItems : [...prefixItems, items]);
}

/** Whether a shape names this type, or none. */
export function allowsType(shape: Node, type: string): boolean {
  const types = typesOf(shape);
  return types.length === 0 || types.includes(type);
}

/** Works out the shapes of the parts of one portable schema. Together they accept at least what the part does. */
export class Shapes {
  readonly #definitions: Record<string, Node>;
  readonly #known = new Map<Node, Node[]>();

  constructor(root: Node) {
    this.#definitions = root.$defs ?? {};
  }

  of(schema: Node, hops = 0): Node[] {
    if (!this.#known.has(schema)) {
      // This is the answer for a schema that includes itself, and past the limit.
      this.#known.set(schema, [{}]);
      if (hops < MAX_HOPS) this.#known.set(schema, this.#workedOut(schema, hops + 1));
    }
    return this.#known.get(schema) as Node[];
  }

  admitsNull(schema: Node): boolean {
    return this.of(schema).some((shape) => allowsType(shape, "null") && (shape.enum?.includes(null) ?? true));
  }

  #workedOut(schema: Node, hops: number): Node[] {
    if (schema.not && isEmpty(schema.not)) return [];
    const plain = without(schema, ...COMBINATORS, "$defs", "$ref", "if", "then", "else", "const");
    let found: Node[] = ["const" in schema ? { ...plain, enum: [schema.const] } : plain];
    for (const choices of this.#demands(schema)) {
      let shapes = choices.flatMap((choice) => this.of(choice, hops));
      if (shapes.length > 1 && found.length * shapes.length > MAX_SHAPES) shapes = [either(shapes)];
      found = found.flatMap((first) => shapes.flatMap<Node>((second) => both(first, second) ?? []));
    }
    return found;
  }

  /** A value must fit at least one schema of each list. */
  #demands(schema: Node): Node[][] {
    const demands = schema.$ref === undefined ? [] : [[this.#definitions[nameIn(schema.$ref)] as Node]];
    for (const part of schema.allOf ?? []) demands.push([part]);
    for (const choices of [schema.anyOf, schema.oneOf]) if (choices) demands.push(choices);
    if (schema.if) demands.push([schema.then ?? {}, schema.else ?? {}]);
    return demands;
  }
}

/** One shape that accepts what any of them does: every property of theirs, and the rules that all of them have. */
export function either(shapes: Node[]): Node {
  const [first = {}, ...others] = shapes;
  const shared = filterKeys(first, (key) => others.every((other) => areEqual(own(other, key) ?? null, first[key])));
  if (!("type" in shared) && shapes.every((shape) => "type" in shape)) shared.type = distinct(shapes.flatMap(typesOf));
  if (shapes.every((shape) => shape.enum)) shared.enum = distinct(shapes.flatMap((shape) => shape.enum ?? []));
  const declarations = new Map<string, Node[]>();
  for (const [name, schema] of shapes.flatMap((shape) => Object.entries(shape.properties ?? {}))) {
    remembered(declarations, name, () => []).push(schema);
  }
  if (declarations.size > 0) {
    shared.properties = Object.fromEntries([...declarations].map(([name, schemas]) => [name, anyOf(schemas)]));
  }
  const required = (first.required ?? []).filter((name) => others.every((other) => other.required?.includes(name)));
  return required.length > 0 ? { ...shared, required } : shared;
}

/** One shape for what fits both, or undefined if nothing can. Where two rules cannot be joined, the first is kept. */
function both(first: Node, second: Node): Node | undefined {
  const joined = { ...first, ...without(second, ...Object.keys(first)) };
  for (const key of Object.keys(first).filter((each) => Object.hasOwn(second, each))) {
    if (LOWER_BOUNDS.includes(key)) joined[key] = Math.max(first[key] as number, second[key] as number);
    if (UPPER_BOUNDS.includes(key)) joined[key] = Math.min(first[key] as number, second[key] as number);
  }
  if (first.required && second.required) joined.required = distinct([...first.required, ...second.required]);
  if (first.enum && second.enum) joined.enum = first.enum.filter((value) => includes(second.enum ?? [], value));
  if (first.items && second.items) joined.items = allOf(first.items, second.items);
  if (first.type && second.type) {
    const types = commonTypes(typesOf(first), typesOf(second));
    joined.type = types.length === 1 ? types[0] : types;
  }
  if (joined.properties) joined.properties = commonProperties(first, second);
  return joined.type?.length === 0 || joined.enum?.length === 0 ? undefined : joined;
}

function allOf(first: Node = {}, second: Node = {}): Node {
  if (isEmpty(first)) return second;
  return isEmpty(second) || areEqual(first, second) ? first : { allOf: [first, second] };
}

function commonTypes(first: string[], second: string[]): string[] {
  const allows = (types: string[], type: string) =>
    types.includes(type) || (type === "integer" && types.includes("number"));
  return distinct([...first, ...second]).filter((type) => allows(first, type) && allows(second, type));
}

function commonProperties(first: Node, second: Node): Record<string, Node> {
  const closed = [first, second].filter((shape) => shape.additionalProperties === false && !shape.patternProperties);
  const names = Object.keys({ ...first.properties, ...second.properties });
  const kept = names.filter((name) => closed.every((shape) => own(shape.properties, name)));
  return Object.fromEntries(
    kept.map((name) => [name, allOf(own(first.properties, name), own(second.properties, name))]),
  );
}
