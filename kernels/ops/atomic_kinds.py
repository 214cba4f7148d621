"""Defines the cases of `AtomicRMWKind`, by which an atomic or a reduction of `affine.parallel` combines two values."""

from ir.dialects.spec_tables import atomic_kinds
from kernels.algebra.arrays import full
from kernels.ops.vector.combining import CombiningKind
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import DType, Shape, ShapeError
from kernels.primitives.tensor import Tensor

# The vector dialect has the same kinds, and these under other names.
_VECTOR_NAMES = {"addf": "add", "addi": "add", "mulf": "mul", "muli": "mul", "andi": "and", "ori": "or", "xori": "xor"}
_VECTOR_NAMES |= {"maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui"}


def _name_of(kind: int) -> str:
    for name, number in atomic_kinds().items():
        if kind == number:
            return _VECTOR_NAMES.get(name, name)
    raise ShapeError(f"there is no atomic kind {kind}")


def combine(kind: int, old: Tensor, new: Tensor) -> Tensor:
    name = _name_of(kind)
    return new if name == "assign" else CombiningKind.of(name, old.dtype).reduce(new, (), old, None)


def identity(kind: int, shape: Shape, dtype: DType) -> Tensor:
    """Returns the value that a reduction starts from. A sum starts from +0."""
    combining = CombiningKind.of(_name_of(kind), dtype)
    working_type = combining.working(constant(0, dtype)).dtype
    return combining.stored(full(shape, combining.identity or 0, working_type))
