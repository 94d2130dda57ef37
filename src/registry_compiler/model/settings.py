"""registry.yaml."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from registry_compiler.model.base import Days, Model, Name, Text

Level = Literal["ignore", "warning", "error"]


class Settings(Model):
    """Settings for the whole registry."""

    name: Text = "registry"
    """Signed into every manifest, so that a runtime can refuse another registry's."""
    environments: Annotated[
        list[Name], Field(min_length=1, max_length=64), AfterValidator(lambda names: list(dict.fromkeys(names)))
    ] = ["dev", "staging", "prod"]
    """One manifest is built for each."""
    deprecation_window_days: Days = 30
    """How long a deprecated version stays callable. A window that has started does not move."""
    manifest_valid_days: Annotated[int, Field(ge=1, le=36_500)] | None = 30
    """How long a manifest is obeyed. `null` for no expiry."""
    rules: dict[str, Level] = {}
    """The id of a policy rule → `error`, `warning` or `ignore`."""
