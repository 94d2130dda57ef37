/** Names and values as models and logs get them. */

import { createHash } from "node:crypto";

const MAX_REASON = 2000;
/** The longest name of a tool or an argument that model APIs take. */
export const NAME_LIMIT = 64;

/** Names joined for a sentence, cut after `most`. */
export function listing(names: readonly string[], most = 8): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

/** A name that a caller chose, safe to put in a reason. */
export function quoted(name: unknown): string {
  return typeof name === "string" ? `'${printable(name.slice(0, 80))}'` : `<${typeof name}>`;
}

/** A text of bounded length, with its control, hidden and direction-changing characters escaped. */
export function printable(text: string): string {
  const escaped = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return text.slice(0, MAX_REASON).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, escaped);
}

/** The choice that differs from `word` only in case and separators. */
export function closest(word: string, choices: Iterable<string>): string | undefined {
  const bare = (text: string) => text.slice(0, 100).toLowerCase().replace(/[-_ ]/g, "");
  return [...choices].find((choice) => bare(choice) === bare(word));
}

/** A text that two names share exactly when Unicode's full case folding makes them equal. */
export function folded(name: string): string {
  if (/^[ -~]*$/.test(name)) return name.toLowerCase();
  // One character at a time, as a final sigma would stay apart. The dotless i folds to itself, but its capital is I.
  const fold = (character: string) => (character === "ı" ? "ı" : character.toLowerCase().toUpperCase().toLowerCase());
  return Array.from(name, fold).join("");
}

/** `name`, cut to leave room for a hash of `original` that keeps it apart from others. */
export function cutWithHash(name: string, original: string): string {
  return `${name.slice(0, NAME_LIMIT - 9)}_${createHash("sha256").update(original).digest("hex").slice(0, 8)}`;
}
