"""The organisations that a tree lists, with their labels and credentials."""

from collections.abc import Callable, Collection, Iterable, Sequence

from registry_compiler.model.binding import Credential
from registry_compiler.model.organisation import Grant, Labels
from registry_compiler.source.definition import Placed
from registry_compiler.source.parse import Parsed
from registry_compiler.source.partly_valid import valid_field


class Organisations:
    """`credential_files` gives one organisation's files, so that a caller can parse them only when asked.

    `fills_parameters` is false for a registry with neither `orgs` nor `grants` among its features, in which
    `{org.name}` in a parameter is ordinary text.
    """

    def __init__(
        self,
        org_files: Sequence[Parsed],
        credential_files: Callable[[str], Iterable[Parsed]],
        *,
        fills_parameters: bool,
    ) -> None:
        self.is_sound = not any(parsed.problems for parsed in org_files)
        self.fills_parameters = fills_parameters
        self.labels: dict[str, Labels] = {}
        """Each listed organisation → its labels."""
        self._has_duplicates = False
        for parsed in org_files:
            for placed in parsed.orgs:
                if name := valid_field(placed.value, "name"):
                    self._has_duplicates |= name in self.labels
                    self.labels.setdefault(name, valid_field(placed.value, "labels") or {})
        self._credential_files = credential_files
        self._credentials: dict[str, list[Credential] | None] = {}
        self._selections: dict[Placed[Grant], dict[str, None]] = {}

    def credentials(self, org: str) -> list[Credential] | None:
        """An organisation's credentials in every environment, or None if its file has problems."""
        if org not in self._credentials:
            files = list(self._credential_files(org))
            found = [placed.as_model for parsed in files for placed in parsed.credentials]
            self._credentials[org] = None if any(parsed.problems for parsed in files) else found
        return self._credentials[org]

    def forget_credentials(self, org: str) -> None:
        """Read an organisation's credentials again when they are next asked for."""
        self._credentials.pop(org, None)

    def selected_by(self, grant: Placed[Grant], only: Collection[str] | None = None) -> Collection[str]:
        """The organisations that a grant selects, of all or of `only`, whether or not their own bindings replace it."""
        if only is not None:
            return self._select(grant, sorted(org for org in only if org in self.labels))
        if grant not in self._selections:
            self._selections[grant] = self._select(grant, self.labels)
        return self._selections[grant]

    def replace(self, old: "Organisations", new: "Organisations") -> bool:
        """Take what some files list now in place of what they listed before, without reading the others again.

        False, with nothing changed, if an organisation is listed twice, since the order of all files then decides.
        """
        is_listed_elsewhere = any(org in self.labels and org not in old.labels for org in new.labels)
        if self._has_duplicates or new._has_duplicates or is_listed_elsewhere:
            return False
        for org in old.labels:
            del self.labels[org]
        self.labels |= new.labels
        self._selections.clear()
        return True

    def _select(self, grant: Placed[Grant], orgs: Iterable[str]) -> dict[str, None]:
        valid = grant.valid
        return dict.fromkeys(org for org in orgs if valid.selects(org, self.labels[org])) if valid else {}
