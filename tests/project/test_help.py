"""Finding a command: `--help`, and completion in a shell."""

import re
from pathlib import Path

import pytest

from registry_compiler import cli
from support import run
from support.pages import shell


def test_help_lists_each_command_once_under_its_job_with_a_whole_sentence():
    printed = run("--help").stdout
    modules = [path for path in Path(cli.__file__).parent.glob("*.py") if not path.stem.startswith("export_")]
    defined = [path.stem.rstrip("_") for path in modules if "\ndef command(" in path.read_text()]
    assert sorted(re.findall(r"^  (\w+)  ", printed, re.MULTILINE)) == sorted(defined)
    assert re.search(r"^Review a change:\n  check +Validate", printed, re.MULTILINE)
    assert "..." not in printed.partition("Options:")[2]


@pytest.mark.parametrize(
    ("typed", "offered"), [("pu", "publish"), ("plan --fa", "--fail-on"), ("plan --format m", "markdown")]
)
def test_bash_completes_commands_options_and_choices(tmp_path, typed, offered):
    script = f"""
        eval "$(registry-compiler completion bash)"
        COMP_WORDS=(registry-compiler {typed}) COMP_CWORD={len(typed.split())}
        function=$(complete -p registry-compiler | sed 's/.*-F //; s/ .*//')
        "$function" registry-compiler && echo "${{COMPREPLY[@]}}"
    """
    assert shell(script, tmp_path) == f"{offered}\n"


@pytest.mark.parametrize("name", ["zsh", "fish"])
def test_other_shells_get_a_script_that_asks_the_program(name):
    assert f"_REGISTRY_COMPILER_COMPLETE={name}_complete" in run("completion", name).stdout
