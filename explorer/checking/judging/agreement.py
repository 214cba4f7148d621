"""Decides whether two values agree but for rounding, from all their elements or from sketches of them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from explorer.checking.judging.rounding import unit_roundoff
from kernels.primitives.dtypes import Array, DType

_SKETCH_SIZE = 2048
_LARGE = 1e4  # A sketch has the logarithm of what is larger, so that a mask's -1e38 does not hide its neighbours.


class Tolerance(NamedTuple):
    """A Tolerance allows so many half units in the last place, of an element or of a typical one beside it."""

    wide: float
    narrow: float

    def of(self, *dtypes: DType) -> float:
        roundoff = max(map(unit_roundoff, dtypes))
        return roundoff * (self.narrow if roundoff > 1e-4 else self.wide)


LOOSE, TIGHT = Tolerance(2048, 16), Tolerance(64, 4)


def are_apart(before: Array, after: Array, tolerance: Tolerance) -> Array:
    """Marks the elements that differ by more than rounding. The two are of one size, and the mask has the new shape."""
    return _apart(before.reshape(after.shape), after, tolerance.of(before.dtype, after.dtype))


def _apart(before: Array, after: Array, relative: float) -> Array:
    if not relative:
        return np.asarray(before != after)
    dtype = np.result_type(*(x.dtype if x.dtype.kind in "fc" else np.float32 for x in (before, after)), np.float32)
    before, after = before.astype(dtype, copy=False), after.astype(dtype, copy=False)
    sizes = np.abs(before)
    sample = sizes.reshape(-1)[:: sizes.size // _SKETCH_SIZE | 1]
    sample = sample[(sample > 0) & (sample < np.inf)]
    ordinary = sample[sample < _LARGE]
    typical = np.median(ordinary if ordinary.size else sample) if sample.size else 0
    is_close = (np.abs(after - before) <= relative * (sizes + typical)) & np.isfinite(before)
    return np.asarray(~(is_close | (before == after) | (np.isnan(before) & np.isnan(after))))


class Sketch:
    """A Sketch stands for a value's elements in row-major order. A large one has signed sums over runs of them."""

    def __init__(self, array: Array) -> None:
        self.size, self.dtype = array.size, array.dtype
        flat = array.reshape(-1)
        if flat.size <= _SKETCH_SIZE:
            self.numbers = flat.copy()
        elif not unit_roundoff(flat.dtype):
            self.numbers = _signed_sums(flat.astype(np.int64))
        else:
            flat = flat.real + 2 * flat.imag if flat.dtype.kind == "c" else flat
            flat = flat if flat.dtype.itemsize >= 4 else flat.astype(np.float32)
            if not -_LARGE <= flat.min() <= flat.max() <= _LARGE:
                flat = np.nan_to_num(flat, nan=-7 * _LARGE)
                flat = np.clip(flat, -_LARGE, _LARGE) * (1 + np.log(np.maximum(np.abs(flat) / _LARGE, 1))) / _LARGE
            self.numbers = _signed_sums(flat)
        is_splat = (flat[:_SKETCH_SIZE] == flat[:1]).all() and (flat == flat[:1]).all()
        # Many values may be equal to it by chance.
        self.is_plain = bool(is_splat and (flat.size > 1 or array.dtype.kind in "biu" or (flat == 0).all()))
        self._probes = self.numbers[:: self.numbers.size // 3 + 1].astype(np.complex128).tolist()
        finite = np.abs(self.numbers[np.isfinite(self.numbers)].astype(np.complex128))
        self._largest = float(finite.max(initial=0))

    def agrees_with(self, new: "Sketch", tolerance: Tolerance) -> bool:
        if self.size != new.size:
            return False
        relative = tolerance.of(self.dtype, new.dtype)
        # A few numbers rule out nearly every pair, at a small part of the cost of comparing arrays.
        if any(abs(a - b) > 2 * relative * self._largest for a, b in zip(self._probes, new._probes, strict=True)):
            return False
        return not _apart(self.numbers, new.numbers, relative).any()


def _signed_sums(flat: Array) -> Array:
    length = -(-flat.size // _SKETCH_SIZE)
    whole = flat.size - flat.size % length
    weights = _weights(length, flat.dtype)
    return np.append(flat[:whole].reshape(-1, length) @ weights, flat[whole:] @ weights[: flat.size - whole])


@cache
def _weights(length: int, dtype: DType) -> Array:
    random = np.random.default_rng(0)
    if dtype.kind == "i":
        return random.integers(0, 1 << 62, length) * 2 + 1
    return (random.uniform(0.5, 1, length) * random.choice([-1, 1], length)).astype(dtype)
