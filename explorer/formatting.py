"""Formats numbers, arrays, types and ops as short text, for the window and the command line alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value

if TYPE_CHECKING:
    from kernels.primitives.dtypes import Array

SIGNS = {"added": "+", "removed": "−", "changed": "~"}
_MAX_ELEMENTS_IN_FULL = 32
_MAX_SPARSE_ELEMENTS = 8
_MAX_BOUND_ITEMS = 8


def element_text(scalar: Any, digits: int = 7) -> str:
    """Formats a NumPy scalar. A float is rounded to some significant digits."""
    if scalar.dtype.kind in "biuc" or "int" in scalar.dtype.name:
        return str(scalar).lower()
    return f"{float(scalar):.{digits}g}"


def array_text(array: Array) -> str:
    """Formats an array on one line. A large one is abridged or, if it is sparse, given by its nonzero elements."""
    import numpy as np

    if array.size > _MAX_ELEMENTS_IN_FULL:
        nonzero = np.argwhere(array != 0)
        if len(nonzero) <= _MAX_SPARSE_ELEMENTS:
            zeros = f"{shape_text(array.shape)} zeros"
            others = ", ".join(f"{index} = {element_text(array[tuple(index)])}" for index in nonzero.tolist())
            return f"{zeros} but for {others}" if others else zeros
    text = np.array2string(
        array, separator=", ", threshold=_MAX_ELEMENTS_IN_FULL, edgeitems=2, formatter={"all": element_text}
    )
    return " ".join(text.split())


def duration_text(seconds: float) -> str:
    """Formats a time to about three digits, in s, ms or µs."""
    if seconds >= 1:
        unit, scale = "s", 1.0
    elif seconds >= 1e-3:
        unit, scale = "ms", 1e-3
    else:
        unit, scale = "µs", 1e-6
    if seconds >= 100 * scale:
        decimals = 0
    elif seconds >= 10 * scale:
        decimals = 1
    else:
        decimals = 2
    return f"{seconds / scale:.{decimals}f} {unit}"


def shape_text(shape: Sequence[int | None], separator: str = "×") -> str:
    """Formats a ranked shape as `?×768`."""
    return separator.join("?" if size is None else str(size) for size in shape)


@lru_cache(maxsize=4096)
def type_text(type: Type) -> str:
    """Formats a type as `3×1×i32`. Most tensors are f32, so a matrix of it is just `128×768`."""
    if type.is_resource:
        return f"ref {type_text(type.subtype)}" if type.subtype else "ref"
    element = "" if type.element == UNKNOWN.element else shortened(type.element.lstrip("!").partition("<")[0], 18)
    if type.shape is None:
        return f"*×{element}" if element else ""
    sizes = shape_text(type.shape)
    if element == "f32" and len(type.shape) > 1:
        return sizes
    return "×".join(filter(None, (sizes, element)))


def results_text(op: Op) -> str:
    """Formats the types of an op's results."""
    return ", ".join(type_text(result.type) for result in op.results)


def mnemonic(op_name: str) -> str:
    """Returns an op's name without its dialect."""
    return op_name.partition(".")[2]


def op_label(op: Op) -> str:
    """Returns what the source calls an op: its node name, or else the SSA name of its first result."""
    return op.label or (op.results[0].name.removesuffix("#0") if op.results else "")


def bindings_text(bindings: Mapping[str, Any]) -> str:
    """Formats what a pattern's names are bound to, as `$x = %0, $axis = 1`."""
    return ", ".join(f"${name} = {_binding_text(bound)}" for name, bound in bindings.items() if bound is not None)


def _binding_text(bound: Any) -> str:
    if isinstance(bound, list):
        items = [_binding_text(item) for item in bound[:_MAX_BOUND_ITEMS]]
        if len(bound) > _MAX_BOUND_ITEMS:
            items.append("…")
        return f"[{', '.join(items)}]"
    if isinstance(bound, Op):
        return op_label(bound) or bound.name
    return bound.name if isinstance(bound, Value) else str(bound)


def counted(count: int, noun: str) -> str:
    """Formats a count with its noun, as `1 op` or `2 passes`."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("ch", "ss")) else "s"
    return f"{count:,} {noun}{ending}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Lists the first few names, and counts the rest."""
    text = ", ".join(names[:most])
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def shortened(text: str, width: int) -> str:
    """Truncates a text to a width, with an ellipsis."""
    return text if len(text) <= width else text[: width - 1] + "…"
