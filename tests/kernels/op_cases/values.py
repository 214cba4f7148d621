"""The inputs that the tables share. They have both signs, ties, halves and unequal sides, to tell similar ops apart."""

import math
from functools import partial
from random import Random

import numpy as np

f32 = partial(np.array, dtype=np.float32)
i8 = partial(np.array, dtype=np.int8)
i32 = partial(np.array, dtype=np.int32)
i64 = partial(np.array, dtype=np.int64)
u8 = partial(np.array, dtype=np.uint8)
c64 = partial(np.array, dtype=np.complex64)


def mixed(*shape: int, seed: int = 0) -> np.ndarray:
    """Draws halves from -4 to 4. Their sums and products are exact, so the results are short to read."""
    random = Random(f"{shape} {seed}")
    halves = [int(random.random() * 17) - 8 for _ in range(math.prod(shape))]
    return f32(halves).reshape(shape) / np.float32(2)


def positive(*shape: int, seed: int = 0) -> np.ndarray:
    return np.abs(mixed(*shape, seed=seed)) + np.float32(0.5)


def counting(*shape: int) -> np.ndarray:
    """Numbers the elements from 1, which shows where an op moves each."""
    return f32(range(1, math.prod(shape) + 1)).reshape(shape)


def mixed_complex(*shape: int) -> np.ndarray:
    return c64(mixed(*shape) + 1j * mixed(*shape, seed=1))


X = f32([[-2.5, -0.75, 0], [0.5, 1.5, 7.25]])
Y = f32([[2, -0.75, -3], [-4, 0.5, 2]])
ROW = f32([2, -0.75, -3])
TIES = f32([[3, -1, 3, -1], [-2, 5, -2, 4]])
UNIT = f32([-0.875, -0.25, 0, 0.125, 0.75])
FRACTIONS = f32([0.0625, 0.25, 0.5, 0.625, 0.875])
POSITIVE = f32([0.125, 0.5, 1, 2.5, 9.5])
ABOVE_ONE = f32([1.125, 1.5, 2, 3.5, 9.5])
TINY = f32([-1e-10, 3e-9])  # `exp(x) - 1` and `log(1 + x)` round these to zero.
SPECIAL = f32([np.nan, np.inf, -np.inf, 0, -1.5, 2])
OTHER_SPECIAL = f32([1, 3, -np.inf, np.nan, -2, 2.5])
COMPLEX = c64([3 + 4j, -1 + 0.5j, -2j, -0.5 - 1.5j])

INTS = i32([-7, 7, -8, 0, 5, 100])
DIVISORS = i32([2, -2, -3, 4, 5, 7])
LARGE_INTS = i32([-(2**31), 2**31 - 1, -123456789, 65536, -1, 3])
SHIFTS = i32([1, 0, 2, 5, 31, 3])
P = np.array([[True, True, False], [False, True, False]])
Q = np.array([[True, False, True], [False, True, False]])
TRUTH_TABLE = np.array([[True, True, False, False], [True, False, True, False]])

IMAGE = mixed(1, 4, 5, 2)
VOLUME = mixed(1, 3, 3, 4, 1)
SQUARE = f32([[1, -2, 0.5], [4, 1, -1], [-0.5, 3, -2]])  # Its first pivot is not on the diagonal.
POSITIVE_DEFINITE = f32([[4, -2, 1], [-2, 5, 0.5], [1, 0.5, 3]])
BOXES = f32([[0, 0, 1, 1], [0, 0.125, 1, 1.125], [0, 2, 1, 3], [1, 3.5, 0, 2.5], [0, 5, 1, 6]])
SCORES = f32([0.75, 0.875, 0.5, 0.625, 0.125])
