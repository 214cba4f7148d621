"""The flags of arith and math, with which an op promises something of its values and is poison otherwise."""

import math
import re

from ir.core import Op
from kernels.algebra.arrays import widened
from kernels.primitives.builders import apply
from kernels.primitives.tensor import Tensor, is_float
from kernels.primitives.undefined import poison_where


def flags_of(op: Op, attribute: str) -> list[str]:
    """`#arith.overflow<nsw, nuw>` gives `nsw` and `nuw`."""
    found = op.attributes.get(attribute)
    return re.findall(r"\w+", found.text.partition("<")[2]) if found else []


def with_fast_math(op: Op, operands: list[Tensor], result: Tensor) -> Tensor:
    """Only `nnan` and `ninf` make poison. The other flags allow a different rounding, and exact rounding is one."""
    flags = flags_of(op, "fastmath")
    floats = [x for x in (*operands, result) if is_float(x.dtype)]

    def any_is_nan() -> Tensor:
        return _any([~x.equals(x) for x in floats])

    def any_is_infinite() -> Tensor:
        return _any([apply("abs", widened(x)).equals(math.inf) for x in floats])

    if floats and ("nnan" in flags or "fast" in flags):
        result = poison_where(any_is_nan, result, f"{op.name} meets a NaN with nnan")
    if floats and ("ninf" in flags or "fast" in flags):
        result = poison_where(any_is_infinite, result, f"{op.name} meets an infinity with ninf")
    return result


def _any(conditions: list[Tensor]) -> Tensor:
    found, *rest = conditions
    for condition in rest:
        found = found | condition
    return found
