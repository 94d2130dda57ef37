"""The git that the compiler needs, and how it reads a clone that lacks its blobs."""

import os
import subprocess

from support import PROGRAM, need, tool
from support.released import FILE, Team


def test_a_git_that_is_too_old_is_named(repo, tmp_path):
    repo.commit({FILE: tool()})
    old = tmp_path / "bin" / "git"
    old.parent.mkdir()
    old.write_text(f'#!/bin/sh\n[ "$1" = version ] && echo "git version 2.30.2" || exec {need("git")} "$@"\n')
    old.chmod(0o755)
    environment = os.environ | {"PATH": f"{old.parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run([PROGRAM, "build"], cwd=repo.path, env=environment, capture_output=True, text=True)
    assert (result.returncode, "git 2.30.2 is too old" in result.stderr, "2.31" in result.stderr) == (2, True, True)


def test_a_blobless_clone_fetches_history_and_the_journal_in_batches(tmp_path):
    team = Team(tmp_path)
    team.main.git("--git-dir", team.remote, "config", "uploadpack.allowFilter", "true")
    for timeout in range(1, 9):
        team.push({FILE: tool(timeout_ms=timeout)})

    def fetches(command):
        clone = team.clone("--filter=blob:none")
        before = set(clone.path.glob(".git/objects/pack/*.pack"))
        answer = command(clone)
        return len(set(clone.path.glob(".git/objects/pack/*.pack")) - before), answer

    assert fetches(lambda clone: clone.build()["tools"][0]["version"]) == (1, "1.8.0")
    team.publish("--first")
    for _ in range(5):
        team.publish("--renew")
    assert fetches(lambda clone: clone.run("releases").stdout.count("renewed")) == (3, 5)
    assert team.clone("--filter=tree:0").run("releases").stdout.count("renewed") == 5
