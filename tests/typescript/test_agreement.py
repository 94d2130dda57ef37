"""The two runtimes answer alike. `scripts/compare_runtimes.py` runs the same comparisons in full."""

import json
import subprocess
import sys
import unicodedata
from random import Random

from registry_compiler.runtime import Code
from support import corpus
from support.vectors.comparison import PACKAGE, compare, listed_tools, summary
from support.vectors.random_scenarios import patterns_scenario, registry_scenario, schemas_scenario


def agreed_codes(scenarios):
    codes, differences = compare(scenarios)
    assert [summary(difference) for difference in differences[:3]] == []
    return codes


def test_random_calls_over_random_registries():
    random = Random(0)
    assert agreed_codes(registry_scenario(random, 400) for _ in range(12)).keys() >= set(Code) - {"MANIFEST_EXPIRED"}


def test_a_pattern_of_which_check_does_not_warn_matches_the_same_texts():
    assert agreed_codes([patterns_scenario(Random(0), 300)]).keys() == {"ALLOWED", "INVALID_ARGUMENTS"}


def test_the_schemas_of_real_servers():
    scenario = schemas_scenario(Random(0), "MCP servers", listed_tools(corpus("")), 5)
    assert agreed_codes([scenario]).keys() == {"ALLOWED", "INVALID_ARGUMENTS"}


def test_the_same_characters_differ_only_in_case():
    known = [each for each in map(chr, range(sys.maxunicode)) if unicodedata.category(each) in ("Lu", "Ll", "Lt")]
    texts = sorted({*known, *(each.casefold() for each in known), "\u0345", "\u24b6", "\u24d0"})
    script = "JSON.stringify(JSON.parse(fs.readFileSync(0, 'utf8')).map(require('./dist/text.js').folded))"
    printed = subprocess.check_output(["node", "--print", script], input=json.dumps(texts).encode(), cwd=PACKAGE)
    pairs = set(zip(json.loads(printed), map(str.casefold, texts), strict=True))
    assert len(pairs) == len({theirs for theirs, _ in pairs}) == len({ours for _, ours in pairs})
