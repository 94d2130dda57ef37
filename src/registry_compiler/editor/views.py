"""The editor's pages for one environment of one state of the tree."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from starlette.responses import HTMLResponse, RedirectResponse, Response

from registry_compiler.diagnostics import RegistryError, closest, has_errors
from registry_compiler.editor.answers import Answers
from registry_compiler.editor.change import BadOrg, Existing, FileEdit, Stale, created, digest
from registry_compiler.editor.choices import Choices
from registry_compiler.editor.review import Verdict, plan_of, verdict_on
from registry_compiler.editor.tree import Folder, Tree
from registry_compiler.exports.catalog.pages import Pages

PACKAGE = "registry_compiler.editor"
# The form's own bookkeeping, as opposed to the binding's fields.
_STEERING = ("step", "reviewed", "remove")


@dataclass(frozen=True)
class Toolbar:
    """What every page of the editor knows, as `editor`. `here` is the page's address within its environment."""

    tree: Tree
    here: str


class Views:
    def __init__(self, folder: Folder, tree: Tree, environment: str, path: str, query: Answers) -> None:
        self.folder, self.tree, self.environment, self.path, self.query = folder, tree, environment, path, query
        here = f"{path}?{urlencode(query, doseq=True)}" if path in ("new", "edit") else path
        self.pages = Pages(tree.contents(environment), Toolbar(tree, here), PACKAGE)

    def respond(self, posted: Answers | None) -> Response:
        try:
            if self.path in ("new", "edit"):
                existing = self.existing(posted) if self.path == "edit" else None
                return self.opened(existing) if posted is None else self.submitted(existing, posted)
        except RegistryError as error:
            return self.page("refusal.html", 409, error=error)
        if self.path in ("bindings.html", "problems.html"):
            return self.page(self.path, saved=self.query.text("saved"))
        if self.path in self.pages.paths:
            return HTMLResponse(self.pages.page(self.path))
        return self.page("refusal.html", 404, error=None)

    def page(self, template: str, status: int = 200, **context: Any) -> Response:
        return HTMLResponse(self.pages.render(template, self.path, **context), status)

    def existing(self, posted: Answers | None) -> Existing:
        path, entry = self.query.text("file"), self.query.text("entry")
        if posted is not None and posted.text("seen") != digest(self.tree.workspace.files.get(path)):
            raise Stale(path)
        for written in self.tree.bindings:
            if (written.path, str(written.index)) == (path, entry):
                return Existing(written)
        raise RegistryError("that binding is not in the registry's files now", "pick it from the list again")

    def opened(self, existing: Existing | None) -> Response:
        if existing is None:
            given = {name: [self.query.text(name)] for name in ("org", "toolSlug")}
            return self.form(None, Answers(given, kind=["bespoke"], accessClass=["read"]))
        flawed = any(self.tree.subject_of(each) is existing.written for each in self.tree.compiled.diagnostics)
        unchanged = FileEdit(existing.written.path, existing.document.data, existing.document.data)
        verdict = verdict_on(unchanged, existing.written, self.folder, self.tree) if flawed else None
        return self.form(existing, existing.answers, verdict)

    def choices(self, existing: Existing | None, answers: Answers) -> Choices:
        org = existing.written.org if existing else answers.text("org")
        return Choices(self.tree, self.environment, org, answers.text("toolSlug"))

    def form(
        self, existing: Existing | None, answers: Answers, verdict: Verdict | None = None, bad_org: BadOrg | None = None
    ) -> Response:
        choices, verdict = self.choices(existing, answers), verdict or Verdict()
        choices.admit(answers)
        shown = choices.controls(answers)
        return self.page(
            "form.html",
            existing=existing,
            seen=digest(existing.document.data) if existing else "",
            answers=answers,
            choices=choices,
            shown=shown,
            beside={name: verdict.own[name] for name in shown if name in verdict.own},
            above=[each for name, found in verdict.own.items() if name not in shown for each in found],
            faulty={name for name, found in verdict.own.items() if has_errors(found)} | ({"org"} if bad_org else set()),
            verdict=verdict,
            bad_org=bad_org,
        )

    def submitted(self, existing: Existing | None, posted: Answers) -> Response:
        step, removing = posted.text("step"), bool(existing and posted.text("remove"))
        answers = Answers({name: values for name, values in posted.items() if name not in _STEERING})
        if step == "choices":
            return self.form(existing, self.choices(existing, answers).fitted(answers))
        if step == "back":
            return self.form(existing, answers)
        try:
            if existing:
                change = existing.removed() if removing else existing.edited(answers)
            else:
                change = created(self.tree, answers)
        except BadOrg as error:
            return self.form(existing, answers, bad_org=error)
        if step == "save" and posted.text("reviewed") != change.digest:
            raise Stale(change.path if existing else change.path.rpartition("/")[0])
        written = existing.written if existing else None
        verdict = Verdict() if removing else verdict_on(change, written, self.folder, self.tree)
        if verdict.is_refused:
            return self.form(existing, answers, verdict)
        org = written.org if written else answers.text("org")
        if step == "save":
            change.write(self.folder.root)
            return RedirectResponse("bindings.html?" + urlencode({"q": org, "saved": change.path}), 303)
        return self.review(change, org, answers, verdict, removing)

    def review(self, change: FileEdit, org: str, answers: Answers, verdict: Verdict, removing: bool) -> Response:
        plan: str | RegistryError
        try:
            plan = plan_of(change, self.folder, self.tree)
        except RegistryError as error:
            plan = error
        orgs = {parsed.org for parsed in self.tree.workspace.snapshot.files}
        return self.page(
            "review.html",
            change=change,
            answers=answers,
            verdict=verdict,
            removing=removing,
            plan=plan,
            org=org,
            is_new_org=org not in orgs,
            alike=closest(org, orgs, cutoff=0.75),
        )
