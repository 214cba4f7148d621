"""With a flag of arith or math, an op promises something of its values, and its result is poison otherwise."""

import math
import operator
import re
from functools import reduce

from ir.core import Op
from kernels.algebra.arrays import reduce_with, widen
from kernels.primitives.builders import apply, parts
from kernels.primitives.dtypes import is_float
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where


def flags_of(op: Op, attribute: str) -> list[str]:
    """Returns the flags in an attribute, such as `nsw` and `nuw` for `#arith.overflow<nsw, nuw>`."""
    found = op.attributes.get(attribute)
    return re.findall(r"\w+", found.text.partition("<")[2]) if found else []


def with_fast_math(op: Op, operands: list[Tensor], result: Tensor) -> Tensor:
    """Marks the poison of `nnan` and `ninf`. The other flags allow a different rounding, and exact rounding is one."""
    flags = flags_of(op, "fastmath")
    if {"nnan", "ninf", "fast"}.isdisjoint(flags):
        return result
    reals = [part for x in (*operands, result) for part in (parts(x) if x.dtype.kind == "c" else [x])]
    floats = [x for x in reals if is_float(x.dtype)]

    def in_any(marks: list[Tensor]) -> Tensor:
        marked = reduce(operator.or_, marks)
        # The scalar result of a reduction depends on every element.
        return reduce_with("or", marked, range(marked.rank)) if marked.rank > result.rank else marked

    def any_is_nan() -> Tensor:
        return in_any([~x.equals(x) for x in floats])

    def any_is_infinite() -> Tensor:
        return in_any([apply("abs", widen(x)).equals(math.inf) for x in floats])

    if floats and ("nnan" in flags or "fast" in flags):
        result = poison_where(any_is_nan, result, f"{op.name} meets a NaN with nnan")
    if floats and ("ninf" in flags or "fast" in flags):
        result = poison_where(any_is_infinite, result, f"{op.name} meets an infinity with ninf")
    return result
