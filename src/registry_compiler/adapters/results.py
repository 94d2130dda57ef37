"""What a caller may see of a tool's result: within its limits, true to its output schema, and with no secret."""

import json
from contextlib import suppress
from functools import lru_cache
from math import isfinite
from typing import Any

from mcp.types import CallToolResult, ContentBlock, TextContent
from pydantic_core import from_json, to_json

from registry_compiler.adapters.call import Call, CallError, Fault, too_large
from registry_compiler.adapters.secrets import Secrets
from registry_compiler.runtime.mismatch import mismatch
from registry_compiler.schema import Validator, compile_schema

# The SDK's client drops a message that is 200 levels deep, and then waits for ever.
MAX_DEPTH = 128


def checked(call: Call, result: CallToolResult) -> CallToolResult:
    """Raises CallError. The server's `_meta` is about its own connection, and stays behind."""
    target, data = call.target, result.structured_content
    sizes = [len(block.text.encode() if isinstance(block, TextContent) else to_json(block)) for block in result.content]
    if max(sum(sizes), len(to_json(data)) if data else 0) > target.result_limit:
        raise too_large(target.result_limit)
    schema = None if result.is_error or call.body is not None else call.operation.output_schema
    if schema is not None and data is None:
        data = _text_as_data(result)
    if problem := _flaw(data) or _broken_promise(data, schema):
        raise CallError(Fault.INVALID_RESULT, f"the call ran, but its result {problem}", sent=True)
    # Older clients take only an object here, and the text holds the same.
    structured = target.secrets.redact(data) if isinstance(data, dict) else None
    content = [_redacted(target.secrets, block) for block in result.content] if target.secrets else result.content
    return CallToolResult(content=content, structured_content=structured, is_error=result.is_error)


def _text_as_data(result: CallToolResult) -> Any:
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    with suppress(ValueError):
        return from_json(text.removeprefix("\ufeff"), allow_inf_nan=False)
    return text


def _flaw(data: Any) -> str | None:
    """What the validator or a client would misread. A number such as 1e999 is valid JSON, and is read as infinity."""
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        if any(type(value) is float and not isfinite(value) for value in level):
            return "holds a number that is not finite"
        containers = [value for value in level if isinstance(value, dict | list)]
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return None
    return f"is nested more than {MAX_DEPTH} levels deep"


def _broken_promise(data: Any, schema: Any) -> str | None:
    if schema is None or (validator := _validator(json.dumps(schema))).is_valid(data):
        return None
    detail = mismatch(data, schema, validator, "it")
    return f"breaks the output schema: {detail}" if detail else "breaks the output schema"


@lru_cache(maxsize=1024)
def _validator(schema: str) -> Validator:
    return compile_schema(json.loads(schema))


def _redacted(secrets: Secrets, block: ContentBlock) -> ContentBlock:
    fields = block.model_dump(mode="json", exclude={"type"}, exclude_none=True)
    return block.model_validate({name: secrets.redact(value) for name, value in fields.items()})
