"""Finds the integers in a function's code, as a meaning may treat sizes around one of them differently."""

import dis
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = {"explorer", "ir", "kernels", "numpy", "ml_dtypes", *sys.stdlib_module_names}
_MOST_ITEMS = 16  # Of a container, only so many items are read.
_MOST_OBJECTS = 5000


def integers_in(function: Callable[..., Any]) -> list[int]:
    """Returns the magnitudes above 1 in a function and in the functions and values that it uses, the nearest first."""
    found: dict[int, None] = {}
    seen: dict[tuple[int, tuple[str, ...]], object] = {}  # It keeps each object alive, so that no id is reused.
    pending: deque[tuple[object, tuple[str, ...]]] = deque([(function, ())])
    while pending and len(seen) < _MOST_OBJECTS:
        value, names = pending.popleft()
        if isinstance(value, FunctionType):
            names = _names_in(value.__code__)
        if isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer()):
            found[abs(int(value))] = None
        elif (id(value), names) not in seen:
            seen[id(value), names] = value
            pending.extend((part, names) for part in _parts(value, names))
    return [number for number in found if number > 1]


def _names_in(code: CodeType) -> tuple[str, ...]:
    """Returns the globals and attributes that some code names, with those of the functions inside it."""
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each))
    return (*code.co_names, *inner)


def _parts(value: object, names: tuple[str, ...]) -> Iterable[object]:
    """Returns what a function that uses these `names` can reach from a value in one step."""
    match value:
        case FunctionType():
            return _used_by(value, names)
        case CodeType():
            loads = dis.get_instructions(value)
            return [each.argval for each in loads if each.opcode in dis.hasconst or each.opname == "LOAD_SMALL_INT"]
        case MethodType():
            return [value.__func__, value.__self__]
        case partial():
            return [value.func, value.args, value.keywords]
        case slice() | range():
            return [value.start, value.stop, value.step]
        case Mapping():
            return list(islice(value.items(), _MOST_ITEMS))
        case tuple() | list() | set() | frozenset():
            return list(islice(value, _MOST_ITEMS))
        case np.ndarray() if value.dtype.kind in "iu":
            return list(value.flat[:_MOST_ITEMS])
        case ModuleType() if _is_library(value.__name__):
            return []
    owners = value.__mro__ if isinstance(value, type) else (value, *type(value).__mro__)
    members = [getattr(owner, "__dict__", {}) for owner in owners]
    wanted = (*names, "__wrapped__", "__call__", "__init__")
    return [each[name] for each in members for name in wanted if name in each]


def _used_by(function: FunctionType, names: tuple[str, ...]) -> list[object]:
    parts: list[object] = [vars(function).get("__wrapped__")]
    if not _is_library(function.__globals__.get("__name__", "")):
        parts += [
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            *map(function.__globals__.get, names),
        ]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                parts.append(cell.cell_contents)
    return parts


def _is_library(module_name: str) -> bool:
    return module_name.partition(".")[0] in _LIBRARIES
