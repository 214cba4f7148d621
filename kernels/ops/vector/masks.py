"""Lowers the ops that make masks, and `vector.mask`, which hands one to the op that it holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernels.algebra.arrays import full, iota, where
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import built_in_lowering
from kernels.definitions.values import TracedValue
from kernels.ops.vector.common import lowers_fixed_length
from kernels.primitives.builders import reshape
from kernels.primitives.dtypes import BOOL, I64, Shape, ShapeError, Unsupported
from kernels.primitives.tensor import Operand, Tensor

_MASKING = "vector.mask"
_WITH_PASSTHRU = "vector.transfer_read"
_MASKABLE = (
    *("vector.transfer_read", "vector.transfer_write", "vector.gather"),
    *("vector.reduction", "vector.multi_reduction", "vector.contract", "vector.outerproduct"),
)


@dataclass(frozen=True)
class _MaskedContext(LoweringContext):
    """A _MaskedContext is the context of the op in a `vector.mask`."""

    mask: Tensor
    passthru: Tensor | None


def checked_mask(mask: Tensor, shape: Sequence[int]) -> Tensor:
    if mask.dtype != BOOL or mask.shape != tuple(shape):
        raise ShapeError(f"it needs a mask of shape {list(shape)}, not {mask}")
    return mask


def intersection(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """Intersects two masks, of which None leaves every lane on."""
    if first is None:
        return second
    return first if second is None else first & second


def enclosing_mask(context: LoweringContext, shape: Sequence[int]) -> Tensor | None:
    """Returns the mask of the `vector.mask` around an op, which must have `shape`, or None if there is none."""
    if isinstance(context, _MaskedContext):
        return checked_mask(context.mask, shape)
    if context.op.parent and context.op.parent.name == _MASKING:
        raise Unsupported(f"it runs only as a part of its {_MASKING}")
    return None


def with_passthru(context: LoweringContext, lanes: Tensor | None, result: Tensor) -> Tensor:
    """Takes what is off `lanes` from the passthru of the `vector.mask` around an op, if it has one."""
    if lanes is None or not isinstance(context, _MaskedContext) or context.passthru is None:
        return result
    if context.passthru.shape != result.shape:
        raise ShapeError(f"its passthru {context.passthru} is not like its result {result}")
    return where(lanes, result, context.passthru)


@lowers_fixed_length(_MASKING)
def masked(mask: Tensor, passthru: Tensor | None = None, *, context: LoweringContext) -> list[TracedValue]:
    """Lowers the op that it holds as a part of itself, so that a check never sees that op without the mask."""
    *held, terminator = context.op.body
    lookup = context.tracer.lookup
    if not held:
        yielded = [lookup(value) for value in terminator.operands]
        return yielded if passthru is None else [where(mask, x, passthru) for x in yielded]
    op = held[0]
    if len(held) > 1 or list(terminator.operands) != op.results:
        raise ShapeError("it must hold one op, and yield the results of that op")
    lowering = built_in_lowering(op.name)
    if op.name not in _MASKABLE or op.is_opaque or lowering is None:
        raise Unsupported(f"we do not know how {op.name} is masked")
    if passthru is not None and op.name != _WITH_PASSTHRU:
        raise ShapeError(f"{op.name} takes no passthru")
    return lowering.apply(_MaskedContext(op, context.tracer, mask, passthru), [lookup(value) for value in op.operands])


def _leading_corner(shape: Shape, sizes: Sequence[Operand]) -> Tensor:
    """Marks the elements whose index along each axis is below that axis's size."""
    axes = shape or (1,)  # A 0-D mask has one size too.
    if len(sizes) != len(axes):
        raise ShapeError(f"a mask of shape {list(shape)} needs {len(axes)} sizes, not {len(sizes)}")
    mask = full(axes, True, BOOL)
    for axis, size in enumerate(sizes):
        mask = mask & (iota(axes, axis, I64) < size)
    return reshape(mask, shape)


@lowers_fixed_length("vector.create_mask")
def create_mask(*sizes: Tensor, context: LoweringContext) -> Tensor:
    return _leading_corner(context.shape(), sizes)


@lowers_fixed_length("vector.constant_mask")
def constant_mask(*, context: LoweringContext, mask_dim_sizes: Sequence[int]) -> Tensor:
    return _leading_corner(context.shape(), mask_dim_sizes)
