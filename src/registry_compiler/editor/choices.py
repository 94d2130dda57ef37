"""What the form offers. A value that the binding holds is always offered, so that opening the form loses nothing."""

from dataclasses import dataclass

from registry_compiler.editor.answers import ONLY, PARAMETER, Answers
from registry_compiler.editor.tree import Tree
from registry_compiler.exports.catalog.wording import day, excerpt
from registry_compiler.ledger.history import MajorVersion, ToolHistory
from registry_compiler.ledger.ledgers import Ledgers
from registry_compiler.ledger.served import served
from registry_compiler.model.guardrails import Risk
from registry_compiler.model.wiring import Parameter


@dataclass(frozen=True)
class Choice:
    label: str
    note: str = ""
    risk: Risk | None = None


_KINDS = {
    "bespoke": Choice("bespoke", "The runtime calls the tool itself."),
    "nango": Choice("nango", "The call goes through Nango."),
}
_ACCESS_CLASSES = {
    "read": Choice("read", "Only operations that read."),
    "write": Choice("write", "Any operation. An expert approves each call."),
}


class Choices:
    """`options` maps a control's name to its values. A binding spans environments, so those of each one count."""

    def __init__(self, tree: Tree, environment: str, org: str, slug: str) -> None:
        credentials = tree.workspace.snapshot.credentials
        ledgers = {name: tree.compiled.ledgers[name] for name in (environment, *tree.environments)}
        self.orgs = sorted({each.org for each in tree.bindings} | credentials.keys())
        self.parameters: dict[str, Parameter | None] = {}
        self.options: dict[str, dict[str, Choice]] = {
            "toolSlug": _tools(ledgers),
            "kind": dict(_KINDS),
            "accessClass": dict(_ACCESS_CLASSES),
            "credentialRef": {
                held.id: Choice(held.integrationType + ", in Nango" * bool(held.nango), held.id)
                for held in credentials.get(org, ())
            },
            "environment": {name: Choice(name) for name in tree.environments},
            "allowedOps": {},
            "allowedProfiles": {},
            "major": {},
        }
        for name, ledger in ledgers.items():
            for row in reversed(ledger[slug].majors) if slug in ledger else ():
                if not row.retired:
                    self._offer(row, ledger[slug], "" if name == environment else f" in {name}")

    def _offer(self, row: MajorVersion, entry: ToolHistory, where: str) -> None:
        """What this major has that none before it offered."""
        tool = served(row, entry)
        until = f" until {day(row.sunset_at)}" if row.sunset_at and row.state == "deprecated" else ""
        self.options["major"].setdefault(
            str(row.major), Choice(f"{row.major}: {row.number}{where}, {row.state}{until}")
        )
        only = f"From version {row.number}{where}. " if where or row is not entry.majors[-1] else ""
        for op in tool.operations:
            note = only + "Switched off. " * (op.name in tool.disabled_operations) + excerpt(op.description)
            self.options["allowedOps"].setdefault(op.name, Choice(op.name, note, tool.risk_of(op)))
        for profile in tool.config.allowed_connection_profiles or ():
            self.options["allowedProfiles"].setdefault(profile.profile, Choice(profile.profile, only))
        for name, parameter in tool.parameters.items():
            self.parameters.setdefault(name, parameter)

    def admit(self, answers: Answers) -> None:
        """Offer the answers that are none of the choices too. The compiler will say what is wrong with them."""
        for name, options in self.options.items():
            options |= {value: Choice(value) for value in answers.get(name, ()) if value and value not in options}
        self.parameters |= {name: None for name in answers.parameters() if name not in self.parameters}

    def fitted(self, answers: Answers) -> Answers:
        """Without what belonged to the tool or organisation chosen before. A list of operations stays a limit."""
        fitted = Answers({name: values for name, values in answers.items() if not name.startswith(PARAMETER)})
        fitted |= {PARAMETER + name: [answers.text(PARAMETER + name)] for name in self.parameters}
        for name in ("allowedOps", "allowedProfiles", "major", "credentialRef"):
            fitted[name] = [value for value in answers.get(name, ()) if value in self.options[name]]
        fitted.pop("allowedProfiles" + ONLY, None)
        return fitted

    def controls(self, answers: Answers) -> list[str]:
        """The names of the controls that are shown, and so can have an error beside them, from top to bottom."""
        has_profiles = len(self.options["allowedProfiles"]) > 1 or answers.chosen("allowedProfiles") is not None
        return [
            *("toolSlug", "accessClass", "kind", "credentialRef"),
            *(PARAMETER + name for name in self.parameters),
            "allowedOps",
            *["allowedProfiles"] * has_profiles,
            *("rateLimitPerHour", "major", "environment"),
        ]


def _tools(ledgers: Ledgers) -> dict[str, Choice]:
    tools = {}
    for ledger in ledgers.values():
        for slug, entry in ledger.items():
            if slug not in tools and entry.majors and not (row := entry.majors[-1]).retired:
                state = "" if row.state == "active" else f", {row.state}"
                tools[slug] = Choice(f"{row.tool.visible_name} ({row.tool.technical_name}{state})")
    return dict(sorted(tools.items(), key=lambda option: option[1].label.casefold()))
