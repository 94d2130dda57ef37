"""Which binding each organisation holds: its own, or else a grant's, with its labels and credential filled in.

What comes out is an ordinary binding. The ledger and the manifest cannot tell whether it was written or granted.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from registry_compiler.diagnostics import KeyPath
from registry_compiler.model.binding import Binding, ConditionalApproval, Conditions
from registry_compiler.model.organisation import Grant
from registry_compiler.source import placeholders
from registry_compiler.source.conditions import conditions_of, without_references
from registry_compiler.source.definition import Placed
from registry_compiler.source.organisations import Organisations
from registry_compiler.source.parse import Parsed
from registry_compiler.source.partly_valid import valid_field


class Lacking(NamedTuple):
    """Something that a binding names and the organisation does not have."""

    kind: str
    """`label` or `credential`."""
    name: str
    at: KeyPath


class Assignment(NamedTuple):
    """One binding or grant, as it applies to one organisation in one environment."""

    org: str
    source: Placed[Binding] | Placed[Grant]
    binding: Binding | None
    """None when it cannot be worked out: a file has problems, something is `lacking`, or there is a `rival`."""
    lacking: Lacking | None = None
    rival: Placed[Grant] | None = None
    """For a grant, an earlier grant of the same access class. For an own binding, the grant that it replaces."""

    @property
    def access_class(self) -> str | None:
        access_class: str | None = valid_field(self.source.value, "accessClass")
        return access_class

    @property
    def is_granted(self) -> bool:
        return self.source.origin.document.path.startswith("grants/")


def assign(
    files: Iterable[Parsed],
    slug: str,
    environment: str,
    organisations: Organisations,
    only: Collection[str] | None = None,
) -> list[Assignment]:
    """Every assignment of one tool, own bindings first. `only` names the organisations that are wanted."""
    files = list(files)
    granted = _granted(files, slug, environment, organisations, only)
    own = []
    for parsed in files:
        if only is None or parsed.org in only:
            for definition in parsed.bindings.get(slug, ()):
                if placed := definition.within(environment):
                    replaced = granted.pop((parsed.org, valid_field(placed.value, "accessClass")), None)
                    result = None if parsed.problems else _resolve(placed, parsed.org, environment, organisations)
                    own.append(_assignment(parsed.org, placed, result, replaced[0] if replaced else None))
    return own + list(_from_grants(granted, environment, organisations))


def _granted(
    files: list[Parsed], slug: str, environment: str, organisations: Organisations, only: Collection[str] | None
) -> dict[tuple[str, str], list[Placed[Grant]]]:
    """Organisation and access class → the grants that select it."""
    granted: dict[tuple[str, str], list[Placed[Grant]]] = {}
    definitions = (each for parsed in files if not parsed.problems for each in parsed.grants.get(slug, ()))
    for placed in filter(None, (definition.within(environment) for definition in definitions)):
        grant, labels = placed.as_model, organisations.labels
        if only is None:
            selected = organisations.selected_by(placed)
        else:
            selected = [org for org in only if org in labels and grant.selects(org, labels[org])]
        for org in selected:
            granted.setdefault((org, grant.accessClass), []).append(placed)
    return granted


def _from_grants(
    granted: dict[tuple[str, str], list[Placed[Grant]]], environment: str, organisations: Organisations
) -> Iterator[Assignment]:
    for (org, _), (first, *others) in granted.items():
        yield _assignment(org, first, _resolve(first, org, environment, organisations), None)
        for other in others:
            yield Assignment(org, other, None, rival=first)


def _assignment(
    org: str, source: Placed[Binding] | Placed[Grant], result: Binding | Lacking | None, rival: Placed[Grant] | None
) -> Assignment:
    if isinstance(result, Lacking):
        return Assignment(org, source, None, result, rival)
    return Assignment(org, source, result, None, rival)


def _resolve(
    source: Placed[Binding] | Placed[Grant], org: str, environment: str, organisations: Organisations
) -> Binding | Lacking | None:
    """The binding for one organisation. None when the file that holds its credentials has problems."""
    written = source.as_model
    may_fill = organisations.fills_parameters and written.parameters
    if type(written) is Binding and not (may_fill or written.credential or written.restricts_operations):
        return written
    template = _TEMPLATES.get(source)
    if template is None or template.fills_parameters != organisations.fills_parameters:
        template = _TEMPLATES[source] = _Template(written, organisations.fills_parameters)
    values = []
    for name, at in template.placeholders.items():
        value = placeholders.value_of(name, org, organisations.labels.get(org, {}))
        if value is None:
            return Lacking("label", name.removeprefix(placeholders.LABEL), at)
        values.append(value)
    if written.credential is None:
        return template.filled(tuple(values), written.credentialRef)
    credentials = organisations.credentials(org)
    for credential in credentials or ():
        if credential.integrationType == written.credential and credential.is_in(environment):
            return template.filled(tuple(values), credential.id)
    return None if credentials is None else Lacking("credential", written.credential, ("credential",))


class _Template:
    """A binding or grant before it is filled. Equal values give the same object, which later steps work out once."""

    def __init__(self, written: Binding, fills_parameters: bool) -> None:
        self.fills_parameters = fills_parameters
        self._plain = Binding.model_construct(**{name: getattr(written, name) for name in Binding.model_fields})
        in_conditions = [
            found
            for at, _, arguments in conditions_of(written)
            for found in placeholders.placeholders_in(arguments, at)
        ]
        in_parameters = (
            list(placeholders.placeholders_in(written.parameters, ("parameters",))) if fills_parameters else []
        )
        self.placeholders = {name: at for at, name in (*in_conditions, *in_parameters) if placeholders.is_known(name)}
        """Each placeholder that it uses → a place where it stands."""
        self._conditions_vary, self._parameters_vary = bool(in_conditions), bool(in_parameters)
        self._plain = self._plain.model_copy(update={"credential": None, **self._conditions(without_references)})
        self._filled: dict[tuple[tuple[str, ...], str | None], Binding] = {}

    def filled(self, values: tuple[str, ...], credential_id: str | None) -> Binding:
        if (values, credential_id) not in self._filled:
            by_name = dict(zip(self.placeholders, values, strict=True))
            update: dict[str, Any] = {"credentialRef": credential_id}
            if self._parameters_vary:
                parameters = self._plain.parameters.items()
                update["parameters"] = {name: placeholders.fill_text(text, by_name) for name, text in parameters}
            if self._conditions_vary:
                update |= self._conditions(lambda schema: placeholders.fill_schema(schema, by_name))
            self._filled[values, credential_id] = self._plain.model_copy(update=update)
        return self._filled[values, credential_id]

    def _conditions(self, rewrite: Any) -> dict[str, Any]:
        """The fields that hold conditions, with `rewrite` applied to each argument's schema."""

        def rewritten(conditions: Conditions) -> Conditions:
            return {
                operation: {name: rewrite(schema) for name, schema in arguments.items()}
                for operation, arguments in conditions.items()
            }

        plain, fields = self._plain, dict[str, Any]()
        if plain.constraints.arguments:
            arguments = rewritten(plain.constraints.arguments)
            fields["constraints"] = plain.constraints.model_copy(update={"arguments": arguments})
        if plain.unless:
            fields["approval"] = ConditionalApproval.model_construct(unless=rewritten(plain.unless))
        return fields


# Kept for as long as the parse of its file is, so the history and the working tree share the filled bindings.
_TEMPLATES: WeakKeyDictionary[Placed[Binding] | Placed[Grant], _Template] = WeakKeyDictionary()
