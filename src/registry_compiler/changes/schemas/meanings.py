"""Give terms that are built alike one `meaning`, so that what did not change costs the search nothing."""

from typing import Any

from registry_compiler.changes.schemas.terms import UNIONS, Steps, Term


def number(terms: list[Term], steps: Steps) -> None:
    """`terms` is quickest with parts before their wholes."""
    numbers: dict[Any, int] = {}

    def shape(term: Term) -> tuple[Any, ...]:
        parts = [_bare(part).meaning for part in term.parts]
        return term.word, term.arg, *(parts if term.word in ("if", "opaque") else sorted(parts))

    left = [term for term in terms if _bare(term) is term]
    while True:
        waiting = []
        for term in left:
            if all(_bare(part).meaning >= 0 for part in term.parts):
                term.meaning = numbers.setdefault(shape(term), len(numbers))
            else:
                waiting.append(term)
        if len(waiting) in (0, len(left)):
            break
        left = waiting
        steps.take(len(left))
    # The rest lead to cycles. They start as one class, which is split until nothing tells its members apart.
    count, classes = 0, [0] * len(waiting)
    while waiting:
        steps.take(len(waiting))
        for term, each in zip(waiting, classes, strict=True):
            term.meaning = len(numbers) + each
        shapes: dict[Any, int] = {}
        classes = [shapes.setdefault((term.meaning, shape(term)), len(shapes)) for term in waiting]
        if len(shapes) == count:
            break
        count = len(shapes)
    for term in terms:
        term.meaning = _bare(term).meaning


def _bare(term: Term) -> Term:
    """The term behind references and other wrappers. The count ends a cycle of them."""
    inner = term
    for _ in range(16):
        if len(inner.parts) != 1 or inner.word not in ("schema", *UNIONS):
            return inner
        inner = inner.parts[0]
    return term
