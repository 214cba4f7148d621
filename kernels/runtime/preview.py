"""Summarizes an array in the process that holds it, so that the array need not be sent."""

from dataclasses import dataclass

import numpy as np

from kernels.primitives.dtypes import Array, DType, Shape, describe

_CORNER = (8, 6)  # A preview shows so many rows and columns.
_BINS = 24


@dataclass(frozen=True)
class Preview:
    """A Preview shows a corner of an array, and the statistics of its finite elements if it has any."""

    dtype: DType
    shape: Shape
    corner: Array  # The leading axes are folded into rows.
    nans: int
    infinities: int
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    histogram: tuple[int, ...] = ()

    @staticmethod
    def of(array: Array) -> "Preview":
        rows = array.reshape(-1, array.shape[-1] if array.ndim > 1 and array.size else 1)
        corner = np.array(rows[: _CORNER[0], : _CORNER[1]])
        real = np.abs(array) if array.dtype.kind == "c" else array
        numbers = real.astype(np.float32 if real.dtype == np.float32 else np.float64, copy=False).reshape(-1)
        is_finite = np.isfinite(numbers)
        finite = numbers if is_finite.all() else numbers[is_finite]
        nans = int(np.isnan(numbers).sum()) if finite is not numbers else 0
        counts = (array.dtype, array.shape, corner, nans, numbers.size - finite.size - nans)
        if not finite.size:
            return Preview(*counts)
        low, high = float(finite.min()), float(finite.max())
        stride = max(1, finite.size // 50_000) | 1  # An even one might meet only some of the columns.
        sample = finite[::stride].astype(np.float64)
        with np.errstate(all="ignore"):
            bins = np.nan_to_num((sample / 2 - low / 2) / (high / 2 - low / 2) * _BINS).astype(int)
            mean = float(finite.mean(dtype=np.float64))
        histogram = np.bincount(bins.clip(0, _BINS - 1), minlength=_BINS)
        return Preview(*counts, low, high, mean, tuple(histogram.tolist()))

    def __str__(self) -> str:
        facts = [describe(self.dtype, self.shape)]
        if self.low is not None:
            facts.append(f"min {self.low:.6g}, max {self.high:.6g}, mean {self.mean:.6g}")
        facts += [f"{count} {what}" for count, what in ((self.nans, "NaN"), (self.infinities, "infinite")) if count]
        return ", ".join(facts)
