"""`unevaluatedProperties` and `unevaluatedItems` in other words, or None where there are none."""

from collections.abc import Iterator

from registry_compiler.changes.schemas.patterns import matcher
from registry_compiler.changes.schemas.terms import UNIONS, Term, every, is_false


def _evaluators(schema: Term, word: str) -> Iterator[tuple[Term, tuple[Term, ...]]]:
    """The terms whose work `word` takes into account, each with the conditions under which it does."""
    stack: list[tuple[Term, tuple[Term, ...]]] = [(part, ()) for part in schema.parts]
    seen = set()
    while stack:
        term, conditions = entry = stack.pop()
        if entry in seen or term.keyword == word:
            continue
        seen.add(entry)
        if len(seen) > 10_000:
            yield Term("opaque"), conditions
            return
        if term.written.get(word, False) is not False:
            yield Term("additional" if word == "unevaluatedProperties" else "items"), conditions
        elif term.word == "schema":
            stack += ((part, conditions) for part in term.parts)
        elif term.word in UNIONS and not term.keyword.startswith(("enum", "unevaluated")):
            stack += ((part, (*conditions, part)) for part in term.parts if part not in conditions)
        elif term.word == "if" and (test := term.parts[0]) not in conditions:
            stack += ((part, (*conditions, test)) for part in term.parts[:2])
            stack.append((term.parts[2], (*conditions, Term("not", parts=[test]))))
        else:
            yield entry


def unevaluated_properties(schema: Term, rest: Term) -> list[Term] | None:
    word = "unevaluatedProperties"
    names: dict[str, list[Term]] = {}
    always, patterns, escapes = set(), set(), []
    for term, conditions in _evaluators(schema, word):
        if term.word == "opaque" or (conditions and term.word == "patternProperty"):
            return None
        if term.word == "additional" and not (term.parts and is_false(term.parts[0])):
            if not conditions:
                return [every()]
            escapes.append(every(*conditions))
        elif term.word == "patternProperty":
            patterns.add(term.arg)
        elif term.word == "property":
            names.setdefault(term.arg, []).append(every(*conditions))
            always |= set() if conditions else {term.arg}
    arg = frozenset(names), tuple(sorted(patterns)), schema.written[word] is True
    terms = [Term("additional", arg, [rest], word)]
    for name in sorted(names.keys() - always):
        if not any(matcher(pattern)(name) for pattern in patterns):
            # Said as what must not happen, so that it declares no property.
            stray = [Term("not", parts=[part]) for part in (Term("property", name, [rest]), *names[name])]
            terms.append(Term("not", parts=[every(*stray)], keyword=word))
    return [Term("anyOf", parts=[every(*terms), *escapes], keyword=word)] if escapes else terms


def unevaluated_items(schema: Term, rest: Term) -> list[Term] | None:
    start, allowed = 0, [rest]
    for term, conditions in _evaluators(schema, "unevaluatedItems"):
        if term.word == "opaque" or (conditions and term.word in ("item", "items", "contains")):
            return None
        if term.word == "items":
            return [every()]
        if term.word == "item":
            start = max(start, term.arg + 1)
        elif term.word == "contains":
            allowed += term.parts
    return [Term("items", start, [Term("anyOf", parts=allowed) if allowed[1:] else rest], "unevaluatedItems")]
