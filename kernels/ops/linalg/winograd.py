"""Lowers the three transforms of a Winograd convolution, F(m, r), which gives m outputs at a time from a filter of r.

Each applies one matrix along the height and along the width, but leaves alone an axis of size 1.
"""

from typing import NamedTuple

import numpy as np

from kernels.algebra.arrays import move_axis, transpose
from kernels.algebra.contraction import contract
from kernels.algebra.windows import WindowDimension, sliding_windows
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.ops.linalg.nests import deliver
from kernels.primitives.builders import constant, reshape
from kernels.primitives.dtypes import ShapeError, Unsupported, is_float
from kernels.primitives.tensor import Tensor


class _Matrix(NamedTuple):
    numerators: str  # A semicolon ends each row.
    denominator: int

    def values(self) -> np.ndarray:
        return np.array([row.split() for row in self.numerators.split(";")], float) / self.denominator


class _Algorithm(NamedTuple):
    """An _Algorithm has the matrices G, Bᵀ and Aᵀ, scaled as MLIR scales them, since one op's result shows that."""

    for_filter: _Matrix
    for_input: _Matrix
    for_output: _Matrix


# These are F(2, 3), F(4, 3) and F(2, 5), in the order of the enum.
_ALGORITHMS = [
    _Algorithm(
        _Matrix("-2 0 0; 1 -1 1; 1 1 1; 0 0 2", 2),
        _Matrix("-1 0 1 0; 0 -1 1 0; 0 1 1 0; 0 -1 0 1", 1),
        _Matrix("1 1 1 0; 0 -1 1 1", 1),
    ),
    _Algorithm(
        _Matrix("12 0 0; -4 4 -4; -4 -4 -4; 1 -2 4; 1 2 4; 0 0 12", 12),
        _Matrix("4 0 -5 0 1 0; 0 4 -4 -1 1 0; 0 -4 -4 1 1 0; 0 4 -2 -4 2 0; 0 -4 -2 4 2 0; 0 4 0 -5 0 1", 16),
        _Matrix("4 8 8 4 4 0; 0 -8 8 -8 8 0; 0 8 8 16 16 0; 0 -8 8 -32 32 16", 1),
    ),
    _Algorithm(
        _Matrix("60 0 0 0 0; 10 -10 10 -10 10; -10 -10 -10 -10 -10; -16 8 -4 2 -1; 1 2 4 8 16; 0 0 0 0 60", 60),
        _Matrix("2 3 -4 -3 2 0; 0 2 1 -5 2 0; 0 -2 -5 -1 2 0; 0 4 -2 -4 2 0; 0 -2 -4 2 4 0; 0 2 3 -4 -3 2", 16),
        _Matrix("8 16 16 32 16 0; 0 -16 16 -16 32 8", 1),
    ),
]


def _algorithm(fmr: int, x: Tensor, rank: int) -> _Algorithm:
    if fmr not in range(len(_ALGORITHMS)) or not is_float(x.dtype):
        raise Unsupported(f"we know no Winograd algorithm {fmr} on {x.dtype.name}")
    if x.rank != rank:
        raise ShapeError(f"it needs an operand of rank {rank}, not {x}")
    return _ALGORITHMS[fmr]


def _transform(x: Tensor, matrix: _Matrix) -> Tensor:
    """Multiplies along the first two axes."""
    for axis in (0, 1):
        if x.shape[axis] != 1:
            x = move_axis(contract(constant(matrix.values(), x.dtype), x, ([1], [axis])), 0, axis)
    return x


@lowers("linalg.winograd_filter_transform")
def filter_transform(x: Tensor, output: Tensor, *, context: LoweringContext, fmr: int) -> list[Tensor]:
    """Takes [F, H, W, C] to [H, W, C, F]."""
    matrix = _algorithm(fmr, x, rank=4).for_filter
    return deliver(_transform(transpose(x, [1, 2, 3, 0]), matrix), output, context)


@lowers("linalg.winograd_input_transform")
def input_transform(x: Tensor, output: Tensor, *, context: LoweringContext, fmr: int) -> list[Tensor]:
    """Takes [N, H, W, C] to overlapping tiles, as [H, W, rows of tiles, columns of tiles, N, C]."""
    algorithm = _algorithm(fmr, x, rank=4)
    step, tile = algorithm.for_output.values().shape
    spatial = [WindowDimension() if size == 1 else WindowDimension(tile, step) for size in output.shape[:2]]
    windows = sliding_windows(x, constant(0, x.dtype), [WindowDimension(), *spatial, WindowDimension()])
    tiles = reshape(windows, windows.shape[:4] + windows.shape[5:7])
    return deliver(_transform(transpose(tiles, [4, 5, 1, 2, 0, 3]), algorithm.for_input), output, context)


@lowers("linalg.winograd_output_transform")
def output_transform(x: Tensor, output: Tensor, *, context: LoweringContext, fmr: int) -> list[Tensor]:
    """Takes [H, W, rows of tiles, columns of tiles, N, F] to [N, H, W, F], and adds that to the output."""
    tiles = transpose(_transform(x, _algorithm(fmr, x, rank=6).for_output), [4, 2, 0, 3, 1, 5])
    batch, rows, height, columns, width, features = tiles.shape
    image = reshape(tiles, [batch, rows * height, columns * width, features])
    return [result + output for result in deliver(image, output, context)]
