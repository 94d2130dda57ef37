"""Short ways to write schemas."""

TEXT, WHOLE, NUMBER, NULL = ({"type": name} for name in ("string", "integer", "number", "null"))
DRAFT_07 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def array(items=True, **more):
    return {"type": "array", "items": items, **more}


def mapping(values=True, **more):
    return {"type": "object", "additionalProperties": values, **more}


def like(pattern, **more):
    return TEXT | {"pattern": pattern, **more}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def tagged(tag, **properties):
    return record("kind", kind={"const": tag}, **properties)
