/** A portable schema in the few keywords that strict mode or Gemini takes. The other rules move to descriptions. */

import { distinct, filterKeys, isEmpty, isObject, mapValues, typeOf, without } from "../json.js";
import { mapped, subschemas, typesOf } from "../schema/keywords.js";
import { ANNOTATIONS, type Node, nameIn, noted } from "./portable.js";
import { anyOf, itemSchema, Shapes } from "./shapes.js";
import type { Subset } from "./targets.js";

// Joining an `allOf` copies definitions, which could go on without end. Past these, a part accepts any value.
const MAX_NODES = 20_000;
const MAX_DEPTH = 32;

const OF_NUMBERS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const RULES: Record<string, string[]> = {
  string: ["format", "pattern", "minLength", "maxLength", "contentEncoding"],
  number: OF_NUMBERS,
  integer: OF_NUMBERS,
  array: ["minItems", "maxItems", "uniqueItems"],
  object: ["minProperties", "maxProperties", "dependentRequired"],
};

/** `root` is flat. Each part of the result is a reference, an `anyOf`, a schema of one type, or any value. */
export function within(subset: Subset, root: Node): Node {
  const reduced = new Reduction(subset, root).result();
  return subset.hasLoops ? reduced : withoutLoops(reduced);
}

class Reduction {
  readonly #shapes: Shapes;
  #room = MAX_NODES;

  constructor(
    readonly subset: Subset,
    readonly root: Node,
  ) {
    this.#shapes = new Shapes(root);
  }

  result(): Node {
    const reduced = this.#node(this.root, 0);
    const names = new Set(referencesIn(reduced));
    // Reducing a definition may add others to the set.
    const definitions = Array.from(names, (name) => {
      const definition = this.#node(this.root.$defs?.[name] as Node, 1);
      for (const other of referencesIn(definition)) names.add(other);
      return [name, definition];
    });
    return names.size > 0 ? { ...reduced, $defs: Object.fromEntries(definitions) } : reduced;
  }

  #node(schema: Node, depth: number): Node {
    this.#room -= 1;
    if (this.#room < 0 || depth > MAX_DEPTH) return {};
    const rules = without(schema, ...ANNOTATIONS);
    if (Object.keys(rules).length === 1) {
      if ("$ref" in rules) return described(rules, schema);
      // Taken one by one, the choices keep their references.
      const choices = rules.anyOf ?? rules.oneOf ?? (rules.allOf?.length === 1 ? rules.allOf : undefined);
      if (choices) return described(union(choices.map((choice) => this.#node(choice, depth + 1))), schema);
    }
    const shapes = this.#shapes.of(schema);
    const choices = shapes.map((shape) => union(this.#byType(shape, depth)));
    return shapes.length === 1 ? described(choices[0] as Node, shapes[0] as Node) : described(union(choices), schema);
  }

  #byType(shape: Node, depth: number): Node[] {
    const ofValues = (shape.enum ?? []).map((value) => (Number.isInteger(value) ? "integer" : typeOf(value)));
    const implied = [shape.properties ? "object" : [], shape.items || shape.prefixItems ? "array" : []].flat();
    const types = distinct([typesOf(shape), ofValues, implied].find((names) => names.length > 0) ?? []);
    const possible = types.filter((type) => !shape.enum || valuesOf(type, shape.enum).length > 0);
    return possible.map((type) => this.#typed(type, shape, depth + 1));
  }

  #typed(type: string, shape: Node, depth: number): Node {
    let node: Node = { type };
    if (type === "array") node.items = this.#node(itemSchema(shape), depth);
    if (type === "object") node = { ...node, ...this.#members(shape, depth) };
    const keywords = (RULES[type] ?? []).filter((keyword) => keyword in shape);
    const rules = keywords.map((keyword): [string, unknown] => [keyword, shape[keyword]]);
    if (shape.enum && type !== "null") rules.push(["enum", valuesOf(type, shape.enum)]);
    for (const [keyword, value] of rules) {
      node = this.#takes(type, keyword, value) ? { ...node, [keyword]: value } : noted(node, sentence(keyword, value));
    }
    return node;
  }

  #takes(type: string, keyword: string, value: unknown): boolean {
    if (keyword === "enum") return this.subset.enumTypes.includes(type);
    return keyword === "format"
      ? this.subset.formats.includes(value as string)
      : this.subset.keywords.includes(keyword);
  }

  #members(shape: Node, depth: number): Node {
    const { properties: declared = {}, required = [], patternProperties = {} } = shape;
    const properties = new Map<string, Node>();
    for (const [name, schema] of Object.entries(declared)) {
      if (this.#shapes.of(schema).length > 0) properties.set(name, this.#node(schema, depth));
    }
    // Gemini refuses a required name that is not among the properties.
    for (const name of required) properties.set(name, properties.get(name) ?? {});
    const members: Node = { properties: Object.fromEntries(properties), ...(required.length > 0 && { required }) };

    const others = shape.additionalProperties ?? shape.unevaluatedProperties;
    const maps = [...Object.values(patternProperties), ...(isObject(others) ? [others] : [])];
    if (maps.length > 0) {
      const values = this.#node(anyOf(maps), depth);
      members.additionalProperties = isEmpty(values) || values;
    } else if (others !== undefined) {
      members.additionalProperties = others;
    }
    return members;
  }
}

function valuesOf(type: string, values: unknown[]): unknown[] {
  return distinct(values.filter((value) => typeOf(value) === (type === "integer" ? "number" : type)));
}

function sentence(keyword: string, value: unknown): string {
  return `${keyword}: ${JSON.stringify(value)}`;
}

function union(choices: Node[]): Node {
  const flat = choices.flatMap<Node>((choice) =>
    choice.anyOf && Object.keys(choice).length === 1 ? choice.anyOf : choice,
  );
  return flat.length > 0 && !flat.some(isEmpty) ? anyOf(flat) : {};
}

/** `node` with the description and default of `source`. Nothing may stand beside a reference. */
function described(node: Node, source: Node): Node {
  const lines = [source.description, "default" in source && sentence("default", source.default), node.description];
  const description = lines.filter(Boolean).join("\n");
  if (!description) return node;
  return "$ref" in node ? { anyOf: [node], description } : { ...node, description };
}

/** The names of the definitions that it refers to. */
function referencesIn(schema: Node): string[] {
  return subschemas(schema).flatMap(({ $ref }) => ($ref === undefined ? [] : nameIn($ref)));
}

/** Among the definitions that lead to a loop, one may refer only to later ones. Other references accept anything. */
export function withoutLoops(root: Node): Node {
  const definitions = root.$defs ?? {};
  const looping = leadingToLoops(definitions);
  const cut = (node: Node | boolean, position: number): Node | boolean => {
    if (typeof node === "boolean") return node;
    const name = nameIn(node.$ref ?? "");
    const index = looping.indexOf(name);
    if (index < 0 || index > position) return mapped(node, (part) => cut(part, position));
    return { ...(definitions[name]?.type === "object" && { type: "object" }), description: `Another ${name}` };
  };
  const toShorten = filterKeys(definitions, (name) => looping.includes(name));
  const shortened = mapValues(toShorten, (definition, name) => cut(definition, looping.indexOf(name)) as Node);
  return looping.length > 0 ? { ...root, $defs: { ...definitions, ...shortened } } : root;
}

/** The names of the definitions that remain once all that have an end are taken away. */
function leadingToLoops(definitions: Record<string, Node>): string[] {
  const remaining = new Map(Object.entries(mapValues(definitions, referencesIn)));
  for (let size = -1; size !== remaining.size; ) {
    size = remaining.size;
    for (const [name, references] of remaining) {
      if (!references.some((other) => remaining.has(other))) remaining.delete(name);
    }
  }
  return [...remaining.keys()];
}
