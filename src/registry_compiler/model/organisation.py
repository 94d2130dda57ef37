"""Organisations with their labels, and the grants that give one binding to many of them."""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator

from registry_compiler.model.base import Model, OneOrMore, Shape, invalid
from registry_compiler.model.binding import Binding

ORG_NAME = r"\w[\w.@-]{0,127}"
MAX_LABELS = 64

OrgName = Annotated[
    str,
    Shape(f"^{ORG_NAME}$", "an organisation's name", "use up to 128 letters, digits, _, -, @ and ."),
    AfterValidator(lambda name: unicodedata.normalize("NFC", name)),
]
LabelKey = Annotated[str, Shape(r"^\w[\w./-]{0,127}$", "a label's key", "use up to 128 letters, digits, _, -, / and .")]
Labels = Mapping[str, str]
# Label → the values that match.
LabelSelector = dict[LabelKey, OneOrMore[str]]
# `except: []` is what is left when the last exception goes.
Excepted = Annotated[OneOrMore[OrgName], WrapValidator(lambda value, handler: value if value == [] else handler(value))]

EVERYONE: Literal["all"] = "all"
_LABEL_SELECTOR: TypeAdapter[LabelSelector] = TypeAdapter(LabelSelector, config={"strict": True, "defer_build": True})


def read_selector(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    """Validate `all` or a map of labels. An empty map would select everyone, which must be said in so many words."""
    if value == EVERYONE:
        return handler(value)
    if not isinstance(value, dict) or not value:
        raise invalid("must be `all`, or a map of labels", "write all, or labels such as {plan: [pro, enterprise]}")
    return _LABEL_SELECTOR.validate_python(value)


def matches(selector: LabelSelector | Literal["all"], labels: Labels) -> bool:
    """Whether every label of the selector has one of its values."""
    return isinstance(selector, str) or all(labels.get(key) in values for key, values in selector.items())


class Organisation(Model):
    """A customer or team that can be given access."""

    name: OrgName
    """What callers give as `org`, and the name of its folder under `bindings/`."""
    labels: dict[LabelKey, str] = Field(default={}, max_length=MAX_LABELS)
    """Text by which grants and policies select it, and which `{org.labels.KEY}` stands for."""


class Grant(Binding):
    """A binding for every organisation that it selects. An organisation's own binding replaces it."""

    to: Annotated[Literal["all"] | LabelSelector, WrapValidator(read_selector)]
    """`all`, or labels that must all match. A list stands for any of its values."""
    excepted: Excepted = Field(default=[], alias="except")
    """Organisations that do not get it, although their labels match."""

    def selects(self, org: str, labels: Labels) -> bool:
        return matches(self.to, labels) and org not in self.excepted
