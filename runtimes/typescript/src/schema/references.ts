/** Finding what a `$ref` or `$dynamicRef` names. Only the schema itself is searched, and nothing is fetched. */

import { Unreadable } from "../errors.js";
import { isObject } from "../json.js";
import { type Dialect, partsOf, pointed, type Schema, type SchemaObject } from "./keywords.js";

const ROOT_URL = "https://schema.invalid/";

/** A part of a schema that has a URL of its own: the root, or one with `$id`. */
export interface Resource {
  url: string;
  root: SchemaObject;
  anchors: Map<string, SchemaObject>;
  dynamicAnchors: Map<string, SchemaObject>;
}

/** Name → the outermost dynamic anchor of that name, among the resources on the way to a part. */
export type DynamicScope = ReadonlyMap<string, SchemaObject>;

export class References {
  readonly #dialect: Dialect;
  readonly #byUrl = new Map<string, Resource>();
  readonly #byPart = new Map<SchemaObject, Resource>();

  constructor(root: SchemaObject, dialect: Dialect) {
    this.#dialect = dialect;
    this.#index(root, this.#addResource(ROOT_URL, root));
  }

  /** The scope within `part`, which is reached with `scope`. */
  enter(part: SchemaObject, scope: DynamicScope): DynamicScope {
    const added = [...this.#resourceOf(part).dynamicAnchors].filter(([name]) => !scope.has(name));
    return added.length > 0 ? new Map([...scope, ...added]) : scope;
  }

  /** What a reference in `part` names. `scope` is given for a `$dynamicRef`. */
  resolve(part: SchemaObject, reference: string, scope?: DynamicScope): Schema {
    const [url, fragment] = split(reference, this.#resourceOf(part).url);
    const resource = this.#byUrl.get(url);
    if (!resource) throw new Unreadable("a reference points outside the schema");
    const dynamic = resource.dynamicAnchors.has(fragment) ? scope?.get(fragment) : undefined;
    const isPointer = fragment === "" || fragment.startsWith("/");
    const target = isPointer ? pointed(resource.root, fragment) : (dynamic ?? resource.anchors.get(fragment));
    if (typeof target === "boolean") return target;
    if (!isObject(target)) throw new Unreadable("a reference names nothing");
    // A pointer may lead under a keyword that is not known to hold schemas.
    if (!this.#byPart.has(target)) this.#index(target, resource);
    return target;
  }

  #resourceOf(part: SchemaObject): Resource {
    return this.#byPart.get(part) as Resource;
  }

  #addResource(url: string, root: SchemaObject): Resource {
    const resource = { url, root, anchors: new Map(), dynamicAnchors: new Map() };
    this.#byUrl.set(url, resource);
    return resource;
  }

  #index(part: SchemaObject, outer: Resource): void {
    let resource = outer;
    const isDraft07 = this.#dialect === "draft-07";
    if (typeof part.$id === "string" && !(isDraft07 && "$ref" in part)) {
      const [url, anchor] = split(part.$id, outer.url);
      if (url !== outer.url) resource = this.#addResource(url, part);
      if (anchor) resource.anchors.set(anchor, part);
    }
    if (!isDraft07 && typeof part.$anchor === "string") resource.anchors.set(part.$anchor, part);
    if (!isDraft07 && typeof part.$dynamicAnchor === "string") {
      resource.anchors.set(part.$dynamicAnchor, part);
      resource.dynamicAnchors.set(part.$dynamicAnchor, part);
    }
    this.#byPart.set(part, resource);
    for (const inner of partsOf(part)) this.#index(inner, resource);
  }
}

/** A reference's absolute URL and its fragment. */
function split(reference: string, base: string): [string, string] {
  const [address = "", fragment = ""] = reference.split("#");
  if (!/^[\w!#$%&'()*+,./:;=?@[\]~-]*$/.test(reference) || (address && !URL.canParse(address, base))) {
    throw new Unreadable("a reference or an $id is not a URL");
  }
  return [address ? new URL(address, base).href : base, fragment];
}
