/** The arguments that a model meant, from a call that it wrote for a projection of the schema. */

import { includes, isObject, type JsonObject, own } from "../json.js";
import type { Schema } from "../schema/keywords.js";
import { type Node, portable } from "./portable.js";
import { aliasesOf, flatRoot } from "./root.js";
import { allowsType, itemSchema, Shapes } from "./shapes.js";
import { REFUSED_AT_ROOT } from "./targets.js";

/** Undoes aliases and strict mode's nulls for one input schema. It never changes the arguments that it is given. */
export class Restorer {
  readonly #schema: Schema;
  /** Alias → the argument's own name. It is empty for most operations. */
  readonly #names: Map<string, string>;
  #portable: Node | undefined;

  constructor(schema: Schema) {
    this.#schema = schema;
    const isFlat = isObject(schema) && !["if", "$dynamicRef", ...REFUSED_AT_ROOT].some((keyword) => keyword in schema);
    const { properties = {} } = isFlat ? schema : flatRoot(portable(schema));
    this.#names = new Map([...aliasesOf(Object.keys(properties))].map(([name, alias]) => [alias, name]));
  }

  /** An alias that comes together with its argument's own name stays as it is, so that neither value is lost. */
  withOwnNames(given: JsonObject): JsonObject {
    if (this.#names.size === 0) return given;
    const entries = Object.entries(given).map(([key, value]) => {
      const name = this.#names.get(key);
      return [name === undefined || Object.hasOwn(given, name) ? key : name, value];
    });
    return Object.fromEntries(entries);
  }

  /**
   * For arguments that are not valid as they stand: the same without the nulls that stand for "left out".
   *
   * The nulls that their properties refuse go first. Those that they accept go only if that makes the call valid, as it
   * does where two properties exclude each other.
   */
  withoutNulls(given: JsonObject, isValid: (candidate: JsonObject) => boolean): JsonObject {
    this.#portable ??= portable(this.#schema);
    const shapes = new Shapes(this.#portable);
    const fewer = new Pruning(shapes, true).value(given, this.#portable) as JsonObject;
    if (isValid(fewer)) return fewer;
    const fewest = new Pruning(shapes, false).value(given, this.#portable) as JsonObject;
    return isValid(fewest) ? fewest : fewer;
  }
}

/** Whether some property, at any depth, is null. */
export function holdsNull(value: unknown): boolean {
  if (isObject(value)) return Object.values(value).some((item) => item === null || holdsNull(item));
  return Array.isArray(value) && value.some(holdsNull);
}

class Pruning {
  constructor(
    readonly shapes: Shapes,
    readonly keepsAccepted: boolean,
  ) {}

  value(value: unknown, schema: Node): unknown {
    const ofType = (type: string) => this.shapes.of(schema).filter((shape) => allowsType(shape, type));
    if (isObject(value)) return this.#object(value, ofType("object"));
    if (!Array.isArray(value)) return value;
    const items = { anyOf: ofType("array").map(itemSchema) };
    return value.map((item) => this.value(item, items));
  }

  #object(value: JsonObject, alternatives: Node[]): JsonObject {
    const ranked = alternatives.map((shape) => ({ shape, ...this.#misfit(value, shape) }));
    const best = ranked.sort((first, second) => first.faults - second.faults || first.strays - second.strays)[0];
    if (!best) return value;
    const { shape } = best;
    const kept = Object.entries(value).filter(
      ([name, item]) => item !== null || !this.#isLeftOut(name, shape, alternatives),
    );
    const pruned = kept.map(([name, item]) => {
      const schema = own(shape.properties, name);
      return [name, schema ? this.value(item, schema) : item];
    });
    return Object.fromEntries(pruned);
  }

  #isLeftOut(name: string, shape: Node, alternatives: Node[]): boolean {
    if (shape.required?.includes(name)) return false;
    const schema = own(shape.properties, name);
    if (schema) return !(this.keepsAccepted && this.shapes.admitsNull(schema));
    return alternatives.some((each) => own(each.properties, name));
  }

  /** How badly an object suits one alternative: the rules that it breaks, and the keys that only one of them has. */
  #misfit(value: JsonObject, { properties = {}, required = [] }: Node): { faults: number; strays: number } {
    const lacking = required.filter((name) => {
      const item = own(value, name);
      return item === undefined || (item === null && !this.shapes.admitsNull(own(properties, name) ?? {}));
    });
    const unfit = Object.entries(value).filter(
      ([name, item]) => item !== null && !this.#mayHold(own(properties, name), item),
    );
    const keys = Object.keys(value);
    const shared = keys.filter((name) => Object.hasOwn(properties, name));
    return {
      faults: lacking.length + unfit.length,
      strays: keys.length + Object.keys(properties).length - 2 * shared.length,
    };
  }

  /** Alternatives are usually told apart by a property with a fixed value. */
  #mayHold(schema: Node | undefined, item: unknown): boolean {
    return !!schema && this.shapes.of(schema).some((shape) => !shape.enum || includes(shape.enum, item));
  }
}
