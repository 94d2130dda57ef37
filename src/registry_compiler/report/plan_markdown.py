"""A plan as a pull request's comment or a step's summary."""

import re
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from registry_compiler.diagnostics import Severity, listing, printable
from registry_compiler.report import plan as words
from registry_compiler.report.diagnostics import tally

if TYPE_CHECKING:
    from registry_compiler.compiler.plan import Plan

# GitHub takes 65,536 characters in a comment, and more in a summary.
MAX_BYTES = 60_000
MAX_ITEMS = 300

_PLAIN_WORD = re.compile(r"\(?(?![Gg][Hh]-)[^\W_]+(?:['-][^\W_]+)*\)?[,;:.]?")


def code(text: object) -> str:
    """A code span, in which nothing is markup, a link or a mention."""
    shown = printable(str(text))
    fence = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    return f"{fence} {shown} {fence}" if "`" in shown or not shown.strip() else f"`{shown}`"


def inert(text: str) -> str:
    """A sentence whose plain words stay plain, with every other word in a code span."""

    def shown(word: str) -> str:
        bare = word.rstrip(",;:") or word
        return word if _PLAIN_WORD.fullmatch(word) else code(bare) + word[len(bare) :]

    return " ".join(map(shown, printable(words.cut(text)).split()))


def as_markdown(plan: "Plan") -> str:
    environment = Environment(
        loader=PackageLoader("registry_compiler.report"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"code": code, "inert": inert, "listing": listing}
    blocks = words.blocks(plan)
    changes = [(block, change) for block in blocks for change in block.changes]
    context = {
        "plan": plan,
        "words": words,
        "summary": tally(plan.diagnostics) if plan.is_refused else words.summary(blocks),
        "sections": {name: [each for each in changes if words.label(each[1]) == name] for name in words.LABELS},
        "tools": [block for block in blocks if block.tool],
        "sunsets": words.folded_sunsets(plan),
        "errors": [each for each in plan.diagnostics if each.severity is Severity.ERROR],
        "warnings": [each for each in plan.diagnostics if each.severity is Severity.WARNING],
    }
    template, most = environment.get_template("plan.md.j2"), MAX_ITEMS
    # The sections that need a decision are cut last.
    while len((text := template.render(context, most=most, fewer=most // 3)).encode()) > MAX_BYTES and most:
        most = most * 2 // 3
    return text.strip()
