"""Split a text exactly as PostgreSQL's scanner does, into words that no other parser can misread.

A string becomes `''`, a number or parameter `0`, an operator one of `+ / * =`, and a reserved word its upper case.
Any other word may be a name, and gets a prefix that keeps sqlglot from giving it another dialect's meaning: `_` while
it could still be a keyword, `n` where it cannot, and `q` before the hexadecimal of one that is quoted or not ASCII.
"""

import re

MAX_LENGTH = 262_144
MAX_WORDS = 30_000
MAX_COMMENT_DEPTH = 8
NAME_BYTES = 63
NAME_PREFIXES = "_nq"


class NotAllowed(Exception):
    """The sentence that refuses a text."""


def table(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RESERVED = table("""
    all analyse analyze and any array as asc asymmetric both case cast check collate column constraint create cross
    current_catalog current_role current_schema current_user default deferrable desc distinct do else end except false
    fetch for foreign from full grant group having ilike in initially inner intersect into is isnull join lateral
    leading left like limit natural not notnull null offset on only or order outer overlaps placing primary references
    returning right select session_user similar some symmetric system_user table tablesample then to trailing true
    union unique user using variadic verbose when where window with
    current_date current_time current_timestamp localtime localtimestamp
""")
_INFIX = table("""
    / % ^ !~ !~* !~~ !~~* ## #- #> #>> & && &< &<| &> *< *<= *<> *= *> *>= -> ->> -|- <-> << <<= <<| <@ <^ >> >>= >^ ?
    ?# ?& ?-| ?|| @> @? @@@ ^@ | |&> |>> || ~* ~<=~ ~<~ ~= ~>=~ ~>~ ~~ ~~*
""")
_FIXED = {
    **{word: word.upper() for word in _RESERVED},
    **{word.upper(): word.upper() for word in _RESERVED},
    **{word: word for word in table("( ) [ ] , ; . : :: * =>")},
    **dict.fromkeys(table("= < > <= >= <> !="), "="),
    **dict.fromkeys(table("+ - ~ !! # ?- ?| @ @-@ @@ |/ ||/"), "+"),
    **dict.fromkeys(_INFIX, "/"),
    ":=": "=>",
}

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_COMMENT = "(?!)"
for _ in range(MAX_COMMENT_DEPTH):
    _COMMENT = rf"/\*(?:[^*/]++|\*(?!/)|/(?!\*)|{_COMMENT})*+\*/"
# Two strings with a line break between them are one, and the second keeps the first's kind of escapes.
_CONTINUED = r"'[ \t\f]*+(?:--[^\n\r]*+)?[\n\r](?:[ \t\n\r\f]++|--[^\n\r]*+[\n\r])*+'"
_DIGITS = "[0-9]++(?:_[0-9]++)*+"
_LEXEME = re.compile(
    rf"""(?:[ \t\n\r\f]++|--[^\n\r]*+|{_COMMENT})*+(?:(
        (?![bBeEnNxX]'|[uU]&['"])[{_LETTER}][{_LETTER}0-9$]*+
      | [(),;\[\]] | :[:=]? | \.(?![0-9])
      | (?:[+*<>=~!@\#%^&|`?]|-(?!-)|/(?!\*))++
      | (?>0[xX](?:_?[0-9a-fA-F])++|0[oO](?:_?[0-7])++|0[bB](?:_?[01])++|\$[0-9]++
          |(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?{_DIGITS})?)(?![{_LETTER}$])
      | (?:[bBnNxX]|[uU]&)?'(?:[^']++|''|{_CONTINUED})*+'
      | [eE]'(?:[^'\\]++|\\.|''|{_CONTINUED})*+'
      | (?:[uU]&)?"(?:[^"]++|"")++"
      | (?P<tag>\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$).*?(?P=tag)
    )|(.+)|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_UNSENDABLE = re.compile(r"[\0\ud800-\udfff]")
_UNICODE_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{4})|\+((?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|\\)")


def words_of(text: str, operators: list[str]) -> list[str]:
    """The words of `text`. Operators that are not PostgreSQL's own are added to `operators`."""
    if len(text) > MAX_LENGTH:
        raise NotAllowed(f"the query is longer than {MAX_LENGTH:,} characters")
    if odd := _UNSENDABLE.search(text):
        raise NotAllowed(f"the character U+{ord(odd[0]):04X} cannot be part of a query")
    lexemes = _LEXEME.findall(text)
    if len(lexemes) > MAX_WORDS:
        raise NotAllowed(f"the query has more than {MAX_WORDS:,} words, values and signs")
    words = []
    for lexeme, _, rest in lexemes:
        if word := _FIXED.get(lexeme):
            words.append(word)
        elif lexeme.isidentifier() and lexeme.isascii():
            lexeme = lexeme.lower()
            words.append(_FIXED.get(lexeme) or "_" + lexeme[:NAME_BYTES])
        elif lexeme:
            words += _other(lexeme, operators)
        elif rest:
            raise NotAllowed(_unreadable(rest))
    return words


def _other(lexeme: str, operators: list[str]) -> list[str]:
    first, last = lexeme[0], lexeme[-1]
    if last == "'" or first == last == "$":
        return ["''"]
    if first in "0123456789.$":
        return ["0"]
    if last == '"':
        name = lexeme[lexeme.index('"') + 1 : -1].replace('""', '"')
        if first != '"':
            name = _UNICODE_ESCAPE.sub(lambda code: chr(int(code[1] or code[2] or "5c", 16)), name)
            if _UNSENDABLE.search(name):
                raise NotAllowed(f"write the name {lexeme[:80]} without escapes")
        return [name_word(_truncated(name.encode()))]
    if first in "+-*/<>=~!@#%^&|`?":
        return _operator(lexeme, operators)
    if not lexeme.isprintable():
        odd = next(char for char in lexeme if not char.isprintable())
        raise NotAllowed(f"PostgreSQL would read the invisible character U+{ord(odd):04X} as part of a name; remove it")
    return [name_word(_truncated(lexeme.encode().lower()))]  # PostgreSQL folds ASCII letters only.


def _operator(lexeme: str, operators: list[str]) -> list[str]:
    if "`" in lexeme:
        raise NotAllowed('PostgreSQL does not quote names with backticks; write "name"')
    # Signs after an operator of the SQL standard are not part of it, as in `a<-1`.
    symbol = lexeme if lexeme.strip("+-*/<>=") else lexeme.rstrip("+-") or "+"
    if symbol not in _FIXED:
        operators.append(symbol)
    return [_FIXED.get(symbol, "+"), *(["+"] if symbol != lexeme else [])]


def _unreadable(rest: str) -> str:
    if rest.startswith("/*"):
        return f"a comment is not closed, or comments are nested more than {MAX_COMMENT_DEPTH} deep"
    if re.match(r"""([bBeEnNxX]|[uU]&)?('|"(?!"))|\$\w*\$""", rest):
        return f"the quotation that starts at {rest[:30]} is not closed"
    return f"the query cannot be read as PostgreSQL at: {rest[:30]}"


def _truncated(name: bytes) -> str:
    return name[:NAME_BYTES].decode(errors="ignore")


def name_word(*parts: str) -> str:
    """One word for a name, which may be qualified."""
    return "q" + "\0".join(parts).encode().hex()


def parts_of(word: str) -> tuple[str, ...]:
    """The name that a word stands for."""
    return tuple(bytes.fromhex(word[1:]).decode().split("\0")) if word[0] == "q" else (word[1:],)
