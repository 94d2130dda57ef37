"""An operation's input schema with a condition written into it, for the tool lists that models read."""

from typing import Any

from registry_compiler.permissions.conditions import Condition

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_TEXT = ("title", "description", "$comment", "examples")
# Keywords that mean the same whatever stands beside them. The others are kept apart, under `allOf`.
_INDEPENDENT = frozenset({*_LOWER_BOUNDS, *_UPPER_BOUNDS, *_TEXT, "const", "enum", "type", "pattern", "multipleOf"})


def narrowed(schema: Any, condition: Condition) -> Any:
    """A schema that accepts the calls that both accept. `schema` itself is left as it is."""
    root = dict(schema) if isinstance(schema, dict) else {}
    properties = dict(root.get("properties", {}))
    for name, limit in condition.arguments.items():
        properties[name] = _both(properties.get(name, True), limit)
    required = list(dict.fromkeys([*root.get("required", ()), *condition.arguments]))
    if "$ref" in root:
        # In draft-07 nothing beside a reference counts.
        root["allOf"] = [*root.get("allOf", ()), {"$ref": root.pop("$ref")}]
    return root | {"properties": properties, "required": required}


def _both(declared: Any, limit: Any) -> Any:
    """One plain schema where the keywords can be merged, since models and their APIs handle `allOf` poorly."""
    if limit is True or declared is False:
        return declared
    if declared is True or limit is False:
        return limit
    if "$ref" in declared:
        return {"allOf": [declared, limit]}
    # The argument is now required, and its default may be a value that the condition refuses.
    merged = {keyword: value for keyword, value in declared.items() if keyword != "default"}
    apart = {}
    for keyword, value in limit.items():
        if keyword in _INDEPENDENT and (keyword not in merged or keyword in _TEXT):
            merged[keyword] = value
        elif keyword in _LOWER_BOUNDS:
            merged[keyword] = max(merged[keyword], value)
        elif keyword in _UPPER_BOUNDS:
            merged[keyword] = min(merged[keyword], value)
        elif keyword == "enum":
            merged[keyword] = [each for each in value if each in merged[keyword]]
        elif keyword not in _INDEPENDENT or merged[keyword] != value:
            apart[keyword] = value
    if "const" in limit and merged["const"] in merged.get("enum", ()):
        merged["enum"] = [merged["const"]]
    if apart:
        merged["allOf"] = [*merged.get("allOf", ()), apart]
    return merged
