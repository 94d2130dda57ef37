"""What an adapter is given, and how it fails."""

import json
import math
import os
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from mcp.types import ContentBlock, TextContent

from registry_compiler.analysis.input_schema import InputSchema
from registry_compiler.executor.adapters.redaction import Secrets
from registry_compiler.model.binding import CredentialFields
from registry_compiler.model.diagnostics import RegistryError
from registry_compiler.model.guardrails import writes
from registry_compiler.model.secrets import is_secret
from registry_compiler.model.sql_policy import SqlPolicy
from registry_compiler.model.text import decode
from registry_compiler.model.tool import Operation, ToolFields
from registry_compiler.model.wiring import Auth, Config, fill

DEFAULT_RESULT_BYTES = 1 << 20
MAX_REQUEST_BYTES = 16 << 20
MAX_SECRET_BYTES = 1 << 16
_NO_AUTH = Auth()
# With these a tool could approve its own calls, forge notices, or read every organisation's access.
_OWN_VARIABLES = frozenset(
    f"REGISTRY_COMPILER_{name}" for name in ("STORE", "MANIFEST_TOKEN", "APPROVAL_WEBHOOK", "APPROVAL_WEBHOOK_SECRET")
)
_NOT_TEXT = "is not UTF-8 or UTF-16 text"

# Receives how far a call has come, the total if it is known, and a message.
OnProgress = Callable[[float, float | None, str | None], Awaitable[None]]


class Fault(StrEnum):
    """Why a call that the manifest allows gave no result."""

    INVALID_ARGUMENTS = "INVALID_ARGUMENTS"
    CREDENTIAL_UNAVAILABLE = "CREDENTIAL_UNAVAILABLE"
    EGRESS_NOT_ALLOWED = "EGRESS_NOT_ALLOWED"
    RESTRICTION_NOT_ENFORCEABLE = "RESTRICTION_NOT_ENFORCEABLE"
    UPSTREAM_ERROR = "UPSTREAM_ERROR"
    TIMEOUT = "TIMEOUT"
    RESULT_TOO_LARGE = "RESULT_TOO_LARGE"
    INVALID_RESULT = "INVALID_RESULT"


class CallError(RegistryError):
    """A failed attempt. `code` is a `Fault`, or the refusal of a call that is no longer allowed.

    `sent`: the tool may have acted. `transient`: another attempt may work, no sooner than `retry_after` seconds.
    `stale`: the tool turned away a token or session that seems outdated, and the next attempt gets a new one.
    `reply`: what the tool answered, where that is the fault. The runner keeps it only for a write.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        sent: bool = False,
        transient: bool = False,
        stale: bool = False,
        retry_after: float = 0,
        reply: Sequence[ContentBlock] = (),
    ) -> None:
        super().__init__(message)
        self.reply = reply
        self.code, self.sent, self.transient, self.stale, self.retry_after = code, sent, transient, stale, retry_after


def too_large(limit: int, start: str = "") -> CallError:
    """`start` is as much of the result as was read."""
    # Its last word may be half of a secret, which redaction would not recognise.
    start = start[: max(map(start.rfind, '" \n')) + 1]
    message = f"the call ran, but its result is larger than {limit:,} bytes; ask for less"
    return CallError(Fault.RESULT_TOO_LARGE, message, sent=True, reply=[TextContent(text=start)] if start else ())


def invalid_arguments(message: str) -> CallError:
    """For arguments that no request or command line can carry. Nothing has been sent."""
    return CallError(Fault.INVALID_ARGUMENTS, message)


def read_secret(source: str) -> str:
    """`source` is a variable's name or a file's absolute path. It is read each time, so a file can be rotated."""
    if source.startswith("/"):
        return _read_secret_file(Path(source))
    if source.upper() in _OWN_VARIABLES:
        raise CallError(
            Fault.CREDENTIAL_UNAVAILABLE, f"the variable {source} is the gateway's own, and no tool gets it"
        )
    # Secrets that are mounted from files often end in a newline.
    if value := os.environ.get(source, "").strip():
        return value
    raise CallError(Fault.CREDENTIAL_UNAVAILABLE, f"the variable {source} is not set")


def _read_secret_file(path: Path) -> str:
    def unusable(problem: str) -> CallError:
        return CallError(Fault.CREDENTIAL_UNAVAILABLE, f"the file {path} {problem}")

    try:
        if not path.is_file():
            raise unusable("does not exist, or is not a plain file")
        if path.stat().st_size > MAX_SECRET_BYTES:
            raise unusable(f"is larger than {MAX_SECRET_BYTES >> 10} KiB")
        value = decode(path.read_bytes()).strip()
    except OSError as error:
        raise unusable(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise unusable(_NOT_TEXT) from None
    if not value or "\0" in value:
        raise unusable(_NOT_TEXT if value else "is empty")
    return value


@dataclass(frozen=True)
class Target:
    """A tool's wiring as one binding uses it. Secrets are read when asked for, and remembered for redaction."""

    tool: ToolFields
    parameters: Mapping[str, str] = field(default_factory=dict)
    org: str = ""
    credential: CredentialFields | None = None
    through_nango: bool = False
    sql_policy: SqlPolicy | None = None
    """The policy in force, with the chosen profile only."""
    secrets: Secrets = field(default_factory=Secrets)
    caller: str = ""

    @cached_property
    def config(self) -> Config:
        if not self.tool.parameters:
            return self.tool.config
        values = self.tool.parameter_values(self.parameters)
        return Config.model_validate(fill(self.tool.config.model_dump(mode="json"), values))

    @property
    def endpoint(self) -> str:
        return str(fill(self.tool.endpoint or "", self.tool.parameter_values(self.parameters)))

    @property
    def auth(self) -> Auth:
        return self.config.auth or _NO_AUTH

    @property
    def result_limit(self) -> int:
        # A SQL server cuts its own results, and a second, lower limit would only lose them.
        profiles = self.sql_policy.profiles if self.sql_policy else []
        own = [2 * profile.response_size_limit_bytes for profile in profiles]
        return self.config.max_result_bytes or max([DEFAULT_RESULT_BYTES, *own])

    def read(self, source: str) -> str:
        """The value of a variable, or of the file that stands in for one."""
        return read_secret(source)

    def variable(self, name: str) -> str:
        """The value of a variable. Only a secret is redacted: an account's number or a region is data in results."""
        try:
            value = self.read(name)
        except CallError:
            if name not in self.config.env_defaults:
                raise
            return self.config.env_defaults[name]
        return self.secrets.add(value) if name == self.auth.client_id_env or is_secret(name, value) else value

    @property
    def _secret_source(self) -> str | None:
        if self.credential is None:
            return self.auth.file or self.auth.env
        return self.credential.file or self.credential.env

    def secret_sources(self) -> set[str]:
        """The names of the variables, and the paths of the files, that its calls cannot do without."""
        sources: set[str | None] = {name for name in self.tool.required_env_vars if name != self.auth.env}
        sources -= self.config.env_defaults.keys()
        if self.through_nango:
            sources |= {"NANGO_URL", "NANGO_SECRET_KEY"}
        else:
            sources |= {self._secret_source, self.auth.client_id_env}
        return {source for source in sources if source}

    def secret(self) -> str | None:
        """The binding's credential, else the tool's own secret. A missing credential never falls back."""
        if source := self._secret_source:
            return self.secrets.add(self.read(source))
        if self.credential is None:
            return None
        holder = "Nango, and the binding's kind is not nango" if self.credential.nango else "the host application"
        name = f"credential {self.credential.id}" if self.credential.id else "the credential"
        raise CallError(Fault.CREDENTIAL_UNAVAILABLE, f"{name} is held by {holder}")

    def variables(self) -> dict[str, str]:
        """Every declared variable. Of the SQL profiles' variables, only the chosen one's."""
        names = set(self.tool.required_env_vars) - {self.auth.env}
        if self.sql_policy:
            names -= {profile.required_env_var for profile in self.config.allowed_connection_profiles or ()}
            names.update(profile.required_env_var for profile in self.sql_policy.profiles if profile.required_env_var)
        secret = None if self.through_nango else self.secret()
        name = self.auth.env or (self.credential.env if self.credential else None)
        own = {name: secret} if name and secret else {}
        return {name: self.variable(name) for name in sorted(names - own.keys())} | own


@dataclass
class Call:
    """One allowed call. The runner fills in `deadline`, `failures` and `sent`."""

    target: Target
    operation: Operation
    arguments: Mapping[str, Any]
    body: bytes | None = None
    """For `webhook_in`: the delivery as it arrived."""
    deadline: float = math.inf
    failures: list[str] = field(default_factory=list)
    """Why each attempt before the last failed."""
    sent: bool = False
    """Whether the tool may have acted. It is kept true to the moment, so it also holds for a call that is cancelled."""
    next_page: str | None = None
    """Where the reply says that its next page is, outside the body that the output schema describes."""
    on_progress: OnProgress | None = None
    judge_again: Callable[[], None] = lambda: None
    """Raises CallError if the manifest that is now in force does not allow this call."""
    judged: frozenset[str] = frozenset()
    """The arguments on which the decision rests. The tool must read each as it was judged."""
    conditions: Sequence[Mapping[str, Any]] = ()
    """Its binding's condition and waiver of approval, each from an argument to the schema that it was held against."""

    @cached_property
    def input_schema(self) -> InputSchema:
        """It can be set, to share the one that the decision has read."""
        return InputSchema(self.operation.input_schema)

    def mark_sent(self) -> None:
        """Call this after the last wait and before the first byte. Raises CallError if the call must not go."""
        try:
            self.judge_again()
        except CallError as refusal:
            refusal.sent = self.sent
            raise
        self.sent = True

    @cached_property
    def id(self) -> str:
        """The same in every attempt. It can be set before the first."""
        return str(uuid.uuid4())

    @property
    def is_write(self) -> bool:
        return writes(self.operation.risk_level or self.target.tool.risk_level)

    def argument(self, name: str) -> Any:
        """Its value, else its schema's default, else None."""
        if name in self.arguments:
            return self.arguments[name]
        schema = self.operation.input_schema
        declared = schema.get("properties", {}).get(name) if isinstance(schema, dict) else None
        return declared.get("default") if isinstance(declared, dict) else None


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON. JSON Schema takes 2.0 for an integer, and programs do not."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
