"""The dialect of patterns that every runtime must read alike. docs/manifest.md defines it."""

import re

MAX_REPEATS = 10_000

_CATEGORIES = "L[lmotu]?|M[cen]?|N[dlo]?|P[cdefios]?|S[ckmo]?|Z[lps]?|C[cfo]"
_SCRIPTS = "Arabic|Cyrillic|Devanagari|Greek|Han|Hangul|Hebrew|Hiragana|Katakana|Latin|Thai"
_PROPERTY = rf"[pP](?:[LMNPSZ]|\{{(?:{_CATEGORIES}|(?:Script=|sc=)?(?:{_SCRIPTS}))\}})"
_CODE = r"x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|[ux]\{[0-9A-Fa-f]+\}|c[A-Za-z]|0(?![0-9])"
_ESCAPE = rf"\\(?:[dDwWsStnrfv]|[ -/:-@\[-`{{-~]|{_CODE}|{_PROPERTY})"
_RANGE_FROM_A_SET = r"\\[dDwWsS]-[^\]]"
_TOKEN = re.compile(
    r"(?P<mark>[|^$]|\\[Az]|\(\?-?[im]+\))"
    r"|(?P<open>\((?:\?(?:-?[im]+)?:|\?P?<[A-Za-z_]\w*>|(?!\?)))"
    r"|(?P<close>\))"
    r"|(?P<repeat>[*+?]|\{(?P<least>\d+)(?:,(?P<most>\d*))?\})\??"
    rf"|\[\^?+(?:[^\\\]]|\\b|(?!{_RANGE_FROM_A_SET}){_ESCAPE})+\]|{_ESCAPE}|[^\\\[({{]",
    re.ASCII,
)


def why_not_portable(pattern: str) -> str | None:
    """What a pattern that compiles has outside the portable dialect, as the end of "this pattern has …"."""
    # For each open group, the highest product of nested counts within it so far.
    groups = [1]
    # The same for the last item, or None where nothing can be repeated.
    last: int | None = None
    position = 0
    while position < len(pattern):
        token = _TOKEN.match(pattern, position)
        if token is None or (token["repeat"] and last is None):
            return f"syntax outside the portable dialect at {pattern[position : position + 12]}"
        if token["open"]:
            groups.append(1)
        if token["repeat"] and last is not None:
            groups[-1] = max(groups[-1], last * int(token["most"] or token["least"] or 1))
        last = groups.pop() if token["close"] else 1
        groups[-1] = max(groups[-1], last)
        if groups[-1] > MAX_REPEATS:
            return f"counts that multiply to more than {MAX_REPEATS:,}"
        if token["mark"] or token["open"] or token["repeat"]:
            last = None
        position = token.end()
    return None
