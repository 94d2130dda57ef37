"""`check` warns of what only the Python runtime has to accept."""

import json

import pytest

from registry_compiler.compiler.rules.portable_patterns import why_not_portable
from support import binding, operation, tool
from support.schema_parts import DRAFT_07, TEXT, like, record
from support.vectors.schemas import PATTERNS


def warnings(repo, files):
    found = json.loads(repo.write(files).run("check", "--format", "json").stdout)["diagnostics"]
    assert {each["severity"] for each in found} <= {"warning"}
    return [each for each in found if each["rule"].endswith("not-portable")]


def test_every_pattern_of_the_vectors_is_portable_but_for_a_word_boundary():
    assert [pattern for pattern, *_ in PATTERNS if why_not_portable(pattern)] == [r"\bcat\b"]


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [
        ("^(?s).*$", "at (?s).*$"),
        (r"a\p{Emoji}", r"at \p{Emoji}"),
        ("a*+", "at +"),
        ("^*", "at *"),
        ("[]a]", "at []a]"),
        ("[^]a]", "at [^]a]"),
        (r"[\w-][\w--]", r"at [\w--]"),
        ("a{ 1, 2 }", "at { 1, 2 }"),
        ("^a{1,10001}$", "more than 10,000"),
        ("^((a{101})+b){100,}$", "more than 10,000"),
    ],
)
def test_a_pattern_outside_the_dialect(repo, pattern, problem):
    (warning,) = warnings(repo, {"tools/a.yaml": tool(operations=[operation(properties={"q": like(pattern)})])})
    assert (warning["rule"], problem in warning["message"]) == ("not-portable", True)


@pytest.mark.parametrize(
    ("schema", "line"),
    [
        (record() | {"patternProperties": {"(?x) a": TEXT}}, "(?x) a:"),
        (record() | {"if": record(q=like("(?=a)"))}, "pattern:"),
        (record(q=DRAFT_07 | TEXT), "$schema:"),
        (DRAFT_07 | record(q=TEXT | {"contentEncoding": "base32"}), "contentEncoding:"),
        (record(q={"const": 2**53}), "const:"),
        (record(q={"enum": [1, [-1e30]]}), "enum:"),
    ],
)
def test_other_parts_of_a_schema(repo, schema, line):
    (warning,) = warnings(repo, {"tools/a.yaml": tool(operations=[operation(output_schema=schema)])})
    assert line in (repo.registry / "tools/a.yaml").read_text().splitlines()[warning["line"] - 1]


def test_a_pattern_that_is_an_error_draws_no_warning_too(repo):
    repo.write({"tools/a.yaml": tool(operations=[operation(properties={"q": like("(?=a)")})])})
    assert repo.run("check").output.endswith("1 error, 0 warnings\n")


def test_a_parameter(repo):
    parameters = {"shop": {"pattern": r"\p{Alphabetic}+", "default": "a"}}
    files = {"tools/a.yaml": tool(endpoint="https://api.example.com/{params.shop}", parameters=parameters)}
    assert [each["rule"] for each in warnings(repo, files)] == ["not-portable"]


def test_a_condition(repo):
    limited = binding(constraints={"arguments": {"search": {"q": {"pattern": r"\bacme\b"}}}})
    files = {"tools/a.yaml": tool(), "bindings/acme/a.yaml": limited}
    assert [each["rule"] for each in warnings(repo, files)] == ["condition-not-portable"]


def test_what_every_runtime_reads_draws_no_warning(repo):
    properties = {
        "code": like(r"(?i)^\d{3}\-[a-z]{2}$"),
        "price": {"type": "number", "multipleOf": 0.01, "maximum": 2**63 - 1},
        "pattern": TEXT | {"contentEncoding": "base32", "default": "(?s)"},
    }
    assert warnings(repo, {"tools/a.yaml": tool(operations=[operation(properties=properties)])}) == []
