"""Reduce one statement's words to the plain core of SQL that sqlglot and PostgreSQL read alike.

Most of PostgreSQL's keywords are also names, so each becomes a keyword only in the phrase that makes it one. What is
left a name by mistake fails to parse, and a keyword that sqlglot takes for a name is refused later. No rule may drop a
word that could be a relation, a function, a type or an alias in FROM without recording it: such a phrase becomes an
operator instead, which cannot parse there.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from registry_compiler.sql.lexer import NotAllowed, name_word, parts_of, table
from registry_compiler.sql.uses import Uses

MAX_DEPTH = 64

_KEYWORD_CALLS = table("_extract _overlay _position _substring _trim")
_SEPARATORS = table("FROM FOR IN PLACING BOTH LEADING TRAILING")
_CASTS = table("CAST _xmlserialize")
_JSON = (
    "_json _json_array _json_arrayagg _json_exists _json_object _json_objectagg _json_query _json_serialize _json_value"
)
_JSON_CALLS = table(_JSON)
_JSON_SEPARATORS = {":": "/", "AS": "/", "DEFAULT": "/", "_passing": "/", "RETURNING": "::"}
_CLAUSES = table("FROM INTO WHERE GROUP HAVING WINDOW ORDER LIMIT OFFSET FETCH FOR UNION INTERSECT EXCEPT")
_STRUCTURE = table("( ) [ ] CASE END SELECT").union(_SEPARATORS, _JSON_SEPARATORS, _CLAUSES)
# Keywords that can name a column of the result without AS: after a value, and at the end of the item.
_LABELS = table("""
    ALL ANALYSE ANALYZE ANY ASC BOTH CASE CAST CHECK COLLATE COLUMN CONSTRAINT CROSS DEFAULT DEFERRABLE DESC DISTINCT DO
    FOREIGN FULL IN INITIALLY INNER JOIN LATERAL LEADING LEFT LIKE NATURAL ONLY OUTER PLACING PRIMARY REFERENCES RIGHT
    SIMILAR SOME SYMMETRIC TABLE TRAILING UNIQUE USER VERBOSE _delete
""")
_VALUES = table("END NULL TRUE FALSE CURRENT_DATE CURRENT_TIMESTAMP")
_ENDS_ITEM = _CLAUSES | {",", ")", ""}
_OPENERS = {")": "(", "]": "[", "END": "CASE"}
# Several keywords are called like functions, and the guard needs only their arguments.
_LIST = "nrow ( "


def _in_context(words: list[str]) -> list[str]:
    """Settle the words whose meaning depends on the word before them or the bracket around them."""
    settled, previous = [], ""
    # Each open bracket, with the word that it follows, or with SELECT for as long as a list of results lasts.
    brackets = [("", "")]
    for word, following in pairwise([*words, ""]):
        if previous in (".", "AS") and (word[0] == "_" or word.isupper()):
            word = _as_name(word)
        elif word in _LABELS and brackets[-1][1] == "SELECT" and _ends_item(previous, following):
            # With AS it cannot parse where PostgreSQL reads a value instead, as in `AT TIME ZONE user`.
            word = "AS " + _as_name(word)
        elif word in _STRUCTURE:
            word = _structure(word, previous, brackets)
        settled.append(word)
        previous = word
    if len(brackets) > 1:
        raise NotAllowed(f"the query has a {brackets[-1][0]} that is not closed")
    return settled


def _as_name(word: str) -> str:
    return "n" + word.lower().removeprefix("_")


def _ends_item(previous: str, following: str) -> bool:
    return following in _ENDS_ITEM and (previous[0] in "_nq0')]" or previous in _VALUES)


def _structure(word: str, previous: str, brackets: list[tuple[str, str]]) -> str:
    opener, caller = brackets[-1]
    if word in ("(", "[", "CASE"):
        brackets.append((word, previous if word == "(" and previous != "SELECT" else ""))
        if len(brackets) > MAX_DEPTH + 1:
            raise NotAllowed(f"the query is nested more than {MAX_DEPTH} deep")
    elif word == "END" and opener != "CASE":
        return "nend"
    elif word in _OPENERS:
        if brackets.pop()[0] != _OPENERS[word]:
            raise NotAllowed(
                f"the query has a {opener} that is not closed" if opener else f"the query has a stray {word}"
            )
    elif word == "SELECT":
        brackets[-1] = (opener, word)  # In `INSERT INTO trim (SELECT a FROM b)`, FROM names a relation.
    elif word in _CLAUSES and caller == "SELECT" and previous not in ("DISTINCT", "_within"):
        brackets[-1] = (opener, "")
    elif word in _JSON_SEPARATORS and caller in _JSON_CALLS:
        return _JSON_SEPARATORS[word]
    elif word == ":" and opener != "[":
        raise NotAllowed("a colon belongs only in an array slice; write values in place of :name parameters")
    elif word == "AS" and caller in _CASTS:
        return "::"
    elif word in _SEPARATORS and caller in _KEYWORD_CALLS and previous != "DISTINCT":
        return "+"
    return word


# In patterns every word is followed by one space, and a match starts at the start of a word.
_NAME = r"[_nq]\w+ "
_NAMES = rf"{_NAME}(?:, {_NAME})*"
_QUALIFIED = rf"{_NAME}(?:\. {_NAME}){{0,2}}"
_FIELDS = r"_(?:year|month|day|hour|minute|second) (?:TO _(?:month|hour|minute|second) )?(?:\( 0 \) )?"
_TYPE = (
    rf"(?:_double (?=_precision )|_national (?=_char))?(?P<type>{_QUALIFIED})(?:_varying )?"
    r"(?:\( (?:\+ )?0 (?:, (?:\+ )?0 )?\) )?(?:(?:WITH|_without) _time _zone )?"
    rf"(?:(?<= _interval ){_FIELDS})?"
)
_ARRAY_TYPE = rf"{_TYPE}(?:ARRAY )?(?:\[ (?:0 )?\] )*"
_COLUMN_DEFINITION = rf"(?P<column>{_NAME}){_ARRAY_TYPE}"
# A count of rows: a short expression with no keyword, or a short query.
_COUNT = r"(?:(?:[^A-Z ]+ ){1,24}?|\( SELECT (?:\S+ ){1,48}?\) )"
_UNNAMED = re.compile(r"\?P<\w+>")

Rewrite = str | Callable[[Uses, re.Match[str]], str]


def _parts(words: str) -> tuple[str, ...]:
    return tuple(part for word in words.split()[::2] for part in parts_of(word))


def _keywords(uses: Uses, match: re.Match[str]) -> str:
    return match[0].replace("_", "").upper()


def _cast(uses: Uses, match: re.Match[str]) -> str:
    uses.types.append(("float8",) if match["type"] == "_precision " else _parts(match["type"]))
    return ""


def _typed_string(uses: Uses, match: re.Match[str]) -> str:
    return _cast(uses, match) + "'' "


def _column_definitions(uses: Uses, match: re.Match[str]) -> str:
    return re.sub(_COLUMN_DEFINITION, lambda one: one["column"] + _cast(uses, one), match[0])


def _selection(uses: Uses, match: re.Match[str]) -> str:
    uses.selections += [parts_of(word)[0] for word in match[0].split()[1::2] if word != "*"]
    return ""


def _lock(uses: Uses, match: re.Match[str]) -> str:
    uses.locks.append("FOR " + match[1].replace("_", "").upper().strip())
    return ""


# The words of which one must be present, the phrase, and what replaces it. The order matters.
_RULES: list[tuple[str, str, Rewrite]] = [
    ("nnot", r"(?<= AS )nnot _materialized (?=\( )", "MATERIALIZED "),
    ("nmaterialized", rf"(?<= AS )nmaterialized (?=\( (?!{_NAME}[,)]))", "MATERIALIZED "),
    ("NOT SYMMETRIC ASYMMETRIC VARIADIC", r"(?:NOT|A?SYMMETRIC|VARIADIC) (?![,)]|$)", ""),
    ("_uescape", r"(?<= '' )_uescape '' ", ""),
    ("COLLATE", rf"COLLATE {_QUALIFIED}", ""),
    ("::", rf":: {_ARRAY_TYPE}", _cast),
    ("CAST", r"CAST (?=\( )", "ncast "),
    ("=>", rf"(?<= [(,] ){_NAME}=> ", ""),
    # Operators
    ("_operator", r"_operator \( (?:_pg_catalog \. )?[+/*=] \) ", "+ "),
    ("DISTINCT", r"IS DISTINCT FROM ", "= "),
    ("IS", r"IS (?:_unknown|_document|(?:_nfk?[cd] )?_normalized) ", "IS NULL "),
    ("_json", r"IS _json (?:_(?:value|scalar|object) |ARRAY )?(?:(?:WITH|_without) UNIQUE (?:_keys )?)?", "IS NULL "),
    ("_between", r"_between (?![,)]|FROM )", _keywords),
    ("_at", r"_at _time _zone ", "/ "),
    ("_at", r"_at _local ", "/ 0 "),
    ("_escape", rf"_escape (?=''|0|NULL |\( )|(?<= '' )_escape (?={_NAME})", "/ "),
    ("LIKE ILIKE SIMILAR OVERLAPS", r"(?:I?LIKE|SIMILAR(?: TO)?|OVERLAPS) ", "/ "),
    ("ANY SOME ALL", r"(?<= [+/*=] )(?:ANY|SOME|ALL) (?=\( )", ""),
    # Calls
    ("LEFT RIGHT", r"(LEFT|RIGHT) (?=\( )", lambda _, match: f"n{match[1].lower()} "),
    (
        "CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP",
        r"(?:CURRENT_DATE|(?:CURRENT_|LOCAL)TIME(?:STAMP)?) (?:\( 0 \) )?",
        "ncast ( ) ",
    ),
    (
        "USER CURRENT_USER SESSION_USER SYSTEM_USER CURRENT_ROLE CURRENT_SCHEMA CURRENT_CATALOG",
        r"((?:[A-Z]+_)?USER|CURRENT_(?:ROLE|SCHEMA|CATALOG)) (?:\( \) )?",
        lambda _, match: f"n{match[1].lower()} ( ) ",
    ),
    ("ALL", r"(?<= \( )ALL ", ""),
    ("_collation", r"_collation FOR (?=\( )", "ncast "),
    ("_xmlelement", r"(?<= _xmlelement \( )_name \w+ ", "0 "),
    ("_xmlparse _xmlserialize", r"(_xmlparse|_xmlserialize) \( _(?:document|content) ", r"\1 ( + "),
    (
        _JSON,
        r"(?:NULL |TRUE |FALSE |_(?:absent|error|unknown) |_empty (?:ARRAY |_object )?)?ON (?:NULL|_empty|_error) ",
        "+ 0 ",
    ),
    (
        _JSON,
        r"(?:WITH|_without) (?:UNIQUE (?:_keys )?|(?:_(?:un)?conditional )?(?:ARRAY )?_wrapper (?!AS |\( ))",
        "/ 0 ",
    ),
    (_JSON, r"_format _json (?:_encoding \w+ )?|_(?:keep|omit) _quotes (?:ON _scalar _string )?", "/ 0 "),
    (_JSON, r"(?<=[a-z0-9')] )_value (?=[_nq0']|NULL |TRUE |FALSE |\( )", "/ "),
    ("_filter", r"(?<= \) )_filter (?=\( WHERE )", _keywords),
    ("_within", r"_within GROUP ", _keywords),
    # Windows
    ("_over", rf"(?<= \) )_over (?=\( |{_NAME})", _keywords),
    ("_partition", r"_partition _by ", _keywords),
    ("_exclude", r"_exclude (?:_current _row|GROUP|_ties|_no _others) (?=\) )", "EXCLUDE NO OTHERS "),
    ("_preceding _following", r"(?<![(,+/*=] )(?<! BY )_(?:preceding|following) (?=AND |\) |EXCLUDE )", "PRECEDING "),
    ("_current", r"_current _row (?=AND |\) |EXCLUDE )", "0 PRECEDING "),
    (
        "_rows _range _groups",
        rf"(?<![,+/*=] )(?<! BY )(?<! _by )_(?:rows|range|groups) (?=(?:BETWEEN )?{_COUNT}PRECEDING )",
        "ROWS ",
    ),
    # Clauses
    ("GROUP ORDER", r"(GROUP|ORDER) _by (?:DISTINCT |ALL )?", r"\1 BY "),
    ("_sets", r"_grouping _sets \( ", f"+ {_LIST}"),
    ("_nulls", r"_nulls _(?:first|last) ", _keywords),
    ("USING", r"USING [+/=] ", "ASC "),
    ("USING", rf"(USING \( {_NAMES}\) )AS {_NAME}", r"\1"),
    ("LIMIT", r"LIMIT ALL ", "LIMIT 0 "),
    ("OFFSET", rf"(OFFSET {_COUNT})_rows? ", r"\1ROWS "),
    ("FETCH", r"FETCH _(?:first|next) |_rows? (?:ONLY|WITH _ties) ", _keywords),
    ("FOR", r"FOR _read ONLY ", ""),
    ("FOR", rf"FOR ((?:_no )?(?:_key )?_(?:update|share) )(?:_of {_NAMES})?(?:_nowait |_skip _locked )?", _lock),
    ("_recursive", rf"WITH _recursive (?={_NAME})", _keywords),
    ("_search", rf"(?<= \) )_search _(?:depth|breadth) _first _by {_NAMES}_set {_NAME}", ""),
    ("_cycle", rf"(?<= \) )_cycle {_NAMES}_set {_NAME}(?:TO \S+ DEFAULT \S+ )?USING {_NAME}", ""),
    # Sources
    ("ONLY", rf"ONLY \( ({_QUALIFIED})\) ", r"\1"),
    ("TABLE", rf"TABLE (?=ONLY |{_NAME})", "SELECT * FROM "),
    ("_rows", rf"_rows FROM \( (?={_QUALIFIED}\( )", _LIST),
    ("_ordinality", r"(?<= \) )WITH _ordinality ", _keywords),
    ("TABLESAMPLE", r"TABLESAMPLE _(?:system|bernoulli) ", "TABLESAMPLE "),
    ("TABLESAMPLE", r"(?<= \) )_repeatable (?=\( 0 \) )", _keywords),
    # Writing
    ("INTO", r"_(?:insert|merge) INTO ", _keywords),
    ("_delete", r"(?:(?<=^ )|(?<= [()] ))_delete (?=FROM )", _keywords),
    ("_update", rf"(?<! DO )_update ((?:ONLY )?{_QUALIFIED}(?:\* )?(?:(?:AS )?{_NAME})?)_set ", r"UPDATE \1SET "),
    ("_overriding", r"_overriding (?:_system|nuser \( \)) _value ", ""),
    ("DEFAULT", r"DEFAULT _values ", "_values ( 0 ) "),
    ("DEFAULT", r"DEFAULT ", "0 "),
    ("DO", r"ON _conflict |DO _nothing |DO _update _set ", _keywords),
    ("_matched", r"WHEN _matched (?:_by _(?:source|target) )?(?=AND |THEN )", "WHEN MATCHED "),
    ("_merge", r"THEN (?:_update _set|_delete) ", _keywords),
    ("_merge", rf"THEN _insert (\( {_NAMES}\) )?_values ", r"THEN INSERT \1VALUES "),
    ("_values", r"(?<! INTO )_values (?=\( )", "SELECT "),
    # What is left of names and brackets
    ("''", rf"{_TYPE}'' (?:{_FIELDS})?", _typed_string),
    ("(", rf"\( (?:{_UNNAMED.sub('?:', _COLUMN_DEFINITION)}(?:, |(?=\) )))++\) ", _column_definitions),
    (".", rf"(?<= [)\]0] )(?:\. (?:{_NAME}|\* ))+", _selection),
    (".", rf"{_NAME}(?:\. {_NAME}){{1,2}}(?=\( )", lambda _, match: name_word(*_parts(match[0])) + " "),
    ("ARRAY", r"ARRAY (?=\( )", ""),
    (":", r": (?=\] )", "+ 0 "),
    (":", r": ", "+ "),
    ("[", r"ARRAY \[ |(?<= [\[,] )\[ ", _LIST),
    ("[", r"\[ ", "/ ( "),
    ("[", r"\] ", ") "),
    ("+", r"(?:\+ ){2,}", "+ "),
]
_COMPILED = [(re.compile(f"(?<= )(?:{pattern})"), rewrite) for _, pattern, rewrite in _RULES]
_TRIGGERED: dict[str, list[int]] = {}
for _index, _rule in enumerate(_RULES):
    for _trigger in _rule[0].split():
        _TRIGGERED.setdefault(_trigger, []).append(_index)


def core_of(words: list[str], uses: Uses) -> str:
    """The statement as a text for sqlglot. What that text no longer shows is recorded in `uses`."""
    words = _in_context(words)
    core = f" {' '.join(words)} "
    for index in sorted({index for word in _TRIGGERED.keys() & words for index in _TRIGGERED[word]}):
        pattern, rewrite = _COMPILED[index]
        core = pattern.sub(rewrite if isinstance(rewrite, str) else partial(rewrite, uses), core)
    return core
