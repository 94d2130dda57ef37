"""The default branch: what a plan is based on, and what releases are expected to be made from."""

import os

from registry_compiler.compiler.git.repository import NO_PROMPT, Repository

_USUAL_NAMES = ("main", "master", "trunk", "develop")


def default_branch(repository: Repository) -> str | None:
    """Its name, as CI or the remote's HEAD gives it, or else the first usual name that the clone has.

    The remote's branches come before any local one, which may be one person's own.
    """
    if in_ci := os.environ.get("CI_DEFAULT_BRANCH"):
        return in_ci
    places = _places(repository)
    for remote in places[:-1]:
        head = repository.attempt("symbolic-ref", "--quiet", f"{remote}HEAD")[1].decode(errors="replace").strip()
        # Once the branch is renamed and pruned, the remote's HEAD points to nothing.
        if head and repository.resolve(head):
            return head.removeprefix(remote)
    return next((name for place in places for name in _USUAL_NAMES if repository.resolve(place + name)), None)


def tips(repository: Repository, branch: str) -> list[str]:
    """Where a branch stands on the default remote, and then in this clone."""
    return [commit for place in _places(repository) if (commit := repository.resolve(place + branch))]


def _places(repository: Repository) -> list[str]:
    """Where branches are kept: for the default remote if there is one, and then for this clone."""
    return [*([f"refs/remotes/{repository.remote}/"] if repository.remote else []), "refs/heads/"]


def shared_default(repository: Repository, remote: str | None, *, ask: bool, whole: bool = False) -> str | None:
    """The default branch's commit on a remote, as last known. `ask` fetches it first, and `whole` its history."""
    branch = default_branch(repository)
    if branch is None or remote is None:
        return None
    tracking = f"refs/remotes/{remote}/{branch}"
    if ask:
        options = [
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            *["--unshallow"] * (whole and repository.is_shallow),
        ]
        repository.attempt("fetch", *options, remote, f"+refs/heads/{branch}:{tracking}", env=NO_PROMPT)
    return repository.resolve(tracking)


def is_on(repository: Repository, branch: str) -> bool:
    """Whether HEAD is part of `branch`, here or on the remote. True when the clone cannot tell."""
    known = tips(repository, branch)
    return not known or any(repository.descends(tip, "HEAD") for tip in known)
