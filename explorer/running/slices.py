"""Slices a matrix out of a value, and gives each element a level for a heat map."""

from collections.abc import Sequence

import numpy as np

from kernels.primitives.dtypes import Array
from kernels.runtime.preview import Preview

LEVELS = 255  # of heat, from the least element to the greatest. The level past them is for NaN and infinity.


class Slice:
    def __init__(self, array: Array, position: Sequence[int]) -> None:
        """Takes the matrix at `position`, which indexes all but the last two axes."""
        self.matrix = np.atleast_2d(array[tuple(position)]) if array.size else array.reshape(0, 0)
        self.preview = Preview.of(self.matrix)
        numbers = (np.abs(self.matrix) if array.dtype.kind == "c" else self.matrix).astype(np.float64)
        low, high = (self.preview.low or 0) / 2, (self.preview.high or 0) / 2
        shares = (numbers / 2 - low) / (high - low or 1)
        self.levels = np.ascontiguousarray(np.where(np.isfinite(numbers), shares * (LEVELS - 1), LEVELS), np.uint8)
