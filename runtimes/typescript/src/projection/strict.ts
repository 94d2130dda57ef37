/** OpenAI's strict mode, where every object is closed and a model writes null for a property that it leaves out. */

import { isEmpty, isObject, mapValues, without } from "../json.js";
import { mapped, subschemas, typesOf } from "../schema/keywords.js";
import { type Node, nameIn } from "./portable.js";
import { Shapes } from "./shapes.js";
import { within, withoutLoops } from "./subset.js";
import { STRICT_LIMITS, STRICT_MODE } from "./targets.js";

/** A flat root in strict mode, or undefined where that would keep a model from making some valid call. */
export function strictSchema(root: Node, writes: boolean): Node | undefined {
  const reduced = within(STRICT_MODE, root);
  const nodes = subschemas(reduced);
  if (!nodes.every((node) => canBeClosed(node, node === reduced)) || !isSmallEnough(reduced, nodes)) return undefined;
  return writes && nullHasAMeaning(root) ? undefined : closed(reduced);
}

/** Strict mode has no way to say "any value" or "any keys". */
function canBeClosed(node: Node, isRoot: boolean): boolean {
  const { type, properties = {}, additionalProperties: others } = node;
  if (!(type || node.anyOf || node.$ref)) return false;
  const literals = [...Object.keys(properties), ...(node.enum ?? [])];
  if (literals.some((literal) => typeof literal === "string" && /["\n]/.test(literal))) return false;
  if (type !== "object") return true;
  return !isObject(others) && (!isEmpty(properties) || others === false || (isRoot && others === undefined));
}

/**
 * Whether an optional property takes null without having it as its default.
 *
 * To a write, such a null often means "clear this field", and a model in strict mode could not leave the field alone.
 */
function nullHasAMeaning(root: Node): boolean {
  const shapes = new Shapes(root);
  const namesNull = (shape: Node) => shape.enum?.includes(null) ?? typesOf(shape).includes("null");
  return subschemas(root).some(({ properties = {}, required = [] }) =>
    Object.entries(properties).some(
      ([name, schema]) => !required.includes(name) && schema.default !== null && shapes.of(schema).some(namesNull),
    ),
  );
}

function isSmallEnough(root: Node, nodes: Node[]): boolean {
  const enums = nodes.map((node) => node.enum ?? []);
  const longEnums = enums.filter((values) => values.length > STRICT_LIMITS.longEnum);
  const names = nodes.flatMap((node) => Object.keys(node.properties ?? {}));
  const characters = (values: unknown[]) => [...values.join("")].length;
  return (
    names.length <= STRICT_LIMITS.properties &&
    enums.flat().length <= STRICT_LIMITS.enumValues &&
    characters([...names, ...Object.keys(root.$defs ?? {}), ...enums.flat()]) <= STRICT_LIMITS.characters &&
    longEnums.every((values) => characters(values) <= STRICT_LIMITS.longEnumCharacters) &&
    isShallow(withoutLoops(root))
  );
}

/** Each object and each array is a level. */
function isShallow(root: Node): boolean {
  let level = [root];
  for (let depth = 0; depth < STRICT_LIMITS.depth; depth++) {
    const members = new Set(
      level.flatMap(({ properties = {}, items }) => Object.values(properties).concat(items ?? [])),
    );
    for (const { anyOf = [], $ref } of members) {
      for (const choice of anyOf) members.add(choice);
      if ($ref !== undefined) members.add(root.$defs?.[nameIn($ref)] as Node);
    }
    level = [...members].filter(({ type }) => type === "object" || type === "array");
  }
  return level.length === 0;
}

function closed(given: Node): Node {
  const node = mapped(given, (part) => (typeof part === "boolean" ? part : closed(part)));
  if (node.type !== "object") return node;
  const properties = mapValues(node.properties ?? {}, (each, name) =>
    node.required?.includes(name) ? each : orNull(each),
  );
  return { ...node, properties, required: Object.keys(properties), additionalProperties: false };
}

function orNull(node: Node): Node {
  const choices = node.anyOf ?? [without(node, "description")];
  if (choices.some(({ type }) => type === "null")) return node;
  return { anyOf: [...choices, { type: "null" }], ...("description" in node && { description: node.description }) };
}
