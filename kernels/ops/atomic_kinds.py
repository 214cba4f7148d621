"""Defines the cases of `AtomicRMWKind`, by which an atomic or a reduction combines two values, as arith's ops."""

import numpy as np

from ir.core import Op
from ir.dialects.spec_tables import atomic_kinds
from kernels.algebra.arrays import identity_of
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import built_in_lowering
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import BOOL, DType, ShapeError
from kernels.primitives.tensor import Tensor

_MNEMONICS = {"maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui"}  # The others are the kind's name.
_IDENTITIES = {
    0: ("addf", "addi", "maxu", "ori", "xori"),
    1: ("mulf", "muli"),
    -1: ("andi", "minu"),
    np.nan: ("maxnumf", "minnumf"),
}


def _name_of(kind: int) -> str:
    for name, number in atomic_kinds().items():
        if kind in (name, number):
            return name
    raise ShapeError(f"there is no atomic kind {kind}")


def combine(context: LoweringContext, kind: int, old: Tensor, new: Tensor) -> Tensor:
    name = _name_of(kind)
    if name == "assign":
        return new
    op = Op(f"arith.{_MNEMONICS.get(name, name)}")
    lowering = built_in_lowering(op.name)
    assert lowering
    result: Tensor = lowering.apply(LoweringContext(op, context.tracer), [old, new])[0]
    return result


def identity(kind: int, dtype: DType) -> Tensor:
    """Returns the value that a reduction starts from."""
    name = _name_of(kind)
    if name == "assign":
        raise ShapeError("assign is not a reduction")
    for number, names in _IDENTITIES.items():
        if name in names:
            return constant(number, dtype)
    if dtype == BOOL:  # As a signed number, true is -1.
        return constant(name == "maxs")
    return identity_of("maximum" if name.startswith("max") else "minimum", dtype)
