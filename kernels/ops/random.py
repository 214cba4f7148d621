"""Lowers random ops. One that is given no state is seeded by its position, so every run gives the same numbers."""

import math

import numpy as np

from kernels.algebra import prng
from kernels.algebra.arrays import concrete_ints, convert, where
from kernels.algebra.bits import bitcast, random_uniform
from kernels.algebra.special import erf_inverse
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.primitives.builders import constant
from kernels.primitives.dtypes import F32, ShapeError, Unsupported, bit_width, is_integer
from kernels.primitives.tensor import Tensor


def _seed(context: LoweringContext) -> int | Tensor:
    first, second = int(context.op.get("seed", 0)), int(context.op.get("seed2", 0))
    return context.random_seed() + (first * 0x2545F491 + second * 0x4F6CDD1D4F6CDD1D) % 2**62


@lowers("tf.RandomUniform tf.RandomUniformInt tfl.random_uniform", reads="seed seed2")
def uniform(shape: Tensor, *bounds: Tensor, context: LoweringContext) -> Tensor:
    low, high = bounds or (constant(0, context.dtype()), constant(1, context.dtype()))
    fraction = random_uniform(tuple(concrete_ints(shape)), _seed(context))
    drawn = low + convert(fraction * convert(high - low, F32), low.dtype)
    return where(drawn < high, drawn, low)


def _normal(shape: Tensor, context: LoweringContext, mass: float) -> Tensor:
    """Samples the central part of a standard normal distribution that has the given probability mass."""
    centred = 2 * random_uniform(tuple(concrete_ints(shape)), _seed(context)) + (2.0**-24 - 1)
    return convert(erf_inverse(centred * mass) * math.sqrt(2), context.dtype())


@lowers("tf.RandomStandardNormal tfl.random_standard_normal", reads="seed seed2")
def normal(shape: Tensor, *, context: LoweringContext) -> Tensor:
    return _normal(shape, context, mass=1)


@lowers("tf.TruncatedNormal", reads="seed seed2")
def truncated_normal(shape: Tensor, *, context: LoweringContext) -> Tensor:
    """Samples within two standard deviations."""
    return _normal(shape, context, mass=math.erf(math.sqrt(2)))


@lowers("hlo.rng")
def rng(a: Tensor, b: Tensor, shape: Tensor, *, context: LoweringContext, rng_distribution: str) -> Tensor:
    if "NORMAL" in rng_distribution:
        return a + b * normal(shape, context=context)
    return uniform(shape, a, b, context=context)


@lowers("hlo.rng_bit_generator")
def random_bits(state: Tensor, *, context: LoweringContext, rng_algorithm: str) -> list[Tensor]:
    """Returns the next state and XLA's own bits. The default algorithm is Philox, as on XLA's CPU and GPU."""
    dtype, shape = context.dtype(1), context.shape(1)
    if not is_integer(dtype):
        raise Unsupported(f"XLA does not define random bits of {dtype.name}")
    if state.shape not in ((2,), (3,)) or bit_width(state.dtype) != 64:
        raise Unsupported(f"XLA's state is two or three 64-bit integers, not {state}")
    if rng_algorithm == "THREE_FRY" and state.size != 2:
        raise ShapeError(f"the state of THREE_FRY has two words, but it is given {state}")
    generator = prng.threefry if rng_algorithm == "THREE_FRY" else prng.philox
    next_state, bits = generator(bitcast(state, np.dtype("u8")), shape, is_wide=bit_width(dtype) == 64)
    return [bitcast(next_state, state.dtype), convert(bits, dtype)]
