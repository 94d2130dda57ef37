"""What `init` writes: a small registry, editor schemas and the workflows."""

import json
import os
import re
from importlib.metadata import distribution
from pathlib import Path

from registry_compiler.diagnostics import RegistryError
from registry_compiler.git import repository as git
from registry_compiler.source.editor_schemas import source_schemas
from registry_compiler.source.layout import read_folder

UNKNOWN_SOURCE = "${{ vars.REGISTRY_COMPILER_URL }}"

_HERE = Path(__file__).parent
_IGNORED = ("dist/", "*.pem")


def installed_from() -> str | None:
    """The git URL and commit that this copy was installed from, if a CI job could use them."""
    origin = json.loads(distribution("registry-compiler").read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or origin["url"].startswith("file:"):
        return None
    return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"


def workflows(source: str, registry: str = "registry", branch: str = "main") -> dict[str, bytes]:
    source = re.sub(r"(https?://)[^/]*@", r"\1", source)  # a workflow is no place for a token
    values = {"@SOURCE@": source, "@REGISTRY@": registry, "@BRANCH@": branch}
    for value in (registry, branch, re.sub(r"\$\{\{ [\w.]+ \}\}", "", source)):
        if not re.fullmatch(r"[\w ./:@+=#~%-]*", value):
            raise RegistryError(f"{value!r} cannot be written into a workflow", "use letters, digits and - _ . /")
    return {
        path.name: re.sub(r"@[A-Z]+@", lambda name: values[name[0]], path.read_text(encoding="utf-8")).encode()
        for path in sorted((_HERE / "workflows").iterdir())
    }


def starter_files(registry: Path, source: str) -> dict[Path, bytes]:
    """Every file of a new project. A registry that has files already gets no examples."""
    existing = next(folder for folder in (registry, *registry.absolute().parents) if folder.is_dir())
    repository = git.find(existing)
    top = Path(os.path.relpath(repository.root if repository else registry.absolute().parent))
    files = {}
    if not (registry.is_dir() and read_folder(registry)):
        examples = sorted((_HERE / "registry").rglob("*.yaml"))
        files = {registry / path.relative_to(_HERE / "registry"): path.read_bytes() for path in examples}
    files |= {
        Path(os.path.relpath(registry / ".." / "schemas" / name)): data for name, data in source_schemas().items()
    }
    inside = Path(os.path.relpath(registry.resolve(), top.resolve())).as_posix()
    for name, data in workflows(source, inside, _default_branch(repository)).items():
        files[top / ".github" / "workflows" / name] = data
    return files | {top / ".gitignore": _ignoring(top / ".gitignore")}


def _default_branch(repository: git.Repository | None) -> str:
    if repository is None:
        return "main"
    remote = repository.attempt("symbolic-ref", "--short", f"refs/remotes/{repository.remote}/HEAD")[1].decode()
    usual = (name for name in ("main", "master") if repository.resolve(name))
    return remote.strip().partition("/")[2] or next(usual, "") or repository.text("branch", "--show-current") or "main"


def _ignoring(path: Path) -> bytes:
    before = path.read_bytes() if path.exists() else b""
    missing = "".join(f"{line}\n" for line in _IGNORED if line.encode() not in before.splitlines())
    return before + b"\n" * bool(missing and before and not before.endswith(b"\n")) + missing.encode()
