/**
 * Patterns, matched in linear time. JavaScript's own engine backtracks, so each is rewritten for RE2.
 *
 * docs/manifest.md gives the portable dialect. Anything outside it is Unreadable.
 */

import { RE2JS } from "re2js";
import { Undecidable, Unreadable } from "../errors.js";

export interface Pattern {
  /** Whether the pattern is found anywhere in the text. */
  test(text: string): boolean;
}

/** Part of a pattern in RE2's syntax. */
interface Piece {
  text: string;
  /** The highest product of nested counts within it, as RE2 sees them and as they were written. */
  weight: number;
  repeats: number;
}

const RE2_MAX_WEIGHT = 1000;
const MAX_REPEATS = 10_000;
const SHORT_TEXT = 100;

const CODE = String.raw`[ux]\{[\da-fA-F]+\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|c[A-Za-z]|0\d?`;
const ESCAPE = String.raw`\\(?:[pP]\{[\w=]+\}|[pP][A-Z]|${CODE}|.)`;
const TOKEN = new RegExp(
  [
    String.raw`(?<mark>[|^$]|\\[AzbB]|\(\?(?:[im]+|-[im]+)\))`,
    String.raw`(?<open>\((?:\?(?:[im]*|-[im]+):|\?P?<[A-Za-z_]\w*>|(?!\?)))`,
    String.raw`(?<close>\))`,
    String.raw`(?<repeat>[*+?]|\{\d+(?:,\d*)?\})\??`,
    String.raw`\[(?<negation>\^?)(?<members>(?:\\.|[^\\\]])*)\]`,
    `(?<single>${ESCAPE}|.)`,
  ].join("|"),
  "gsu",
);
const MEMBER = new RegExp(`(${ESCAPE}|.)(?:-(${ESCAPE}|.))?`, "gsu");

const SPACES = String.raw`\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`;
const NOT_SPACES =
  String.raw`\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
  String.raw`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`;
const ANY_BUT_LINE_BREAKS = String.raw`[^\n\r\x{2028}\x{2029}]`;
const CONTROLS: Record<string, number> = { 0: 0, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };
const WORD_OUTSIDE_ASCII = /(?![\w])[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]/u;

export function compilePattern(source: string): Pattern {
  const { text, hasBoundary } = translate(source);
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(text);
  } catch {
    throw notPortable();
  }
  const native = nativeFor(text);
  if (native) return { test: (value) => (value.length <= SHORT_TEXT ? native : compiled).test(value) };
  if (!hasBoundary) return compiled;
  return {
    test(value) {
      // To RE2 only ASCII makes up words, and to the Python runtime every script does.
      if (WORD_OUTSIDE_ASCII.test(value)) throw new Undecidable("letters outside ASCII, where a pattern has \\b");
      return compiled.test(value);
    },
  };
}

/**
 * The pattern for JavaScript's own engine, which is many times faster, if it cannot backtrack far in a short text.
 *
 * That holds for an anchored row of characters and classes, of which at most two repeat a varying number of times.
 */
function nativeFor(text: string): RegExp | undefined {
  const characters = text.replace(/\\x\{(\w+)\}/g, "\\u{$1}");
  const isFlat = text.startsWith("^") && !/[(|]|\\[AzbBpP]/.test(text);
  const varying = text.match(/[*+?,]/g) ?? [];
  return isFlat && varying.length <= 2 ? new RegExp(characters, "u") : undefined;
}

function notPortable(): Unreadable {
  return new Unreadable("a pattern is not in the portable dialect");
}

function translate(source: string): { text: string; hasBoundary: boolean } {
  const outer: Piece[][] = [];
  let pieces: Piece[] = [];
  let mayRepeat = false;
  let hasBoundary = false;
  for (const match of source.matchAll(TOKEN)) {
    const { mark, open, close, repeat, negation, members, single = "" } = match.groups ?? {};
    if (mark) {
      hasBoundary ||= mark === "\\b" || mark === "\\B";
      pieces.push(plain(mark));
    } else if (open) {
      outer.push(pieces);
      pieces = [plain(open.endsWith(":") ? open : "(?:")];
    } else if (close) {
      const group = joined([...pieces, plain(")")]);
      pieces = outer.pop() ?? refuse();
      pieces.push(group);
    } else if (repeat) {
      pieces.push(repeated((mayRepeat && pieces.pop()) || refuse(), repeat));
    } else {
      pieces.push(plain(members === undefined ? atom(single) : `[${negation}${classBody(members)}]`));
    }
    mayRepeat = !(mark || open || repeat);
  }
  return { text: joined(pieces).text, hasBoundary };
}

function refuse(): never {
  throw notPortable();
}

function plain(text: string): Piece {
  return { text, weight: 1, repeats: 1 };
}

function joined(pieces: Piece[]): Piece {
  return pieces.reduce(
    (all, piece) => ({
      text: all.text + piece.text,
      weight: Math.max(all.weight, piece.weight),
      repeats: Math.max(all.repeats, piece.repeats),
    }),
    plain(""),
  );
}

/** RE2 refuses counts that multiply to more than 1,000, so a larger one is written as a row of smaller ones. */
function repeated(piece: Piece, repeat: string): Piece {
  const { text } = piece;
  if (!repeat.startsWith("{")) return { ...piece, text: text + repeat };
  const [first = "", last = first] = repeat.slice(1, -1).split(",");
  const least = Number(first);
  const most = last === "" ? least : Number(last);
  const repeats = piece.repeats * Math.max(most, 1);
  if (most < least || repeats > MAX_REPEATS) refuse();

  const step = Math.floor(RE2_MAX_WEIGHT / piece.weight);
  const exactly = (count: number): string =>
    count <= step ? `${text}{${count}}` : `${text}{${step}}${exactly(count - step)}`;
  const upTo = (count: number): string =>
    count <= step ? `${text}{0,${count}}` : `(?:${text}{${step}}${upTo(count - step)}|${text}{0,${step - 1}})`;
  return {
    text: most <= step ? text + repeat : exactly(least) + (last === "" ? `${text}*` : upTo(most - least)),
    weight: piece.weight * Math.min(Math.max(most, 1), step),
    repeats,
  };
}

function atom(token: string): string {
  if (token === "{" || token === "[" || token === "(") refuse();
  if (token === ".") return ANY_BUT_LINE_BREAKS;
  const set = setOf(token);
  return set ? `[${set}]` : character(token);
}

function classBody(members: string): string {
  if (members === "") refuse();
  const parts = Array.from(members.matchAll(MEMBER), ([, first = "", last]) =>
    last === undefined ? (setOf(first) ?? character(first)) : `${character(first)}-${character(last)}`,
  );
  return parts.join("");
}

/** What an escape such as `\d` stands for, as members of a class. */
function setOf(token: string): string | undefined {
  if (token === "\\s") return SPACES;
  if (token === "\\S") return NOT_SPACES;
  return /^\\[dDwWpP]/.test(token) ? token.replace(/\{(?:Script|sc)=/, "{") : undefined;
}

function character(token: string): string {
  const code = token.startsWith("\\") ? escapedCode(token.slice(1)) : token.codePointAt(0);
  if (code === undefined || (code >= 0xd800 && code <= 0xdfff)) refuse();
  return `\\x{${code.toString(16)}}`;
}

function escapedCode(name: string): number | undefined {
  if (/^[ux]./.test(name)) return Number.parseInt(name.replace(/[ux{}]/g, ""), 16);
  if (/^c./.test(name)) return name.charCodeAt(1) % 32;
  return /^[ -/:-@[-`{-~]$/.test(name) ? name.charCodeAt(0) : CONTROLS[name];
}
