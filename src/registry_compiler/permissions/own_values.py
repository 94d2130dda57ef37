"""What one organisation fills into a binding or grant: its labels, its parameters and its credential."""

from collections.abc import Iterable

from pydantic import ValidationError

from registry_compiler.model.binding import CredentialPlace
from registry_compiler.model.manifest import AccessRow, BindingRow, CredentialRow, ToolRow
from registry_compiler.model.sql_policy import SqlPolicy
from registry_compiler.model.wiring import Config, fill
from registry_compiler.permissions import placeholders
from registry_compiler.permissions.orgs import KnownOrg
from registry_compiler.permissions.rows import Rows, Unreadable, parse


class Incomplete(Exception):
    """The organisation lacks a label or a credential. `str()` says which, as in `label shop`."""


def values_for(names: Iterable[str], org: KnownOrg) -> dict[str, str]:
    """Each placeholder's value. Raises Incomplete."""
    values = {}
    for name in names:
        if (value := placeholders.value_of(name, org.name, org.labels or {})) is None:
            raise lacking_label(name)
        values[name] = value
    return values


def lacking_label(placeholder: str) -> Incomplete:
    return Incomplete(f"label {placeholder.removeprefix(placeholders.LABEL)}")


def parameters_for(rows: Rows, row: AccessRow, org: KnownOrg) -> dict[str, str]:
    """Raises Incomplete."""
    if not (row.parameters and rows.has_placeholders):
        return row.parameters
    values = values_for(placeholders.known_in(row.parameters), org)
    return {name: placeholders.fill_text(text, values) for name, text in row.parameters.items()}


def credential_for(rows: Rows, row: AccessRow, org: KnownOrg) -> CredentialRow | None:
    """The credential that a row names. Raises Incomplete or Unreadable."""
    what = f"the credential for {row.toolSlug}"
    if isinstance(row.credential, CredentialPlace):
        place = placeholders.fill_place(row.credential, org.name)
        return parse(CredentialRow, place | {"org": org.name, "integrationType": row.toolSlug}, what, rows.environment)
    if row.credential is None and row.credentialRef is None:
        return None
    for raw in rows.orgs.credentials.get(org.name, ()):
        has_id = str(raw.get("id")).lower() == row.credentialRef
        if has_id if row.credentialRef else raw.get("integrationType") == row.credential:
            return parse(CredentialRow, raw, what, rows.environment)
    if row.credentialRef and isinstance(row, BindingRow):
        raise Unreadable(f"{what} is not in the manifest")
    if org.is_supposed and row.credential:
        return CredentialRow(org=org.name, integrationType=row.credential)
    raise Incomplete(f"{row.credential} credential" if row.credential else "credential")


def secret_of(credential: CredentialRow | None) -> object:
    """A value that is equal for two credentials of an organisation only if they lead to the same secret.

    Of one with no id and no place, the host has only the `integrationType` to go by.
    """
    if credential is None:
        return None
    return credential.model_dump(exclude={"org", "integrationType"}, exclude_none=True) or credential.integrationType


def with_parameters(tool: ToolRow, parameters: dict[str, str]) -> ToolRow:
    """A row with the values in place of each `{params.NAME}`. Raises Unreadable."""
    values = tool.parameter_values(parameters)
    try:
        config = Config.model_validate(fill(tool.config.model_dump(), values))
        policy = tool.sql_policy and SqlPolicy.model_validate(fill(tool.sql_policy.model_dump(), values))
    except ValidationError:
        raise Unreadable(f"the config of {tool.technical_name} is not valid with the binding's parameters") from None
    return tool.model_copy(update={"endpoint": fill(tool.endpoint, values), "config": config, "sql_policy": policy})
