"""An operation as it is offered to a model, in the shape of each API."""

from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from registry_compiler.model.base import format_time
from registry_compiler.model.guardrails import Risk, writes
from registry_compiler.model.tool import ToolType
from registry_compiler.runtime.access import Permission, deprecation

META = "registry-compiler/"


@dataclass(frozen=True)
class Offer:
    """One operation that an organisation could be allowed to call. It holds no wiring."""

    name: str
    """The wire name, which models see. `Registry.resolve` turns it back."""
    tool: str
    """The tool's technical name."""
    operation: str
    type: ToolType
    title: str
    description: str
    input_schema: Any
    output_schema: Any
    version: str
    risk_level: Risk
    needs_approval: bool
    needs_confirmation: bool
    deprecation: str | None
    sunset_at: datetime | None

    def as_openai(self) -> dict[str, Any]:
        """An entry of `tools` for Chat Completions."""
        function = {"name": self.name, "description": self._text(), "parameters": self._parameters()}
        return {"type": "function", "function": function}

    def as_anthropic(self) -> dict[str, Any]:
        """An entry of `tools` for the Messages API."""
        return {"name": self.name, "description": self._text(), "input_schema": self._parameters()}

    def as_mcp(self) -> dict[str, Any]:
        """An entry of `tools` in the result of `tools/list`."""
        meta = {
            "tool": self.tool,
            "operation": self.operation,
            "version": self.version,
            "risk_level": self.risk_level,
            "deprecation": self.deprecation,
            "sunset_at": self.sunset_at and format_time(self.sunset_at),
        }
        # Clients of the older protocol revisions refuse the whole list over one output schema that is not an object's.
        describes_object = isinstance(self.output_schema, dict) and self.output_schema.get("type") == "object"
        return {
            "name": self.name,
            "title": self.title,
            "description": self._text(),
            "inputSchema": self._parameters(),
            **({"outputSchema": deepcopy(self.output_schema)} if describes_object else {}),
            "annotations": {
                "readOnlyHint": not writes(self.risk_level),
                "destructiveHint": writes(self.risk_level) and self.risk_level != "WRITE",
            },
            "_meta": {META + key: value for key, value in meta.items() if value is not None},
        }

    def _text(self) -> str:
        return f"{self.description}\n\nNote: {self.deprecation}" if self.deprecation else self.description

    def _parameters(self) -> dict[str, Any]:
        """Every API wants the root to say that it is an object. Arguments always are, so no call is lost."""
        schema = self.input_schema
        root = deepcopy(schema) if isinstance(schema, dict) else {} if schema else {"not": {}}
        return root | {"type": "object", "properties": root.get("properties", {})}


def offer_of(grant: Permission) -> Offer:
    tool, operation = grant.tool, grant.action.row
    return Offer(
        name=operation.wire_name,
        tool=tool.technical_name,
        operation=operation.name,
        type=tool.type,
        title=f"{tool.visible_name}: {operation.name}",
        description=operation.description or tool.description or tool.visible_name,
        input_schema=deepcopy(operation.input_schema),
        output_schema=deepcopy(operation.output_schema),
        version=tool.version,
        risk_level=operation.risk_level,
        needs_approval=grant.needs_approval,
        needs_confirmation=operation.requires_human_confirmation,
        deprecation=deprecation(tool),
        sunset_at=tool.sunset_at,
    )
