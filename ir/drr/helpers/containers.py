"""These stand in for the containers and algorithms of C++ and LLVM. A container is a list."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ir.builtin.attributes import Attribute
from ir.drr.errors import Unmet
from ir.drr.helpers.conversions import element_count, flat_elements, is_elements, item_at, last_of, python_value
from ir.drr.helpers.integers import INT64, UINT64, CInt
from ir.drr.helpers.numbers import APInt, EnumValue
from ir.drr.helpers.tables import FUNCTIONS, METHODS, register


class Iterator(list[Any]):
    """An Iterator is the list of the items that it has left. It keeps them all, so that it can step back."""

    def __init__(self, items: Sequence[Any], position: int) -> None:
        if not 0 <= position <= len(items):
            raise Unmet("an iterator leaves its container")
        super().__init__(items[position:])
        self._items, self._position = items, position

    def __add__(self, steps: int) -> "Iterator":  # type: ignore[override]
        return Iterator(self._items, self._position + steps)

    def __sub__(self, other: "int | Iterator") -> "int | Iterator":
        return len(other) - len(self) if isinstance(other, list) else self + -other


def items_of(container: Any) -> list[Any]:
    """Returns what a loop over a container gives, which for an `ArrayAttr` is attributes."""
    if isinstance(container, list):
        return container
    if isinstance(container, Attribute) and container.elements is not None:
        return container.elements
    return flat_elements(container)


def are_equal(a: Any, b: Any) -> bool:
    """Implements `==`, with the overloads that compare two kinds of thing."""
    if isinstance(a, APInt) and isinstance(b, APInt) and a.width != b.width:
        raise Unmet(f"integers of {a.width} and {b.width} bits are compared")
    for one, other in ((a, b), (b, a)):
        if isinstance(other, str) and isinstance(one, Attribute):
            return bool(one.text.startswith('"') and one.value == other)
        if isinstance(other, str) and isinstance(one, EnumValue):
            return one.spelling == other
        if type(other) is int and isinstance(one, APInt):
            return one.unsigned == other % 2**64
    return bool(a == b)


def _range(*bounds: Any) -> list[Any]:
    """Returns the items of one container, or those between two iterators."""
    items = items_of(bounds[0])
    return items if len(bounds) == 1 else items[: len(items) - len(bounds[1])]


@register(FUNCTIONS, "ArrayRef", "ValueRange", "TypeRange")
def _array_ref(*arguments: Any) -> list[Any]:
    if len(arguments) == 1 and not isinstance(arguments[0], list):
        return [arguments[0]]
    return list(_range(*arguments)) if arguments else []


@register(METHODS, "size")
def _size(container: Any) -> int:
    """Returns a `size_t`, except for the dense attributes, whose sizes are signed."""
    if is_elements(container):
        return element_count(container)
    is_dense_array = isinstance(container, Attribute) and container.summary(8).startswith("array<")
    return CInt(len(python_value(container)), INT64 if is_dense_array else UINT64)


def _slice(items: Sequence[Any], start: int, count: int) -> Sequence[Any]:
    if start < 0 or count < 0 or start + count > len(items):
        raise Unmet(f"there are only {len(items)} items")
    return items[start : start + count]


@register(METHODS, "slice")
def _slice_method(items: Sequence[Any], start: int, extent: int | None = None) -> Sequence[Any]:
    """Slices an `ArrayRef`, which takes a count, or a `StringRef`, which takes an end and clamps it."""
    if isinstance(items, str):
        return items[start:extent]
    return _slice(items, start, len(items) - start if extent is None else extent)


def _begin(container: Any) -> Iterator:
    return Iterator(items_of(container), 0)


def _end(container: Any) -> Iterator:
    items = items_of(container)
    return Iterator(items, len(items))


FUNCTIONS.update(
    StringRef=lambda text="": text,
    all_equal=lambda items: all(are_equal(a, b) for a, b in pairwise(items_of(items))),
    all_of=lambda *arguments: all(map(arguments[-1], _range(*arguments[:-1]))),
    any_of=lambda *arguments: any(map(arguments[-1], _range(*arguments[:-1]))),
    begin=_begin,
    count_if=lambda *arguments: sum(map(bool, map(arguments[-1], _range(*arguments[:-1])))),
    distance=lambda first, last: len(first) - len(last),
    end=_end,
    hasSingleElement=lambda items: _size(items) == 1,
    is_contained=lambda items, wanted: any(are_equal(item, wanted) for item in items_of(items)),
    is_sorted=lambda *bounds: _range(*bounds) == sorted(_range(*bounds)),
    map_range=lambda items, function: list(map(function, items_of(items))),
    none_of=lambda *arguments: not any(map(arguments[-1], _range(*arguments[:-1]))),
    reverse=lambda items: items_of(items)[::-1],
    to_vector=items_of,
)
METHODS.update(
    asArrayRef=flat_elements,
    back=lambda items: last_of(items_of(items)),
    begin=_begin,
    drop_back=lambda items, count=1: _slice(items, 0, len(items) - count),
    drop_front=lambda items, count=1: _slice(items, count, len(items) - count),
    empty=lambda items: _size(items) == 0,
    end=_end,
    ends_with=str.endswith,
    eq=are_equal,
    equals=are_equal,
    front=lambda items: item_at(items_of(items), 0),
    starts_with=str.startswith,
    str=python_value,
    take_back=lambda items, count=1: items[max(0, len(items) - count) :],
    take_front=lambda items, count=1: items[:count],
    vec=list,
)
