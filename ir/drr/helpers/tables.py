"""These tables hold the stand-ins for C++, by the names that patterns call them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ir.builtin.attributes import Attribute
from ir.core import Op

F = TypeVar("F", bound=Callable[..., Any])
Helper = Callable[..., Any]

FUNCTIONS: dict[str, Helper] = {}
METHODS: dict[str, Helper] = {}  # A method gets its receiver as its first argument.
# A template gets the class in `name<class>`, and returns the helper for that class, or None if it does not know it.
TEMPLATES: dict[str, Callable[[str], Helper | None]] = {}


class AttributeUpdate(NamedTuple):
    """A helper returns this in place of changing an op's attributes, so that the step can undo the change."""

    op: Op
    attributes: Mapping[str, Attribute]


def register(table: dict[str, Any], *names: str) -> Callable[[F], F]:
    """Returns a decorator that enters a function in `table` under each of `names`."""

    def decorate(helper: F) -> F:
        table.update(dict.fromkeys(names, helper))
        return helper

    return decorate
