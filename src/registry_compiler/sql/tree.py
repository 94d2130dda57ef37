"""Find what a statement uses in sqlglot's tree of it. Every node must be known, and every name accounted for."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from registry_compiler.sql.harmless import FUNCTIONS
from registry_compiler.sql.lexer import NAME_PREFIXES, parts_of, table
from registry_compiler.sql.uses import Uses

WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_WRITE_TO = (*WRITES, exp.Schema)
_STATEMENTS = (exp.Query, *WRITES)

# Nodes that only hold other nodes.
_PLAIN = frozenset(
    getattr(exp, name)
    for name in table("""
        Add Alias Aliases And Between Case Distinct Div EQ Except Fetch Filter From Group Having If In Intersect Is Join
        Limit LimitOptions Mul Not Offset OnConflict Or Order Ordered Paren Returning Schema Subquery
        TableAlias TableSample Tuple Union When Whens Where Window WindowSpec WithinGroup
    """)
)
_NAMED = frozenset({exp.Identifier, exp.Anonymous})
_CONSTANTS = frozenset({exp.Literal, exp.Boolean, exp.Null, exp.Star})
# The keywords that sqlglot keeps as text, and the statement that each stands for.
_ACTIONS = {"DO UPDATE": ["UPDATE"], "DELETE": ["DELETE"], "DO NOTHING": [], "NO OTHERS": []}
# Without an alias, PostgreSQL names the results of these after something else.
_RENAMED = ("cast", "row", "trim")
_GIVE_ROWS = {name for name in FUNCTIONS if "_record" in name}
# Those whose one column takes the name of the alias.
_NAMED_BY_ALIAS = {name for name in FUNCTIONS if name != "row" and "_array_elements" not in name}
# The parts of a SELECT in which every alias of its FROM can be named.
_SEE_FROM = table("expressions distinct where group having order")


class AmbiguousSql(Exception):
    """sqlglot's reading is not one that PostgreSQL could share."""


class _Scope(NamedTuple):
    """The queries of one WITH by position, of which the first `visible` can be named here."""

    positions: dict[str, int]
    visible: int
    outer: "_Scope | None"


def _defines(scope: _Scope | None, name: str) -> bool:
    while scope:
        if scope.positions.get(name, scope.visible) < scope.visible:
            return True
        scope = scope.outer
    return False


def _word(node: exp.Expr) -> str:
    word = node.args.get("this")
    if type(node) not in _NAMED or type(word) is not str or not word or word[0] not in NAME_PREFIXES:
        raise AmbiguousSql
    return word


def _name(node: exp.Expr) -> str:
    return parts_of(_word(node))[-1]


class _TreeWalk:
    def __init__(self, uses: Uses) -> None:
        self.uses = uses
        self.names = 0
        self.pending: list[tuple[exp.Expr, _Scope | None]] = []
        self.calls_in_from: list[exp.Expr] = []

    def run(self, root: exp.Expr) -> None:
        pending = self.pending
        pending.append((root, None))
        while pending:
            node, scope = pending.pop()
            kind = type(node)
            if kind in _PLAIN:
                pass
            elif kind is exp.Column:
                self.column(node)
                continue
            elif kind is exp.Identifier:
                self.names += bool(_word(node))
                continue
            elif kind in _CONSTANTS:  # Any name below one of these goes uncounted.
                continue
            else:
                self.judge(node, scope)
            if clause := node.args.get("with_"):
                scope = self.enter(clause, scope)
            for child in node.iter_expressions(True):
                if child is not clause:
                    pending.append((child, scope))

    def column(self, node: exp.Expr) -> None:
        parts = [_word(part) for part in node.args.values() if part and type(part) is not exp.Star]
        self.names += len(parts)
        if len(parts) > 1 and type(node.this) is not exp.Star:
            self.uses.columns += parts_of(node.this.this)

    def judge(self, node: exp.Expr, scope: _Scope | None) -> None:
        if type(node) is exp.Anonymous:
            self.uses.functions.append(parts_of(_word(node)))
            self.names += 1
        elif type(node) is exp.Select:
            # To PostgreSQL, `SELECT join(a)` and `SELECT tablesample(1)` call functions.
            if node.args.get("sample") or (node.args.get("joins") and not node.args.get("from_")):
                raise AmbiguousSql
        elif type(node) is exp.Table or type(node) is exp.Lateral:
            self.source(node, scope)
        elif isinstance(node, WRITES):
            self.uses.statements.append(node.key.upper())
        elif isinstance(node, exp.Var) and node.name in _ACTIONS:
            self.uses.statements += _ACTIONS[node.name]
        else:
            raise AmbiguousSql

    def enter(self, clause: exp.Expr, outer: _Scope | None) -> _Scope:
        """Queue the queries of a WITH. Each sees those before it, or all when it is RECURSIVE."""
        positions: dict[str, int] = {}
        whole = _Scope(positions, len(clause.expressions), outer)
        for position, query in enumerate(clause.expressions):
            if type(query) is not exp.CTE or not isinstance(query.this, _STATEMENTS):
                raise AmbiguousSql
            positions.setdefault(_name(query.args["alias"].this), position)
            scope = whole if clause.args.get("recursive") else _Scope(positions, position, outer)
            self.pending += [(child, scope) for child in query.iter_expressions()]
        return whole

    def source(self, node: exp.Expr, scope: _Scope | None) -> None:
        args = node.args
        if isinstance(args.get("this"), exp.Anonymous):
            self.calls_in_from.append(node)
        elif isinstance(node, exp.Table):
            name = parts_of(_word(node.this))
            for key in ("db", "catalog"):
                if qualifier := args.get(key):
                    name = parts_of(_word(qualifier)) + name
            # What a statement writes to is a real relation, whatever its WITH defines.
            written = node.arg_key == "this" and type(node.parent) in _WRITE_TO
            if written or len(name) > 1 or not _defines(scope, name[0]):
                self.uses.relations.append(name)
        elif not isinstance(node.this, exp.Subquery):
            raise AmbiguousSql


def _sources(query: exp.Expr) -> list[exp.Expr]:
    return [clause.this for clause in (query.args.get("from_"), *(query.args.get("joins") or ())) if clause]


def _columns_that_see(query: exp.Expr) -> Iterator[exp.Expr]:
    """The qualified columns that may name a source in the FROM of `query`."""
    derived = [node for node in _sources(query) if type(node) is exp.Subquery and type(node.this) is exp.Select]
    blind = {id(query.args.get("with_")), *(id(node.this) for node in derived)}
    outermost = query
    while isinstance(outermost.parent, exp.Subquery):  # `(SELECT ...) ORDER BY` sees them too.
        outermost = outermost.parent
    # Each node, with the aliases that a nearer query has taken there.
    pending: list[tuple[exp.Expr, frozenset[str]]] = [(outermost, frozenset())]
    while pending:
        node, taken = pending.pop()
        if type(node) is exp.Column:
            qualifier = node.args.get("table")
            if qualifier and type(node.this) is not exp.Star and _name(qualifier) not in taken:
                yield node
        elif id(node) not in blind:
            inner = taken
            if type(node) is exp.Select and node is not query:
                inner = taken.union(parts_of(source.alias)[0] for source in _sources(node) if source.alias)
            pending += [(child, inner if child.arg_key in _SEE_FROM else taken) for child in node.iter_expressions()]


def _selections(calls: list[exp.Expr], uses: Uses) -> None:
    """A function in FROM may give a plain value, and then `alias.name` is `name(value)` unless it names its column."""
    queries: dict[int, tuple[exp.Expr, dict[str, tuple[set[str], list[str]]]]] = {}
    for call in calls:
        function, alias = _name(call.this), call.args.get("alias")
        if function in _GIVE_ROWS:
            continue
        name = _name(alias.this) if alias and alias.this else "" if function in _RENAMED else function
        columns = {_name(column) for column in alias.columns} if alias else set()
        if not columns and function in _NAMED_BY_ALIAS:
            columns = {name}
        query = call.find_ancestor(exp.Select, *WRITES) or call.root()
        results = queries.setdefault(id(query), (query, {}))[1]
        doubtful = uses.selections if function in FUNCTIONS else uses.results
        results[name] = (set(), uses.selections) if name in results else (columns, doubtful)
    for query, results in queries.values():
        for column in _columns_that_see(query):
            for columns, doubtful in filter(None, (results.get(_name(column.args["table"])), results.get(""))):
                if _name(column.this) not in columns:
                    doubtful.append(_name(column.this))


def collect(root: exp.Expr, names: int, uses: Uses) -> None:
    """Add what `root` uses. Its text had `names` names: if the tree has not, sqlglot dropped a part unseen."""
    walk = _TreeWalk(uses)
    walk.run(root)
    if walk.names != names or not isinstance(root, _STATEMENTS):
        raise AmbiguousSql
    if walk.calls_in_from:
        _selections(walk.calls_in_from, uses)
