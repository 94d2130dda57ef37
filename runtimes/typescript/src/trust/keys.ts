/** The public keys that may sign the manifest. Those in files are read again, so a rotation needs no restart. */

import { createPublicKey, type KeyObject } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { causeOf, ManifestError } from "../errors.js";
import type { Key } from "../options.js";
import { textOf } from "./envelope.js";

const PASS_A_KEY = "pass the .pub file of the key that signs the manifest";
const NEW_KEY = "make a pair with `registry-compiler keygen --out PATH`";

export class TrustedKeys {
  current: KeyObject[] = [];
  readonly #fixed: KeyObject[] = [];
  readonly #files: string[] = [];

  static async read(given: Key | readonly Key[] | undefined): Promise<TrustedKeys> {
    const sources = [given ?? []].flat();
    if (sources.length === 0) throw new ManifestError("no public key was given", PASS_A_KEY);
    const keys = new TrustedKeys();
    const fromFiles: KeyObject[] = [];
    for (const [index, source] of sources.entries()) {
      if (ArrayBuffer.isView(source) || String(source).includes("-----BEGIN")) {
        keys.#fixed.push(publicKey(ArrayBuffer.isView(source) ? textOf(source) : String(source), `key ${index + 1}`));
        continue;
      }
      const path = source instanceof URL ? fileURLToPath(source) : resolve(source);
      const key = await readKey(path);
      // A pipe can be read only once.
      const isFile = await stat(path).then(
        (status) => status.isFile(),
        () => false,
      );
      (isFile ? fromFiles : keys.#fixed).push(key);
      if (isFile) keys.#files.push(path);
    }
    keys.current = [...keys.#fixed, ...fromFiles];
    return keys;
  }

  /**
   * Update `current`. `problem` is the error of a file that cannot be read, whose key is then not trusted.
   *
   * If no key at all is left, the last ones stay: otherwise no revocation could arrive.
   */
  async readAgain(): Promise<{ changed: boolean; problem: ManifestError | undefined }> {
    const keys = [...this.#fixed];
    let problem: ManifestError | undefined;
    for (const path of this.#files) {
      try {
        keys.push(await readKey(path));
      } catch (error) {
        problem = error as ManifestError;
      }
    }
    const isSame = keys.length === this.current.length && keys.every((key, index) => this.current[index]?.equals(key));
    const changed = keys.length > 0 && !isSame;
    if (changed) this.current = keys;
    return { changed, problem };
  }
}

async function readKey(path: string): Promise<KeyObject> {
  const bytes = await readFile(path).catch((error) => {
    const fix = `${PASS_A_KEY}; a development build writes dev-key.pub beside it`;
    throw new ManifestError(`cannot read the key ${path}: ${causeOf(error)}`, fix);
  });
  return publicKey(textOf(bytes), path);
}

/** `name` says where the text came from, for errors. */
function publicKey(pem: string, name: string): KeyObject {
  if (pem.split("-----BEGIN").length > 2) {
    throw new ManifestError(`${name} holds more than one key`, "give each key a file of its own");
  }
  if (pem.includes("PRIVATE KEY")) {
    throw new ManifestError(`${name} is a private key`, "use the public one, the .pub file, and keep this one secret");
  }
  let key: KeyObject;
  try {
    const body = /-----BEGIN PUBLIC KEY-----([^-]*)-----END/.exec(pem)?.[1] ?? "";
    key = createPublicKey({ key: Buffer.from(body, "base64"), format: "der", type: "spki" });
  } catch {
    throw new ManifestError(`${name} is not a PEM public key`, NEW_KEY);
  }
  if (key.asymmetricKeyType === "ed25519" || key.asymmetricKeyDetails?.namedCurve === "prime256v1") return key;
  throw new ManifestError(`${name} is not an Ed25519 key or an ECDSA P-256 key`, NEW_KEY);
}
