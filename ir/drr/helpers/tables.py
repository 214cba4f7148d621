"""These tables hold the stand-ins for C++, by the names that patterns call them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ir.builtin.attributes import Attribute
from ir.builtin.types import Type
from ir.core import Op
from ir.drr.errors import Unmet

F = TypeVar("F", bound=Callable[..., Any])
Helper = Callable[..., Any]

FUNCTIONS: dict[str, Helper] = {}
METHODS: dict[str, Helper] = {}  # A method gets its receiver as its first argument.
# A template gets the class in `name<class>`, and returns the helper for that class, or None if it does not know it.
TEMPLATES: dict[str, Callable[[str], Helper | None]] = {}
# An op's own builder gets the attributes of a new op that has no stated types, and returns its attributes and types.
OP_BUILDERS: dict[str, Callable[[dict[str, Attribute]], tuple[dict[str, Attribute], list[Type] | None]]] = {}


class AttributeUpdate(NamedTuple):
    """A helper returns this in place of changing an op's attributes, so that the step can undo the change."""

    op: Op
    attributes: Mapping[str, Attribute]


def update_attributes(op: Op, changes: Mapping[str, Attribute]) -> AttributeUpdate | None:
    """Returns the update that adds or overwrites some attributes of `op`, or None if there are none."""
    if not changes:
        return None
    if op.is_opaque:
        raise Unmet(f"{op.name} is in a custom syntax that we cannot write attributes into")
    return AttributeUpdate(op, {**op.attributes, **changes})


def register(table: dict[str, Any], *names: str) -> Callable[[F], F]:
    """Returns a decorator that enters a function in `table` under each of `names`."""

    def decorate(helper: F) -> F:
        table.update(dict.fromkeys(names, helper))
        return helper

    return decorate
