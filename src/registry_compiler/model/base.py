"""The base of every model, and the value types that several share."""

import ast
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

T = TypeVar("T")

# The ends of a span that has no start, or no end.
ALWAYS = datetime.min.replace(tzinfo=UTC)
FOREVER = datetime.max.replace(tzinfo=UTC)
# `fromisoformat` alone takes any character between a date and its time, and a fraction of an hour for one of a second.
_TIME = re.compile(
    r"(?P<date>\d{4}-?(?:\d\d-?\d\d|W\d\d(?:-?\d)?))"
    r"(?:(?:[T_]| +)(?P<clock>\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?))?"
    r"(?P<gap> *)(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d){0,2})?"
)
_TIME_FIX = "write it as 2027-01-31, or as 2027-01-31T12:00:00Z"


class Model(BaseModel):
    """Frozen and strict. The docstring under a field is its description in editors and in the reference."""

    model_config = ConfigDict(
        frozen=True,
        strict=True,
        extra="forbid",
        hide_input_in_errors=True,
        defer_build=True,
    )


@cache
def field_docs(model: type[BaseModel]) -> dict[str, str]:
    """Field → the docstring under it. pydantic can collect these, but would read the source on every import."""
    docs = {}
    for owner in reversed(model.__mro__):
        if issubclass(owner, Model):
            for node in ast.parse(inspect.getsource(owner)).body:
                for field, doc in pairwise(ast.iter_child_nodes(node)):
                    if isinstance(field, ast.AnnAssign) and isinstance(doc, ast.Expr):
                        docs[ast.unparse(field.target)] = " ".join(ast.literal_eval(doc.value).split())
    return docs


def invalid(message: str, fix: str) -> PydanticCustomError:
    """The error that a validator raises. It is reported as `<field> <message>`."""
    return PydanticCustomError("invalid", "{message}", {"message": message, "fix": fix})


def is_none(value: object) -> bool:
    return value is None


def is_empty(value: object) -> bool:
    return not value


def optional(**constraints: Any) -> Any:
    """A field that is written to a manifest only when it is used."""
    return Field(default=None, exclude_if=is_none, **constraints)


@dataclass(frozen=True)
class Shape:
    """Marks a string that must match `pattern`. The value is never echoed: it may be a misplaced secret."""

    pattern: str
    what: str
    fix: str
    max_length: int | None = None
    """In place of a count in the pattern, since a counted class of all letters takes 50 ms to compile."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        context = {"message": f"is not {self.what}", "fix": self.fix}
        return core_schema.custom_error_schema(
            core_schema.str_schema(pattern=self.pattern, max_length=self.max_length, strict=True),
            "invalid",
            custom_error_message="{message}",
            custom_error_context=context,
        )


def parse_time(value: object) -> datetime:
    """A date or an RFC 3339 time, in UTC and whole seconds. A date means its first second, in its zone or in UTC."""
    text = "" if isinstance(value, datetime) else _in_full(str(value).strip().upper())
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise invalid("is not a date", _TIME_FIX) from None
    if not 1970 <= moment.year < 9000:
        raise invalid("is out of range", "use a year from 1970 to 8999")
    return moment.replace(microsecond=0)


def _in_full(text: str) -> str:
    """A time with its date, clock and zone. One that could mean two things is refused."""
    if not (found := _TIME.fullmatch(text)):
        if re.match(r"(0?[1-9]|1[0-2])([/.-])(0?[1-9]|1[0-2])\2\d", text):
            raise invalid("could have its day or its month first", _TIME_FIX)
        if re.fullmatch(r"\d{4}-[\d:T -]{1,30}[A-Z]{1,4}T", text):
            fix = "give the offset instead, as in 2027-01-31T12:00:00-06:00"
            raise invalid("names its zone by letters, which several zones may share", fix)
        raise invalid("is not a date", _TIME_FIX)
    date, zone = found["date"], found["zone"] or "Z"
    if zone.startswith("-") and not (found["clock"] or found["gap"]):
        fix = f"write {date}T{zone[1:]}Z for the time, or {date}T00:00{zone} for the zone"
        raise invalid(f"ends in {zone}, which could be a time of day or a zone", fix)
    return f"{date}T{found['clock'] or '00'}{'Z' if zone.isalpha() else zone}"


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def short_time(moment: datetime) -> str:
    """A time for people to read: the date alone when it is midnight in UTC."""
    return format_time(moment).removesuffix("T00:00:00Z")


def merge(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    """`override` laid over `base`: maps merge, anything else replaces."""
    merged = dict(base)
    for key, value in override.items():
        below = base.get(key)
        merged[key] = merge(below, value) if isinstance(value, dict) and isinstance(below, dict) else value
    return merged


def _as_set(items: list[Any]) -> list[Any]:
    return sorted(set(items))


def _one_or_more(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    """Take a single value as a list of one. Its errors are reported at the value, which has no index in the file."""
    if value == []:
        raise invalid("is empty", "list at least one, or delete it")
    if isinstance(value, list):
        return handler(value)
    try:
        return handler([value])
    except ValidationError as failure:
        problem = failure.errors()[0]
        if problem["type"] == "invalid":
            raise invalid(problem["ctx"]["message"], problem["ctx"]["fix"]) from None
        raise invalid("must be text, or a list of texts", "write one name, or [first, second]") from None


class _AlsoAlone:
    """Tells editors that the list's one entry may stand in its place."""

    @staticmethod
    def __get_pydantic_json_schema__(schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        as_list = handler(schema)
        return {"anyOf": [as_list["items"], as_list]}


def _json_schema(value: object) -> object:
    if not isinstance(value, dict | bool):
        raise invalid("is not a JSON Schema", "write a map such as {type: object, properties: {...}}")
    return value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise invalid("is blank", "give it a value")
    return value


_NAME_FIX = "use up to 64 lower-case letters, digits, - and _, starting with a letter or digit"
_UUID = r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"

# A list whose order and repeats mean nothing.
SetOf = Annotated[list[T], AfterValidator(_as_set)]
OneOrMore = Annotated[SetOf[T], WrapValidator(_one_or_more), _AlsoAlone()]
Text = Annotated[str, AfterValidator(_not_blank)]
Positive = Annotated[int, Field(ge=1, le=2**53 - 1)]
Days = Annotated[int, Field(ge=0, le=36_500)]
Time = Annotated[
    datetime,
    BeforeValidator(parse_time),
    WithJsonSchema({"type": "string", "pattern": r"^\d{4}-\d{2}-\d{2}"}),
]
JsonSchema = Annotated[Any, AfterValidator(_json_schema), WithJsonSchema({"type": ["object", "boolean"]})]
Name = Annotated[str, Shape(r"^[a-z0-9][a-z0-9_-]{0,63}$", "a valid name", _NAME_FIX)]
OperationName = Annotated[
    str, Shape(r"^[A-Za-z0-9_.-]{1,64}$", "a valid operation name", "use 1 to 64 letters, digits, _, . and -")
]
Scope = Annotated[str, Shape(r"^\S{1,200}$", "a scope", "write each scope as its own entry, with no spaces")]
Variable = Annotated[
    str,
    Shape(r"^[A-Za-z_][A-Za-z0-9_]{0,127}$", "the name of a variable", "give a name such as API_TOKEN, never a value"),
]
Uuid = Annotated[
    str,
    Shape(_UUID, "a UUID", "use 8-4-4-4-12 hex digits, such as 00000000-0000-0000-0000-0000000000c1"),
    AfterValidator(str.lower),
]
Version = Annotated[
    str, Shape(r"^(0|[1-9][0-9]{0,8})(\.(0|[1-9][0-9]{0,8})){2}$", "a version", "write three numbers, such as 2.1.0")
]
