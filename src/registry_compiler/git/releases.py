"""The branch `registry-releases`. It is written with plumbing, so the working tree and the index are never touched."""

import re
from collections.abc import Mapping
from datetime import datetime

from registry_compiler.diagnostics import Refused, RegistryError
from registry_compiler.git.repository import Repository

BRANCH = "registry-releases"
SUFFIX = ".manifest.json"

_LOCAL = f"refs/heads/{BRANCH}"
_NO_PROMPT = {"GIT_TERMINAL_PROMPT": "0"}


def _tracking(repository: Repository) -> str:
    return f"refs/remotes/{repository.remote}/{BRANCH}"


def tip(repository: Repository) -> str | None:
    """The last release that this clone knows: the remote's, unless the local branch is ahead of it."""
    local = repository.resolve(_LOCAL)
    remote = repository.resolve(_tracking(repository)) if repository.remote else None
    return remote if remote and not (local and repository.descends(local, remote)) else local


def fetch(repository: Repository) -> None:
    """Learn the remote's last release. A remote that cannot be asked is an error, never "no release"."""
    if repository.remote is None:
        return
    refspec = f"+{_LOCAL}:{_tracking(repository)}"
    status, _, error = repository.attempt("fetch", "--quiet", "--no-tags", repository.remote, refspec, env=_NO_PROMPT)
    if status and repository.attempt("ls-remote", "--exit-code", repository.remote, _LOCAL, env=_NO_PROMPT)[0] != 2:
        raise RegistryError(
            f"could not ask {repository.remote} for the branch {BRANCH}: {error}",
            f"with access to it, run `git fetch {repository.remote} {refspec}`",
        )


def manifests(repository: Repository, commit: str) -> dict[str, str]:
    """Environment → the blob of its manifest."""
    return {path.removesuffix(SUFFIX): id for path, id in repository.tree(commit, "").items() if path.endswith(SUFFIX)}


def highest_sequence(repository: Repository, commit: str) -> int:
    """The highest release that the branch has ever recorded. Only a force-push can lower it."""
    subjects = repository.text("log", "--format=%s", commit, "--")
    return max(map(int, re.findall(r"^Release ([0-9]{1,9}) of [0-9a-f]+$", subjects, re.MULTILINE)), default=0)


def commit(
    repository: Repository, parent: str | None, envelopes: Mapping[str, bytes], sequence: int, now: datetime
) -> str:
    """A commit that lays `envelopes` over its parent's files. No ref points to it yet."""
    listing = repository.text("ls-tree", "-z", parent).split("\0") if parent else []
    lines = {line.partition("\t")[2]: line for line in listing if line}
    for environment, envelope in envelopes.items():
        blob = repository.text("hash-object", "-w", "--no-filters", "--stdin", stdin=envelope)
        lines[environment + SUFFIX] = f"100644 blob {blob}\t{environment}{SUFFIX}"
    tree = repository.text("mktree", "-z", stdin="".join(f"{line}\0" for line in lines.values()).encode())
    facts = {
        "NAME": "registry-compiler",
        "EMAIL": "registry-compiler@localhost",
        "DATE": f"@{now.timestamp():.0f} +0000",
    }
    identity = {f"GIT_{role}_{name}": value for role in ("AUTHOR", "COMMITTER") for name, value in facts.items()}
    parents = ("-p", parent) if parent else ()
    message = f"Release {sequence} of {repository.head}"
    return repository.text("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=identity)


def record(repository: Repository, release: str, *, push: bool) -> None:
    """The push comes first and is never forced, so a publisher that loses a race has changed nothing."""
    lost = Refused("another publisher released first, so this one released nothing", "run publish again")
    pushes = push and repository.remote is not None
    if pushes and repository.remote:
        status, output, error = repository.attempt(
            "push",
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            repository.remote,
            f"{release}:{_LOCAL}",
            env=_NO_PROMPT,
        )
        if status:
            fetch(repository)
            theirs = repository.resolve(_tracking(repository))
            if theirs and not repository.descends(release, theirs) and not repository.descends(theirs, release):
                raise lost
            if not (theirs and repository.descends(theirs, release)):
                reason = " ".join(
                    [*re.findall(r"^!\t\S+\t(.*)$", output.decode(errors="replace"), re.MULTILINE), error]
                )
                raise RegistryError(f"could not push {BRANCH}: {reason}", f"let this job write to the branch {BRANCH}")
        repository.attempt("update-ref", _tracking(repository), release)
    local = repository.resolve(_LOCAL)
    moved = (local is None or repository.descends(release, local)) and not repository.attempt(
        "update-ref", _LOCAL, release, local or ""
    )[0]
    if not moved and not pushes:
        raise lost
