/**
 * The last good manifest, kept across restarts, in the same files as the Python runtime keeps it.
 *
 * Each manifest gets a file named for its position, and older files go only once it is written. So processes that
 * share the folder need no lock, and a slow one cannot lower the floor that a faster one has raised.
 */

import { createHash, type KeyObject, randomUUID } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { causeOf, ManifestError } from "../errors.js";
import { openEnvelope, type Signed } from "./manifest.js";

interface SavedFile {
  path: string;
  owner: string;
  sequence: number;
  seconds: number;
}

export class State {
  constructor(
    readonly folder: string,
    readonly environment: string,
    readonly warn: (message: string) => void,
  ) {}

  async restore(keys: readonly KeyObject[], name: string | undefined): Promise<Signed | undefined> {
    try {
      await mkdir(this.folder, { recursive: true });
      for (const { path } of await this.#files()) {
        try {
          const signed = openEnvelope(await readFile(path), keys);
          const { environment, registry } = signed.header;
          if (environment === this.environment && registry === (name ?? registry)) return signed;
        } catch (error) {
          // Dropping a key must also drop a floor that whoever stole it may have raised.
          if (error instanceof ManifestError) this.warn(`ignoring the saved manifest ${path}: ${error.message}`);
          else if ((await this.#files()).some((file) => file.path === path)) throw error;
          else return await this.restore(keys, name); // another process has just saved a newer one
        }
      }
      return undefined;
    } catch (error) {
      throw this.#unusable(error);
    }
  }

  async save({ header, issuedAt }: Signed, bytes: Buffer): Promise<void> {
    const owner = createHash("sha256").update(header.registry).digest("hex").slice(0, 12);
    const position = { sequence: header.sequence, seconds: issuedAt / 1000 };
    const path = join(this.folder, `${this.environment}.${owner}.${position.sequence}.${position.seconds}.json`);
    try {
      const present = await readFile(path).catch(() => undefined);
      if (!present?.equals(bytes)) await writeAtomically(path, bytes);
      for (const file of await this.#files()) {
        if (file.owner === owner && compare(file, position) < 0) await rm(file.path, { force: true });
      }
    } catch (error) {
      throw this.#unusable(error);
    }
  }

  /** Newest first. */
  async #files(): Promise<SavedFile[]> {
    const files = [];
    for (const name of await readdir(this.folder)) {
      const [, environment, owner = "", sequence, seconds] = /^(.*)\.([0-9a-f]+)\.(\d+)\.(\d+)\.json$/.exec(name) ?? [];
      if (environment !== this.environment) continue;
      files.push({ path: join(this.folder, name), owner, sequence: Number(sequence), seconds: Number(seconds) });
    }
    return files.sort((first, second) => compare(second, first));
  }

  #unusable(error: unknown): ManifestError {
    if (error instanceof ManifestError) return error;
    return new ManifestError(
      `cannot keep the last good manifest in ${this.folder}: ${causeOf(error)}`,
      "use a folder that this process may read and write",
    );
  }
}

function compare(first: SavedFile, second: Pick<SavedFile, "sequence" | "seconds">): number {
  return first.sequence - second.sequence || first.seconds - second.seconds;
}

async function writeAtomically(path: string, bytes: Buffer): Promise<void> {
  const temporary = `${path}.${randomUUID()}.tmp`;
  try {
    const file = await open(temporary, "wx");
    try {
      await file.writeFile(bytes);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}
