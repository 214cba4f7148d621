"""Lowers the ops of linalg that have no body: `pack`, `unpack` and `softmax`."""

from collections.abc import Sequence

from kernels.algebra.affine import mixed_indices, static
from kernels.algebra.arrays import move_axis, normalize_axis, slice_ranges, transpose
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.linalg.nests import Shaped, check_shaped, contents_of, deliver
from kernels.ops.tf_activations import softmax as softmax_of_rows
from kernels.primitives.builders import Padding, pad, reshape
from kernels.primitives.dtypes import Shape, ShapeError
from kernels.primitives.tensor import Tensor

Ints = Sequence[int]


class _Tiling:
    """A _Tiling relates a plain shape to a packed one, by way of a split shape in which each tile follows its axis."""

    def __init__(self, plain: Shape, packed: Shape, tiled_axes: Ints, outer_order: Ints) -> None:
        rank = len(plain)
        outer_order = list(outer_order or range(rank))
        has_distinct_axes = len(set(tiled_axes) & set(range(rank))) == len(tiled_axes)
        if len(packed) != rank + len(tiled_axes) or not has_distinct_axes or sorted(outer_order) != list(range(rank)):
            raise ShapeError(f"{list(plain)} cannot be tiled along {list(tiled_axes)} to give {list(packed)}")
        self.packed_axes: list[int] = []  # This has the axis of the packed shape for each of the split shape.
        self.padded: list[int] = []
        for axis, size in enumerate(plain):
            self.packed_axes.append(outer_order.index(axis))
            count, tile = packed[self.packed_axes[-1]], 1
            if axis in tiled_axes:
                self.packed_axes.append(rank + tiled_axes.index(axis))
                tile = packed[self.packed_axes[-1]]
            if count * tile < size or (axis not in tiled_axes and count != size):
                raise ShapeError(f"axis {axis} of {list(plain)} does not fit {count} tiles of {tile}")
            self.padded.append(count * tile)
        self.split = [packed[axis] for axis in self.packed_axes]


def _check_tiles(packed: Shape, static_tiles: Ints, dynamic_tiles: Sequence[Tensor]) -> None:
    (mixed,) = mixed_indices([static_tiles], dynamic_tiles)
    tiles = [static(tile) for tile in mixed]
    if tiles != list(packed[len(packed) - len(tiles) :]):
        raise ShapeError(f"the shape {list(packed)} does not end in the tiles {tiles}")


@lowers("linalg.pack", "tensor.pack")
def pack(
    source: Shaped,
    output: Shaped,
    *scalars: Tensor,
    context: LoweringContext,
    inner_dims_pos: Ints,
    static_inner_tiles: Ints,
    outer_dims_perm: Ints = (),
) -> list[Tensor]:
    check_shaped([source, output])
    has_padding = len(scalars) > sum(tile < 0 for tile in static_inner_tiles)
    _check_tiles(output.shape, static_inner_tiles, scalars[1:] if has_padding else scalars)
    x = contents_of(source, context)
    tiling = _Tiling(x.shape, output.shape, inner_dims_pos, outer_dims_perm)
    if has_padding:
        x = pad(x, scalars[0], [Padding(0, padded - size) for padded, size in zip(tiling.padded, x.shape, strict=True)])
    elif list(x.shape) != tiling.padded:
        raise ShapeError(f"it needs a padding value, as the tiles do not divide {x}")
    order = [tiling.packed_axes.index(axis) for axis in range(output.rank)]
    return deliver(transpose(reshape(x, tiling.split), order), output, context)


@lowers("linalg.unpack", "tensor.unpack")
def unpack(
    source: Shaped,
    output: Shaped,
    *tiles: Tensor,
    context: LoweringContext,
    inner_dims_pos: Ints,
    static_inner_tiles: Ints,
    outer_dims_perm: Ints = (),
) -> list[Tensor]:
    check_shaped([source, output])
    _check_tiles(source.shape, static_inner_tiles, tiles)
    tiling = _Tiling(output.shape, source.shape, inner_dims_pos, outer_dims_perm)
    padded = reshape(transpose(contents_of(source, context), tiling.packed_axes), tiling.padded)
    return deliver(slice_ranges(padded, [range(size) for size in output.shape]), output, context)


@lowers("linalg.softmax")
def softmax(source: Shaped, output: Shaped, *, context: LoweringContext, dimension: int) -> list[Tensor]:
    check_shaped([source, output])
    axis, last = normalize_axis(dimension, source.rank), source.rank - 1
    rows = move_axis(contents_of(source, context), axis, last)
    return deliver(move_axis(softmax_of_rows(rows), last, axis), output, context)
