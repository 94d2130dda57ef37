"""The parsed files of one tree, looked up by what they define."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from registry_compiler.model.binding import Binding, Credential
from registry_compiler.model.settings import Settings
from registry_compiler.model.tool import Tool
from registry_compiler.source.definition import Definition
from registry_compiler.source.parse import Parsed
from registry_compiler.source.validation import Unknown


class Snapshot:
    def __init__(self, files: Iterable[Parsed]) -> None:
        self.files = sorted(files, key=lambda parsed: parsed.path)
        self.by_slug: dict[str, list[Parsed]] = defaultdict(list)
        self.credentials: dict[str, dict[str, Credential]] = {}
        for parsed in self.files:
            for slug in parsed.slugs:
                self.by_slug[slug].append(parsed)
            for placed in parsed.credentials:
                with suppress(Unknown):
                    self.credentials.setdefault(parsed.org, {})[placed.value.id] = placed.value
        self.keys = {parsed.path: parsed.key for parsed in self.files if parsed.key}
        self.settings_files = [parsed for parsed in self.files if parsed.kind == "settings"]
        self.settings_are_sound = not any(parsed.problems for parsed in self.settings_files)
        placed_settings = self.settings_files[0].settings if self.settings_files else None
        self.settings = placed_settings.value if placed_settings and self.settings_are_sound else Settings()

    def about(self, slug: str) -> list[Parsed]:
        return self.by_slug.get(slug, [])

    def tool_slugs(self) -> set[str]:
        return {slug for parsed in self.files if parsed.kind == "tool" for slug in parsed.slugs}

    def tools(self, slug: str) -> list[Definition[Tool]]:
        return [parsed.tool for parsed in self.about(slug) if parsed.tool]

    def bindings(self, slug: str) -> list[tuple[str, Definition[Binding]]]:
        return [(parsed.org, each) for parsed in self.about(slug) for each in parsed.bindings.get(slug, ())]
