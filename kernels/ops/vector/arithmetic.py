"""Lowers the vector dialect's reductions, scans and products."""

import string
from collections.abc import Sequence

from ir.builtin.affine import AffineDimExpr, AffineMap
from kernels.algebra.arrays import convert, expand_dims, slice_in_dim, squeeze, transpose, where, widen
from kernels.algebra.einsum import einsum
from kernels.algebra.scans import associative_scan
from kernels.algebra.signless import signed, wrap_to
from kernels.definitions.context import LoweringContext
from kernels.definitions.flags import with_fast_math
from kernels.ops.vector.combining import CombiningKind
from kernels.ops.vector.common import lowers_fixed_length
from kernels.ops.vector.masks import enclosing_mask
from kernels.primitives.builders import broadcast_in_dim, concatenate, constant
from kernels.primitives.dtypes import DType, ShapeError, Unsupported, bit_width, is_float
from kernels.primitives.tensor import Tensor


@lowers_fixed_length("vector.fma")
def multiply_add(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return convert(widen(a) * widen(b) + widen(c), c.dtype)


@lowers_fixed_length("vector.reduction")
def reduction(x: Tensor, accumulator: Tensor | None = None, *, context: LoweringContext, kind: str) -> list[Tensor]:
    mask = enclosing_mask(context, x.shape)
    result = CombiningKind.of(kind, x.dtype).reduce(x, range(x.rank), accumulator, mask)
    # Fast-math flags promise nothing of the lanes that are off.
    active = x if mask is None else where(mask, x, 0)
    return [with_fast_math(context.op, [active] if accumulator is None else [active, accumulator], result)]


@lowers_fixed_length("vector.multi_reduction")
def multi_reduction(
    x: Tensor, accumulator: Tensor, *, context: LoweringContext, kind: str, reduction_dims: Sequence[int]
) -> Tensor:
    if any(axis not in range(x.rank) for axis in reduction_dims):
        raise ShapeError(f"{x} lacks one of the axes {list(reduction_dims)}")
    mask = enclosing_mask(context, x.shape)
    return CombiningKind.of(kind, x.dtype).reduce(x, sorted(set(reduction_dims)), accumulator, mask)


@lowers_fixed_length("vector.scan")
def scan(x: Tensor, initial: Tensor, *, kind: str, reduction_dim: int, inclusive: bool) -> list[Tensor]:
    """Returns the scan and its last slice. As in MLIR's lowering, only an exclusive scan uses the initial value."""
    axis = reduction_dim
    if axis not in range(x.rank) or initial.shape != x.shape[:axis] + x.shape[axis + 1 :]:
        raise ShapeError(f"{x} cannot be scanned along axis {axis} from {initial}")
    last = x.shape[axis] - 1
    if not inclusive:
        x = concatenate([expand_dims(initial, axis), slice_in_dim(x, axis, range(last))], axis)
    combining = CombiningKind.of(kind, x.dtype)
    x = combining.working(x)
    result = combining.stored(associative_scan(combining.combine, x, axis, constant(combining.identity, x.dtype)))
    return [result, squeeze(slice_in_dim(result, axis, range(last, last + 1)), [axis])]


def _product(a: Tensor, b: Tensor) -> Tensor:
    return a * b if is_float(a.dtype) else wrap_to(signed(a) * signed(b), a.dtype)


@lowers_fixed_length("vector.outerproduct")
def outer_product(
    lhs: Tensor, rhs: Tensor, accumulator: Tensor | None = None, *, context: LoweringContext, kind: str = "add"
) -> Tensor:
    if lhs.rank != 1 or rhs.rank > 1:
        raise ShapeError(f"it takes a 1-D vector and a 1-D vector or a scalar, not {lhs} and {rhs}")
    product = _product(expand_dims(lhs, 1) if rhs.rank else lhs, rhs)
    mask = enclosing_mask(context, product.shape)
    if accumulator is None:
        return product
    return CombiningKind.of(kind, product.dtype).reduce(product, [], accumulator, mask)


def _promoted(x: Tensor, dtype: DType) -> Tensor:
    """Extends an operand of a contraction to the type of the accumulator. An integer is sign-extended."""
    if x.dtype == dtype:
        return x
    if is_float(x.dtype) != is_float(dtype) or bit_width(x.dtype) >= bit_width(dtype):
        raise Unsupported(f"MLIR does not say how {x} is promoted to {dtype.name}")
    return convert(x, dtype) if is_float(dtype) else wrap_to(signed(x), dtype)


def _loops_of(indexing_map: str, x: Tensor, loop_count: int) -> list[int]:
    """Returns the loop that runs along each axis of an operand."""
    parsed = AffineMap.parse(indexing_map)
    loops = [result.position for result in parsed.results if isinstance(result, AffineDimExpr)]
    if parsed.dim_count != loop_count or not len(set(loops)) == len(parsed.results) == x.rank:
        raise ShapeError(f"{parsed} does not give each axis of {x} its own one of {loop_count} loops")
    return loops


def _loop_sizes(operands: Sequence[Tensor], loops: Sequence[Sequence[int]], loop_count: int) -> list[int]:
    sizes: dict[int, int] = {}
    for x, own_loops in zip(operands, loops, strict=True):
        for loop, size in zip(own_loops, x.shape, strict=True):
            if sizes.setdefault(loop, size) != size:
                raise ShapeError(f"its operands give loop {loop} the sizes {sizes[loop]} and {size}")
    if len({*loops[0], *loops[1]}) != loop_count:
        raise ShapeError("each of its loops must run along one of its first two operands")
    return [sizes[loop] for loop in range(loop_count)]


@lowers_fixed_length("vector.contract")
def contract(
    lhs: Tensor,
    rhs: Tensor,
    accumulator: Tensor,
    *,
    context: LoweringContext,
    indexing_maps: Sequence[str],
    iterator_types: Sequence[str],
    kind: str = "add",
) -> Tensor:
    if len(indexing_maps) != 3:
        raise ShapeError(f"it needs 3 indexing maps, but has {len(indexing_maps)}")
    operands, loop_count = (lhs, rhs, accumulator), len(iterator_types)
    loops = [_loops_of(text, x, loop_count) for text, x in zip(indexing_maps, operands, strict=True)]
    sizes = _loop_sizes(operands, loops, loop_count)
    combining, mask = CombiningKind.of(kind, accumulator.dtype), enclosing_mask(context, sizes)
    lhs, rhs = _promoted(lhs, accumulator.dtype), _promoted(rhs, accumulator.dtype)
    if kind == "add" and mask is None:
        subscripts = ["".join(string.ascii_letters[loop] for loop in own_loops) for own_loops in loops]
        total = einsum("{},{}->{}".format(*subscripts), [combining.working(lhs), combining.working(rhs)])
        return combining.stored(combining.working(accumulator) + total)
    # The products are laid out with the accumulator's axes first, and then those that are reduced.
    order = [*loops[2], *(loop for loop in range(loop_count) if loop not in loops[2])]
    products = _product(broadcast_in_dim(lhs, sizes, loops[0]), broadcast_in_dim(rhs, sizes, loops[1]))
    ordered_mask = None if mask is None else transpose(mask, order)
    return combining.reduce(transpose(products, order), range(accumulator.rank, loop_count), accumulator, ordered_mask)
