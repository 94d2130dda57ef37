"""From a text to what it uses."""

import logging
import re
from collections.abc import Iterator
from contextvars import ContextVar

from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import ParseError

from registry_compiler.model.sql_policy import STATEMENTS
from registry_compiler.sql.lexer import NAME_PREFIXES, NotAllowed, parts_of, table, words_of
from registry_compiler.sql.phrases import core_of
from registry_compiler.sql.tree import WRITES, AmbiguousSql, collect
from registry_compiler.sql.uses import Uses

# Compiled sqlglot may recurse at any keyword but those that it reads in a loop, and does not watch its stack.
MAX_KEYWORDS = 1500
_LOOPED = table("""
    AND OR IS IN BETWEEN NULL TRUE FALSE CASE WHEN THEN ELSE END AS ON BY ASC DESC NULLS FIRST LAST UNION ALL FILTER
""")

_DIALECT = Postgres()
_QUERIES = table("SELECT WITH TABLE _values ( _insert _update _delete _merge")
_EXPLAIN = re.compile(r"_explain (?:\( (?!SELECT |WITH |TABLE |_values |\( )[^()]*\) |(?:ANALY[SZ]E )?(?:VERBOSE )?)")
_RELATION = r"(?:ONLY )?[_nq]\w+ (?:\. [_nq]\w+ )?(?:\* )?"
_TRUNCATE = re.compile(
    rf"_truncate (?:TABLE )?({_RELATION}(?:, {_RELATION})*)(?:_(?:restart|continue) _identity )?(?:_restrict )?"
)
# Slips that sqlglot forgives and PostgreSQL does not.
_SLIP = re.compile(
    r" (?:(?:,|BY|ON) (?:,|\)|$|(?:FROM|WHERE|GROUP|HAVING|ORDER|LIMIT|UNION|JOIN) )"
    r"|(?:\(|SELECT|LIMIT 0) ,|AS (?:,|\)|$)|IN \( \)|ARRAY |ANY |SOME )"
)
_SHOWN = {"''": "'...'", "0": "<number>", "+": "<operator>", "/": "<operator>", "=": "<comparison>"}

# sqlglot logs the text of a statement that it gives up on. The host's own uses of it keep their warnings.
_parsing = ContextVar("parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda record: not _parsing.get())


def read(text: str, *, several: bool) -> Uses:
    """What `text` uses. It raises NotAllowed for a text that cannot be judged."""
    uses = Uses()
    statements = list(_statements(words_of(text, uses.operators)))
    if not statements:
        raise NotAllowed("the text holds no statement")
    if len(statements) > 1 and not several:
        raise NotAllowed(f"the text holds {len(statements)} statements; send one at a time")
    for words in statements:
        _statement(words, uses)
    return uses


def _statements(words: list[str]) -> Iterator[list[str]]:
    start, words = 0, [*words, ";"]
    while start < len(words):
        end = words.index(";", start)
        if end > start:
            yield words[start:end]
        start = end + 1


def _statement(words: list[str], uses: Uses) -> None:
    if words[0] == "_explain" and (options := _EXPLAIN.match(" ".join(words))):
        uses.statements.append("EXPLAIN")
        words = words[options[0].count(" ") :]
    if words[0] in _QUERIES:
        core = core_of(words, uses)
        root = _collect(core, len(words), uses)
        if not isinstance(root, WRITES) or ("SELECT" in words or "TABLE" in words):
            uses.statements.append("SELECT")
    elif words[0] == "_truncate":
        if not (truncate := _TRUNCATE.fullmatch(" ".join(words) + " ")):
            raise NotAllowed("TRUNCATE can be allowed only with a plain list of tables, and never with CASCADE")
        uses.statements.append("TRUNCATE")
        _collect(f" SELECT FROM {truncate[1]}", len(words), uses)
    elif (kind := words[0].removeprefix("_").upper()).isalpha() and kind not in STATEMENTS:
        uses.statements.append(kind)
    else:
        raise NotAllowed(_syntax_error("", " ".join(words)))


def _collect(core: str, size: int, uses: Uses) -> exp.Expr:
    if size > MAX_KEYWORDS / 3 and sum(word.isupper() and word not in _LOOPED for word in core.split()) > MAX_KEYWORDS:
        raise NotAllowed(f"the query has more than {MAX_KEYWORDS:,} keywords such as SELECT, FROM and JOIN")
    if core.count(" INTO ") > core.count(" INSERT INTO ") + core.count(" MERGE INTO "):
        raise NotAllowed("SELECT INTO is not allowed, as it creates a table; remove the INTO clause")
    if slip := _SLIP.search(core):
        raise NotAllowed(_syntax_error(core[: slip.start()], core[slip.start() :]))
    quiet = _parsing.set(True)
    try:
        # The cap on nodes ends the backtracking that joins without conditions cause.
        [root] = _DIALECT.parse(core, max_nodes=3 * size + 500)
        if root is None:
            raise AmbiguousSql
        collect(root, core.count(" _") + core.count(" n") + core.count(" q"), uses)
    except ParseError as error:
        place = error.errors[0] if error.errors else {}
        before = (place.get("start_context") or "").partition(" ")[2]
        after = f"{place.get('highlight') or ''}{place.get('end_context') or ''}".rpartition(" ")[0]
        raise NotAllowed(_syntax_error(before, after)) from None
    except AmbiguousSql:
        raise NotAllowed("the query uses syntax that the guard does not know; write it in plainer SQL") from None
    finally:
        _parsing.reset(quiet)
    return root


def _syntax_error(before: str, after: str) -> str:
    words = before.split()[-3:] + after.split()[:3]
    shown = (".".join(parts_of(word)) if word[0] in NAME_PREFIXES else _SHOWN.get(word, word) for word in words)
    return f"the query cannot be read as PostgreSQL near: {' '.join(shown)}"
