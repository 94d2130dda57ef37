"""Strings that match some patterns and not others, by walking their automata together.

Only a pattern's structure is read here. The real validator says which characters a class or an escape stands for.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from registry_compiler.changes.schemas.terms import Answer, Found, Steps, Undecided
from registry_compiler.schema import SchemaError, compile_schema

_TOKEN = re.compile(
    r"""\[\^?(?:\\.|[^\]\\])*\] | \\(?:[pPux]\{[^}]*\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[cpP][A-Za-z]|.)
    | \((?:\?:|\?P?<\w+>)? | (?:[*+?]|\{\d+(?:,\d*)?\})\?? | .""",
    re.VERBOSE | re.DOTALL,
)
_CODE_POINT = re.compile(r"\\(?:[ux]\{([0-9a-fA-F]+)\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))")
_ASSERTIONS = {"^": "^", r"\A": "^", "$": "$", r"\z": "$", r"\b": "b", r"\B": "B"}
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
# All of ASCII, the most natural first; every kind of space; the two letters that fold to ASCII; each general category.
_ALPHABET = "".join(
    dict.fromkeys(
        f"{string.ascii_lowercase}1234567890{string.ascii_uppercase}-_. {string.punctuation}"
        + "\xe9\xc9\u4e2d\u01c5\u02b0\u0663\u2160\xb2\u0301\u0903\u20dd\u203f\u2013\u2045\u2046\xab\xbb\xa1\xd7\xa3\xa8"
        + "\xa9\u24b6\xad\u200d\x80\x85\ue000\u0378\u017f\u212a\xa0\u1680\u2003\u2028\u2029\u202f\u205f\u3000\ufeff\n\t"
        + "".join(map(chr, range(128)))
    )
)
_BY_CATEGORY = re.compile(r"\\[pP](?:\{[A-Z][a-z]?\}|[A-Z])|\\[bB]|^\(\?i\)")

# The places that a pattern has reached and what came before them: the start, a word character or another.
_State = tuple[frozenset[int], str]
_MATCHED: _State = (frozenset(), "matched")


@lru_cache(maxsize=4096)
def matcher(pattern: str) -> Callable[[str], bool]:
    return compile_schema({"pattern": pattern}).is_valid


class _UnreadableError(Exception):
    """Syntax that the validator knows and this reader does not."""


class _Automaton:
    """Place 0 accepts. Each other place has a test (a character class, an assertion or nothing) and its successors."""

    def __init__(self, pattern: str, steps: Steps) -> None:
        self.steps = steps
        flags = "(?i)" if pattern.startswith("(?i)") else ""
        self.tokens = _TOKEN.findall(pattern.removeprefix(flags))[::-1]
        self.places: list[tuple[str, list[int]]] = [("", [])]
        self.start = self.build(self.alternatives(), 0)
        tests = dict.fromkeys(test for test, _ in self.places)
        self.bounded = r"\b" in tests or r"\B" in tests
        self.classes = {test: matcher(f"{flags}^(?:{test})$") for test in tests if test and test not in _ASSERTIONS}
        self.moves: dict[tuple[_State, str], _State] = {}
        sides = [(before, after) for before in "wo" for after in "wo$"]
        self.anchored = not any(self.spread((frozenset(), before), after) for before, after in sides)

    def alternatives(self) -> Any:
        branches: list[list[Any]] = [[]]
        while self.tokens and (token := self.tokens.pop()) != ")":
            if token == "|":
                branches.append([])
            elif token[0] in "*+?{":
                if not branches[-1] or token == "{":
                    raise _UnreadableError
                low, comma, high = token.strip("{}?").partition(",")
                counts = _REPEATS.get(token[0]) or (int(low), int(high or low) if high or not comma else None)
                branches[-1].append((branches[-1].pop(), *counts))
            elif token in ("[]", "[^]", r"\<", r"\>") or re.match(r"\[.*\[:|\\u[dD][89a-fA-F]", token):
                raise _UnreadableError
            else:
                branches[-1].append(self.alternatives() if token[0] == "(" else token)
        return branches

    def place(self, test: str, *successors: int) -> int:
        self.steps.take()
        self.places.append((test, list(successors)))
        return len(self.places) - 1

    def build(self, piece: Any, then: int) -> int:
        if isinstance(piece, str):
            return self.place(piece, then)
        if isinstance(piece, list):
            starts = []
            for branch in piece:
                start = then
                for each in reversed(branch):
                    start = self.build(each, start)
                starts.append(start)
            return self.place("", *starts)
        body, low, high = piece
        start = self.place("", then)
        if high is None:
            self.places[start][1].append(self.build(body, start))
        for _ in range((high or low) - low):
            start = self.place("", self.build(body, start), then)
        for _ in range(low):
            start = self.build(body, start)
        return start

    def spread(self, state: _State, after: str) -> list[int]:
        """The places that read a character or accept. A match may begin anywhere."""
        before = state[1]
        boundary = (before == "w") != (after == "w")
        passes = {"^": before == "^", "$": after == "$", "b": boundary, "B": not boundary}
        stack, seen, reading = [self.start, *state[0]], set(), []
        while stack:
            if (place := stack.pop()) not in seen:
                seen.add(place)
                test, successors = self.places[place]
                if place == 0 or (test and test not in _ASSERTIONS):
                    reading.append(place)
                elif not test or passes[_ASSERTIONS[test]]:
                    stack += successors
        self.steps.take(4 + len(seen) // 3)
        return reading

    def side(self, char: str) -> str:
        return "w" if self.bounded and matcher(r"\b")(char) else "o"

    def move(self, state: _State, char: str) -> _State:
        if state is _MATCHED:
            return state
        if (state, char) not in self.moves:
            reading = self.spread(state, self.side(char))
            edges = (self.places[place] for place in reading if place)
            reached = frozenset(successors[0] for test, successors in edges if self.classes[test](char))
            self.moves[state, char] = _MATCHED if 0 in reading else (reached, self.side(char))
        return self.moves[state, char]

    def accepts(self, state: _State) -> bool:
        return state is _MATCHED or 0 in self.spread(state, "$")


# Each automaton's state, and the text so far while it could still become an excluded string.
_Joint = tuple[tuple[_State, ...], str | None]


class _Walk:
    def __init__(self, automata: list[tuple[_Automaton, bool]], excluded: set[str], letters: str, steps: Steps) -> None:
        self.automata, self.excluded, self.steps = automata, excluded, steps
        steps.take(sum(len(text) * (1 + len(text) // 256) for text in excluded))
        self.prefixes = {text[:end] for text in excluded for end in range(len(text) + 1)}
        special = set("".join(excluded))
        tests = [test for automaton, _ in automata for test in (*automaton.classes.values(), automaton.side)]
        steps.take(len(letters) * len(tests) // 32)
        alike: dict[Any, str] = {}
        for char in letters:
            alike.setdefault((char in special and char, *(test(char) for test in tests)), char)
        self.letters = list(alike.values())
        self.start: _Joint = (tuple((frozenset[int](), "^") for _ in automata), "" if excluded else None)

    def moves(self, joint: _Joint) -> Iterator[tuple[_Joint, str]]:
        self.steps.take(len(self.letters) * (1 + len(self.automata)))
        for char in self.letters:
            states = []
            for (automaton, wanted), state in zip(self.automata, joint[0], strict=True):
                states.append(state := automaton.move(state, char))
                if (state is not _MATCHED and automaton.anchored and not state[0]) if wanted else state is _MATCHED:
                    break
            else:
                text = None if joint[1] is None else joint[1] + char
                yield (tuple(states), text if text in self.prefixes else None), char

    def accepts(self, joint: _Joint) -> bool:
        pairs = zip(self.automata, joint[0], strict=True)
        return joint[1] not in self.excluded and all(each.accepts(state) == wanted for (each, wanted), state in pairs)

    def shortest(self, low: int, high: float) -> str | None:
        """Layer n holds the states after n characters. Layers soon repeat, which makes a long minimum cheap."""
        layers: list[dict[_Joint, tuple[_Joint, str]]] = [{self.start: (self.start, "")}]
        after: dict[frozenset[_Joint], dict[_Joint, tuple[_Joint, str]]] = {}
        tried: set[_Joint] = set()
        while layers[-1] and len(layers) - 1 <= high:
            current = list(layers[-1])
            if len(layers) > low:
                current = [joint for joint in current if joint not in tried]
                tried.update(current)
                if end := next(filter(self.accepts, current), None):
                    chars = []
                    for layer in reversed(layers):
                        end, char = layer[end]
                        chars.append(char)
                    return "".join(reversed(chars))
            self.steps.take(1 + len(current) // 8)
            if (known := frozenset(current)) not in after:
                after[known] = {}
                for joint in current:
                    for reached, char in self.moves(joint):
                        after[known].setdefault(reached, (joint, char))
            layers.append(after[known])
        return None


def find_text(patterns: list[tuple[str, bool]], excluded: set[str], low: int, high: float, steps: Steps) -> Answer:
    """A short string within the lengths that matches, or fails, each pattern as asked."""
    automata, unread = [], False
    for pattern, wanted in patterns:
        try:
            automata.append((_Automaton(pattern, steps), wanted))
        except (_UnreadableError, SchemaError):
            unread = True
    written = "".join(pattern for pattern, _ in patterns)
    points = {*map(ord, written), *(int("".join(groups), 16) for groups in _CODE_POINT.findall(written))}
    points = {point for point in points | set(map(ord, "".join(excluded))) if point > 127}
    # Where a named character sits beside one of the samples, each stretch between them needs its own.
    edges = points | {ord(char) for char in _ALPHABET if points and not char.isascii()}
    near = sorted({point + step for point in edges for step in (-1, 0, 1)})
    letters = _ALPHABET + "".join(chr(point) for point in near if point < 0xD800 or 0xDFFF < point < 0x110000)
    walk = _Walk(automata, excluded, letters, steps)
    text = walk.shortest(max(low, 1), high)
    if text is None and low == 0 and walk.accepts(walk.start):
        text = ""
    if text is None:
        # One sample of each category proves nothing about scripts, or about categories cut by ranges.
        by_category = any(_BY_CATEGORY.search(pattern) for pattern, _ in patterns)
        by_script = re.search(r"\\[pP]", _BY_CATEGORY.sub("", written))
        return Undecided("pattern") if by_script or (by_category and points) else None
    guesses = [text, *(char * max(low, 1) for char in "a1A- " if unread and high >= 1)]
    for guess in guesses:
        if guess not in excluded and all(matcher(pattern)(guess) == wanted for pattern, wanted in patterns):
            return Found(guess)
    return Undecided("pattern")
