"""The organisations that a tree lists, with their labels and credentials."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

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
        self.selected_by = cache(self._select)

    def credentials(self, org: str) -> list[Credential] | None:
        """An organisation's credentials in every environment, or None if its file has problems."""
        credentials = []
        for parsed in self._credential_files(org):
            if parsed.problems:
                return None
            credentials += [placed.as_model for placed in parsed.credentials]
        return credentials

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
        self.selected_by.cache_clear()
        return True

    def _select(self, grant: Placed[Grant]) -> list[str]:
        """The organisations that a grant selects, whether or not their own bindings replace it."""
        selects = grant.valid.selects if grant.valid else None
        return [org for org, labels in self.labels.items() if selects(org, labels)] if selects else []
