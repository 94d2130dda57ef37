"""A plan as a pull request's comment or a step's summary."""

import re
from functools import cache, partial
from itertools import starmap

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from registry_compiler.model.diagnostics import Severity, listing, printable
from registry_compiler.review.check.render import tally
from registry_compiler.review.plan.plan_result import Plan
from registry_compiler.review.plan.render import change_wording as words
from registry_compiler.review.plan.render.outline import (
    coming_dates,
    dates_heading,
    halt_lines,
    outline,
    owners_to_ask,
    proof_line,
    summary,
)
from registry_compiler.review.plan.render.permission_lines import permission_blocks
from registry_compiler.review.replay import render as usage_words

# GitHub takes 65,536 characters in a comment, and more in a summary.
MAX_BYTES = 60_000
MAX_ITEMS = 300

_PLAIN_WORD = re.compile(r"\(?(?![Gg][Hh]-)(?:[^\W_]+(?:['_-][^\W_]+)*|[0-9]+(?:\.[0-9]+){1,2})\)?[,;:.]?")


def code(text: object) -> str:
    """A code span, in which nothing is markup, a link or a mention."""
    shown = printable(str(text))
    fence = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    return f"{fence} {shown} {fence}" if "`" in shown or not shown.strip() else f"`{shown}`"


def inert(text: str, lead: bool = False) -> str:
    """A sentence whose plain words stay plain, with every other word in a code span.

    With `lead` the sentence starts a list item, where `1.` would start another list.
    """

    def shown(index: int, word: str) -> str:
        if _PLAIN_WORD.fullmatch(word) and not (lead and index == 0 and word[0].isdigit()):
            return word
        bare = word.rstrip(",;:") or word
        return code(bare) + word[len(bare) :]

    return " ".join(starmap(shown, enumerate(printable(words.cut(text)).split())))


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("registry_compiler.review.plan.render"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"code": code, "inert": inert, "listing": listing}
    return environment.get_template("plan.md.j2")


def as_markdown(plan: Plan) -> str:
    blocks = outline(plan)
    context = {
        "plan": plan,
        "words": words,
        "usage_words": usage_words,
        "summary": tally(plan.diagnostics) if plan.is_refused else summary(plan, blocks),
        "sections": {name: [(block, line) for block in blocks for line in block.lines(name)] for name in words.LABELS},
        "heads": [(block, head) for block in blocks for head in block.heads.values()],
        "permissions": [(block, line) for block in permission_blocks(plan.permissions) for line in block.lines],
        "owners": partial(owners_to_ask, plan),
        "dates": coming_dates(plan),
        "dates_heading": dates_heading(plan),
        "proof": proof_line(plan),
        "halts": halt_lines(plan),
        "errors": [each for each in plan.diagnostics if each.severity is Severity.ERROR],
        "warnings": [each for each in plan.diagnostics if each.severity is Severity.WARNING],
    }
    template, most = _template(), MAX_ITEMS
    # The sections that need a decision are cut last.
    while len((text := template.render(context, most=most, fewer=most // 3)).encode()) > MAX_BYTES and most:
        most = most * 2 // 3
    return text.strip()
