"""One name for one thing."""

import ast
from collections import Counter

from support import ROOT

MODULES = {path: ast.parse(path.read_bytes()) for path in (ROOT / "src").rglob("*.py") if "starter" not in path.parts}


def test_no_class_name_is_defined_twice():
    names = Counter(node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert names["Permission"] == 1
    assert [name for name, times in names.items() if times > 1] == []


def test_every_module_says_what_it_is_for():
    assert [path for path, tree in MODULES.items() if not ast.get_docstring(tree)] == []
