"""What the form offers. A value that the binding holds is always offered, so that opening the form loses nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

from registry_compiler.editor.answers import ONLY, PARAMETER, Answers
from registry_compiler.editor.tree import Tree
from registry_compiler.exports.catalog.wording import day
from registry_compiler.ledger.served import served
from registry_compiler.model.guardrails import Risk
from registry_compiler.model.wiring import Parameter


@dataclass(frozen=True)
class Choice:
    label: str
    note: str = ""
    risk: Risk | None = None


class Choices:
    """`options` maps a control's name to its values. A binding spans environments, so those of each one count."""

    def __init__(self, tree: Tree, environment: str, org: str, slug: str) -> None:
        snapshot = tree.workspace.snapshot
        self.orgs = sorted({each.org for each in tree.bindings} | snapshot.credentials.keys())
        self.parameters: dict[str, Parameter | None] = {}
        self.options: dict[str, dict[str, Choice]] = {
            "kind": {
                "bespoke": Choice("bespoke", "The runtime calls the tool itself."),
                "nango": Choice("nango", "The call goes through Nango."),
            },
            "accessClass": {
                "read": Choice("read", "Only operations that read."),
                "write": Choice("write", "Any operation. An expert approves each call."),
            },
            "credentialRef": {
                id: Choice(f"{vars(held).get('integrationType', '')}{' in Nango' * bool(vars(held).get('nango'))}", id)
                for id, held in snapshot.credentials.get(org, {}).items()
            },
            **{name: {} for name in ("toolSlug", "allowedOps", "allowedProfiles", "major", "environment")},
        }
        ledgers = {name: tree.compiled.ledgers[name] for name in dict.fromkeys([environment, *tree.environments])}
        for ledger in ledgers.values():
            for each, entry in ledger.items():
                if entry.rows and each not in self.options["toolSlug"] and not entry.rows[-1].retired:
                    tool, state = entry.rows[-1].tool, entry.rows[-1].state
                    label = f"{tool.visible_name} ({tool.technical_name}{f', {state}' * (state != 'active')})"
                    self.options["toolSlug"][each] = Choice(label)
        self.options["toolSlug"] = dict(sorted(self.options["toolSlug"].items(), key=lambda o: o[1].label.casefold()))
        self.options["environment"] = {name: Choice(name) for name in tree.environments}
        entries = [(name, ledger[slug]) for name, ledger in ledgers.items() if slug in ledger]
        live = [(name, entry, row) for name, entry in entries for row in reversed(entry.rows) if not row.retired]
        for name, entry, row in sorted(live, key=lambda found: found[2] is not found[1].rows[-1]):
            tool, where = served(row, entry), "" if name == environment else f" in {name}"
            until = f" until {day(row.sunset_at)}" if row.sunset_at and row.state == "deprecated" else ""
            self.options["major"].setdefault(str(row.major), Choice(f"{row.number}{where}, {row.state}{until}"))
            only = f"Only in {row.number}{where}. " if where or row is not entry.rows[-1] else ""
            for op in tool.operations:
                note = only + "Switched off. " * (op.name in tool.disabled_operations) + op.description[:200]
                self.options["allowedOps"].setdefault(op.name, Choice(op.name, note, tool.risk_of(op)))
            for profile in tool.config.allowed_connection_profiles or ():
                self.options["allowedProfiles"].setdefault(profile.profile, Choice(profile.profile, only))
            self.parameters |= {key: value for key, value in tool.parameters.items() if key not in self.parameters}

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
            fitted[name] = _among(answers.get(name, ()), self.options[name])
        fitted.pop("allowedProfiles" + ONLY, None)
        return fitted

    def controls(self) -> set[str]:
        """The names of the controls that are shown, and so can have an error beside them."""
        always = {"org", "toolSlug", "rateLimitPerHour", "credentialRef", "major", "allowedOps"}
        offered = {name for name, options in self.options.items() if options}
        return always | offered | {PARAMETER + name for name in self.parameters}


def _among(values: Iterable[str], options: dict[str, Choice]) -> list[str]:
    return [value for value in values if value in options]
