"""Runs the examples on a page of the manual, in order, and holds their output against what the page shows.

- A block whose first line is `# PATH` is that file, and one with `# add to PATH` is appended to it.
- In a `console` block, each `$ ` line is a command and the lines below are its standard output.
- `…` at the end of a line stands for any lines, and elsewhere for any text within the line.
- A command must succeed, unless the page shows an error or a refusal. Then it must exit 1, and both streams count.
"""

import contextlib
import os
import re
import shlex
import subprocess
from pathlib import Path

from support import PROGRAM, ROOT, run

_FILE = re.compile(r"# (add to )?(\S+\.(?:yaml|py))\n")
_LONE_CALL = re.compile(r"registry-compiler [^&|;<>$*]*")
_FAILURE = re.compile(r"^(error[\[:]|(?!ALLOWED|OK)[A-Z_]+: )", re.MULTILINE)


def blocks(page):
    """The language and text of each code block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def shell(command, folder, *, programs=Path(PROGRAM).parent, fails=False, **variables):
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"} | variables
    # Without cached bytecode, each command would spend most of its time compiling.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    done = subprocess.run(
        ["bash", "-ec", command], cwd=folder, env=environment, input="", capture_output=True, text=True
    )
    assert done.returncode == int(fails), f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr if fails else done.stdout


def fits(shown, printed):
    stretches = ["[^\n]*".join(map(re.escape, stretch.split("…"))) for stretch in shown.split("…\n")]
    return re.fullmatch(".*".join(stretches), printed, re.DOTALL) is not None


def examples(page, folder):
    """Each command with what the page shows for it. Files are written to `folder` as the page reaches them."""
    for language, text in blocks(page):
        if file := _FILE.match(text):
            (folder / file[2]).parent.mkdir(parents=True, exist_ok=True)
            with (folder / file[2]).open("a" if file[1] else "w") as stream:
                stream.write(text)
        for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, shown = re.split(r"(?<!\\)\n", example, maxsplit=1)
            yield command, shown


def in_process(command, folder, *, fails):
    """What `shell` gives for a lone call of the program, without the cost of starting Python."""
    with contextlib.chdir(folder):
        result = run(*shlex.split(command.replace("\\\n", ""))[1:])
    assert result.exit_code == int(fails), f"{command}\n{result.output}"
    return result.stdout + result.stderr if fails else result.stdout


def follow(page, folder, **options):
    """Run a whole page in `folder`. With `options`, which are those of `shell`, every command gets a real shell."""
    commands = 0
    for command, shown in examples(page, folder):
        runner = in_process if _LONE_CALL.fullmatch(command) and not options else shell
        printed = runner(command, folder, fails=bool(_FAILURE.search(shown)), **options)
        assert fits(shown, printed), f"$ {command}\n{printed}"
        commands += 1
    assert commands
