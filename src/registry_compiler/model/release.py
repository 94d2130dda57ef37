"""What the release branch stores besides rows: each manifest's release record, and the journal."""

from typing import Literal

from pydantic import ConfigDict, Field

from registry_compiler.model.base import Model, Time, is_empty, optional

ReleaseKind = Literal["publish", "renew", "halt", "lift"]


class Halt(Model):
    """A tool, an operation or an organisation that every release keeps stopped, until the halt is lifted."""

    org: str | None = optional()
    """Without it, the halt holds for everyone."""
    tool: str | None = optional()
    """The tool's slug. Only the halt of an organisation may lack it, and then stops every tool."""
    operation: str | None = optional()
    """Without it, every operation is stopped, later ones included."""
    environment: str | None = optional()
    """Without it, the halt holds in every environment, later ones included."""
    reason: str
    at: Time

    @property
    def names(self) -> tuple[str | None, ...]:
        """What identifies it, and what `halt --lift` must be given."""
        return self.org, self.tool, self.operation, self.environment

    def __str__(self) -> str:
        what = f"{self.tool} {self.operation}" if self.operation else self.tool or "every tool"
        who = f" for {self.org}" if self.org else ""
        return f"{what}{who} in {self.environment or 'every environment'}"

    def stops(self, environment: str, slug: str, operation: str) -> bool:
        """Whether it stops an operation, for everyone or for its organisation."""
        return (
            self.environment in (None, environment)
            and self.tool in (None, slug)
            and self.operation in (None, operation)
        )


class ReleaseRecord(Model):
    """`meta.release`, which is the same in every manifest of a release and says which ones belong to it."""

    model_config = ConfigDict(extra="ignore")

    folder: str
    """Where the registry is in its repository."""
    open: list[str]
    """The registry's environments."""
    closing: list[str]
    """The environments that get their last manifest in this release."""
    closed: dict[str, str]
    """An environment that was removed earlier → the hash of its last manifest."""
    valid_days: int | None = optional()
    """How long a renewal lasts. A halt keeps the expiry, so the header's dates do not always tell."""
    halts: list[Halt] = Field(default=[], exclude_if=is_empty)
    """The halts in force."""
    withheld: list[Halt] = Field(default=[], exclude_if=is_empty)
    """What is stopped only until the next publish, because a release that a halt passed over had revoked it."""
    passed_over: dict[str, Time] = Field(default={}, exclude_if=is_empty)
    """The commit of each release that a halt passed over → when it was made. Versions go on from the merged ones."""
    journal: bool = False
    """Whether the release has a journal entry. Those of the first compilers have none."""


class SourceCommit(Model):
    """A commit that changed the registry."""

    model_config = ConfigDict(extra="ignore")

    id: str
    author: str
    subject: str


class Hotfix(Model):
    """What a release from off the default branch changed, to recognise it there after a squash or a rebase."""

    model_config = ConfigDict(extra="ignore")

    base: str
    """The commit at which it left the default branch."""
    files: dict[str, str | None]
    """A path within the registry → its blob, or null if it was deleted."""
    patch_id: str
    """Git's hash of the changed lines."""


class JournalEntry(Model):
    """The signed account of one release. It vouches for that release's manifests and for the entry before it."""

    model_config = ConfigDict(extra="ignore")

    sequence: int
    at: Time
    commit: str
    """The commit that the manifests were built from."""
    kind: str
    """`publish`, `renew`, `halt` or `lift`."""
    summary: str
    widened: list[str] = Field(default=[], exclude_if=is_empty)
    """For `publish`: who gained what since the release before, in sentences."""
    narrowed: list[str] = Field(default=[], exclude_if=is_empty)
    """Likewise, who lost what."""
    commits: list[SourceCommit] = []
    """The newest of the commits that changed the registry since the release before."""
    commit_count: int = 0
    """How many such commits there are."""
    authors: list[str] = []
    """Their authors; for a halt or a lift, who ran it."""
    manifests: dict[str, str]
    """Environment → the hash of its manifest."""
    previous: str | None = None
    """The hash of the entry before, or null if that release has no entry."""
    hotfix: Hotfix | None = optional()
