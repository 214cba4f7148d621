"""Numbers, arrays, types and ops as short text, for the window and the command line alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value

if TYPE_CHECKING:
    from kernels.primitives.tensor import Array

SIGNS = {"added": "+", "removed": "−", "changed": "~"}
_SHOWN_WHOLE = 32  # elements


def element_text(scalar: Any, digits: int = 7) -> str:
    if scalar.dtype.kind in "biuc" or "int" in scalar.dtype.name:
        return str(scalar).lower()
    return f"{float(scalar):.{digits}g}"


def array_text(array: Array) -> str:
    import numpy as np

    if array.size > _SHOWN_WHOLE and len(places := np.argwhere(array != 0)) <= 8:
        others = "".join(f", {place} = {element_text(array[tuple(place)])}" for place in places.tolist())
        return f"{'×'.join(map(str, array.shape))} zeros{others.replace(',', ' but for', 1)}"
    text = np.array2string(array, separator=", ", threshold=_SHOWN_WHOLE, edgeitems=2, formatter={"all": element_text})
    return " ".join(text.split())


def duration_text(seconds: float) -> str:
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.{0 if seconds >= 100 * size else 1 if seconds >= 10 * size else 2}f} {unit}"


@lru_cache(maxsize=4096)
def type_text(type: Type) -> str:
    """Such as `3×1×i32`. Most tensors are f32, so a matrix of it is just `128×768`."""
    if type.is_resource:
        return f"ref {type_text(type.subtype)}" if type.subtype else "ref"
    element = "" if type.element == UNKNOWN.element else shortened(type.element.lstrip("!").partition("<")[0], 18)
    sizes = "*" if type.shape is None else "×".join("?" if size is None else str(size) for size in type.shape)
    if type.shape is None and not element:
        return ""
    return sizes if element == "f32" and len(type.shape or ()) > 1 else "×".join(filter(None, (sizes, element)))


def results_text(op: Op) -> str:
    return ", ".join(type_text(result.type) for result in op.results)


def op_label(op: Op) -> str:
    """What the text calls an op: its node name, or its first result."""
    return op.label or (op.results[0].name.removesuffix("#0") if op.results else "")


def bindings_text(bindings: Mapping[str, Any]) -> str:
    def text(item: Any) -> str:
        if isinstance(item, list):
            return f"[{', '.join(map(text, item[:8]))}{', …' * (len(item) > 8)}]"
        return (
            op_label(item) or item.name if isinstance(item, Op) else item.name if isinstance(item, Value) else str(item)
        )

    return ", ".join(f"${name} = {text(item)}" for name, item in bindings.items() if item is not None)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('ch', 'ss')) else 's'}"


def listed(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
