"""What the compiler says about a change, before anything is written."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from registry_compiler.compiler.check import check
from registry_compiler.compiler.plan import plan
from registry_compiler.diagnostics import Diagnostic, RegistryError, has_errors
from registry_compiler.editor.answers import control_at
from registry_compiler.editor.change import FileEdit
from registry_compiler.editor.tree import Folder, Tree, Written
from registry_compiler.report.plan import as_text

# A clash between two files is reported on the later one. Under this name a new binding is always the later.
_LAST_NAME = "\U0010ffff.yaml"


@dataclass(frozen=True)
class Verdict:
    """`own` are about the binding, by control. `elsewhere` are those that it brings about in other bindings."""

    own: dict[str, list[Diagnostic]] = field(default_factory=lambda: defaultdict(list))
    elsewhere: list[Diagnostic] = field(default_factory=list)

    @property
    def all(self) -> list[Diagnostic]:
        return [*(each for found in self.own.values() for each in found), *self.elsewhere]

    @property
    def is_refused(self) -> bool:
        return has_errors(self.all)


def verdict_on(change: FileEdit, written: Written | None, folder: Folder, tree: Tree) -> Verdict:
    """Errors that the registry already has in other places do not count, or one would block every edit."""
    path = change.path if written else f"{change.path.rpartition('/')[0]}/{_LAST_NAME}"
    at = written.definition.origin.at if written else ()
    workspace = folder.open({path: change.after})
    known = {(each.file, each.at, each.rule, each.message) for each in tree.compiled.diagnostics}
    verdict, file = Verdict(), workspace.path_shown(path)
    for each in check(workspace, tree.now):
        if each.file == file and each.at[: len(at)] == at:
            verdict.own[control_at(each.at[len(at) :])].append(each)
        elif (each.file, each.at, each.rule, each.message) not in known:
            verdict.elsewhere.append(each)
    return verdict


def plan_of(change: FileEdit, folder: Folder, tree: Tree) -> str:
    """The plan of the pull request that would hold this change. Raises RegistryError when there can be none."""
    workspace = folder.open({change.path: change.after})
    try:
        result = plan(workspace, tree.now)
    except RegistryError:
        result = plan(workspace, tree.now, "HEAD")
    if result.is_refused:
        raise RegistryError("the registry has errors in other places", "mend those listed under Problems to see one")
    # Warnings and sunsets have pages of their own, and here they would bury the change.
    return as_text(replace(result, diagnostics=[], sunsets=[]))
