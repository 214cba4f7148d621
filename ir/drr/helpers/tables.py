"""The tables of helpers, and the conversions that they share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ir.attributes import Attribute
from ir.core import Op, Value
from ir.dialects.signatures import is_constant
from ir.types import Type

F = TypeVar("F", bound=Callable[..., Any])
Helper = Callable[..., Any]
FUNCTIONS: dict[str, Helper] = {}
METHODS: dict[str, Helper] = {}  # the receiver is the first argument
TEMPLATES: dict[str, Callable[[str], Helper | None]] = {}  # from the class in `name<class>`, if that is one we know
DYNAMIC = -(2**63)


class Reattribution(NamedTuple):
    """What a helper returns to change an op's attributes, so that the step can take that back."""

    op: Op
    attributes: Mapping[str, Attribute]


def named(table: dict[str, Any], *names: str) -> Callable[[F], F]:
    def register(helper: F) -> F:
        table.update(dict.fromkeys(names, helper))
        return helper

    return register


def as_value(item: Value | Op) -> Value:
    return item.results[0] if isinstance(item, Op) else item


def as_op(item: Value | Op) -> Op | None:
    return item if isinstance(item, Op) else item.producer


def type_of(item: Value | Op | Attribute | Type) -> Type:
    type = item if isinstance(item, Type) else item.type if isinstance(item, Attribute) else as_value(item).type
    if type is None:
        raise ValueError(f"{item} has no type")
    return type


def shape_of(item: Value | Op | Attribute | Type) -> list[int]:
    if (shape := type_of(item).shape) is None:
        raise ValueError(f"{type_of(item)} has no rank")
    return [DYNAMIC if size is None else size for size in shape]


def plain(item: Any) -> Any:
    return item.value if isinstance(item, Attribute) else item


def constant_of(item: Value | Op | Attribute) -> Attribute:
    """An attribute itself, or that of the constant op behind a value."""
    if isinstance(item, Attribute):
        return item
    if not (op := as_op(item)) or not is_constant(op):
        raise ValueError(f"{item} is not a constant")
    return op.attributes["value"]


def numbers(item: Any) -> list[Any]:
    """The elements of a list, an attribute or a constant, in a flat list."""
    value = item if isinstance(item, list) else constant_of(item).value
    return list(value.reshape(-1).tolist() if hasattr(value, "reshape") else value)


def dense(values: Any, element: Type | str) -> Attribute:
    import numpy as np

    if (dtype := Type.of(str(element)).dtype) is None:
        raise ValueError(f"there is no constant of type {element}")
    return Attribute.of(np.array(values).astype(dtype))


def all_equal(item: Any, number: float) -> bool:
    """As the constant's own type rounds `number`."""
    array = constant_of(item).value
    return bool((array == dense(number, type_of(item).element).value).all()) and (
        number == int(number) or "float" in array.dtype.name
    )
