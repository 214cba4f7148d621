"""This module defines the bang operators that take plain values. Those that bind a variable are in `expressions`."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from ir.tablegen.records import Dag, DagArgument, Record, unfolded_size

MAX_LENGTH = 1 << 20  # This limits the items of a list, and the characters of a string.


def as_text(value: Any) -> str:
    if isinstance(value, str | int | Record):
        return str(int(value) if isinstance(value, bool) else value)
    raise TypeError("expected a string, a number or a record")


def _items(value: Any) -> Any:
    return value.arguments if isinstance(value, Dag) else value


def _checked_length(size: int) -> int:
    if size > MAX_LENGTH:
        raise ValueError(f"{size} items are more than the limit of {MAX_LENGTH}")
    return size


def _concatenate(*parts: Any) -> Any:
    if isinstance(parts[0], list):
        _checked_length(sum(map(len, parts)))
        return [item for part in parts for item in part]
    texts = list(map(as_text, parts))
    _checked_length(sum(map(len, texts)))
    return "".join(texts)


def _range(*bounds: Any) -> list[int]:
    numbers = range(len(bounds[0])) if isinstance(bounds[0], list) else range(*bounds)
    _checked_length(len(numbers))
    return list(numbers)


def _substitute(old: Any, new: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return new if value is old else value
    _checked_length(len(value) + value.count(old) * (len(new) - len(old)))
    return value.replace(old, new)


def _interleave(items: list[Any], separator: str) -> str:
    texts = list(map(as_text, items))
    _checked_length(sum(map(len, texts)) + len(separator) * (len(texts) - 1))
    return separator.join(texts)


def _product(*factors: int) -> int:
    return reduce(lambda a, b: _wrap_to_i64(operator.index(a) * operator.index(b)), factors)


def _make_dag(head: Record, values: list[Any] | None, names: list[str] | None) -> Dag:
    size = len(values or names or [])
    pairs = zip(values or [None] * size, names or [""] * size, strict=True)
    return Dag(head, "", [DagArgument(value, name or "", head.place) for value, name in pairs], head.place)


def _position_in(dag: Dag, key: int | str) -> int:
    return key if isinstance(key, int) else [argument.name for argument in dag.arguments].index(key)


def _with_argument(dag: Dag, key: int | str, **changes: Any) -> Dag:
    arguments = list(dag.arguments)
    position = _position_in(dag, key)
    arguments[position] = arguments[position]._replace(**changes)
    return Dag(dag.operator, dag.name, arguments, dag.place)


def _divide(a: int, b: int) -> int:
    """Divides exactly, and rounds towards zero."""
    magnitude = abs(a) // abs(b)
    return magnitude if (a < 0) == (b < 0) else -magnitude


def _wrap_to_i64(number: int) -> int:
    """Wraps a number around to a signed 64-bit integer."""
    return (number + 2**63) % 2**64 - 2**63


def steps_to_read(name: str, arguments: list[Any], limit: int) -> int:
    """Estimates an operator's work on its arguments, before it starts."""
    if name in _COMPARING:
        return unfolded_size(arguments, limit)
    if name == "listremove":
        return unfolded_size(arguments[0], limit) * (1 + unfolded_size(arguments[1], limit) // 4)
    if name in _ITEM_BY_ITEM:
        return sum(len(_items(argument)) for argument in arguments if isinstance(argument, list | Dag))
    return sum(map(steps_to_copy, arguments)) if name in _SEARCHING else 0


def steps_to_copy(value: Any) -> int:
    """Estimates the work of making one copy of a value."""
    if isinstance(value, str):
        return len(value) // 64
    return len(_items(value)) // 4 if isinstance(value, list | Dag) else 0


_COMPARING = frozenset(("eq", "ne", "lt", "le", "gt", "ge", "repr"))
_ITEM_BY_ITEM = frozenset(("dag", "getdagarg", "interleave", "listflatten", "setdagarg", "setdagname"))
_SEARCHING = frozenset(("find", "subst"))
OPERATORS: dict[str, Callable[..., Any]] = {
    "add": lambda *terms: _wrap_to_i64(sum(terms)),
    "and": lambda *terms: reduce(operator.and_, terms),
    "con": lambda first, *rest: Dag(
        first.operator, first.name, _concatenate(*map(_items, (first, *rest))), first.place
    ),
    "dag": _make_dag,
    "div": _divide,
    "empty": lambda value: len(_items(value)) == 0,
    "eq": operator.eq,
    "find": lambda text, part, start=0: text.find(part, start),
    "ge": operator.ge,
    "getdagarg": lambda dag, key: dag.arguments[_position_in(dag, key)].value,
    "getdagname": lambda dag, position: dag.arguments[position].name,
    "getdagop": lambda dag: dag.operator,
    "getdagopname": lambda dag: dag.name or None,
    "gt": operator.gt,
    "head": lambda items: items[0],
    "initialized": lambda value: value is not None,
    "interleave": _interleave,
    "le": operator.le,
    "listconcat": _concatenate,
    "listflatten": lambda lists: _concatenate([], *(item if isinstance(item, list) else [item] for item in lists)),
    "listremove": lambda items, unwanted: [item for item in items if item not in unwanted],
    "listsplat": lambda value, size: [value] * _checked_length(size),
    "logtwo": lambda number: number.bit_length() - 1,
    "lt": operator.lt,
    "mul": _product,
    "ne": operator.ne,
    "not": operator.not_,
    "or": lambda *terms: reduce(operator.or_, terms),
    "range": _range,
    "repr": lambda value: _concatenate(repr(value)),
    "setdagarg": lambda dag, key, value: _with_argument(dag, key, value=value),
    "setdagname": lambda dag, key, name: _with_argument(dag, key, name=name),
    "setdagop": lambda dag, head: Dag(head, dag.name, dag.arguments, dag.place),
    "setdagopname": lambda dag, name: Dag(dag.operator, name, dag.arguments, dag.place),
    "shl": lambda a, b: _wrap_to_i64(a << b % 64),
    "size": lambda value: len(_items(value)),
    "sra": operator.rshift,
    "srl": lambda a, b: a % 2**64 >> b,
    "strconcat": _concatenate,
    "sub": operator.sub,
    "subst": _substitute,
    "substr": lambda text, start, length=MAX_LENGTH: text[start : start + length],
    "tail": lambda items: items[1:],
    "tolower": str.lower,
    "toupper": str.upper,
    "xor": lambda *terms: reduce(operator.xor, terms),
}
