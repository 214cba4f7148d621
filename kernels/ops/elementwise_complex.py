"""Defines the ops that build complex numbers and take them apart, under their names in every dialect."""

from collections.abc import Sequence

from kernels.algebra.arrays import align_ranks
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply, join_parts, parts
from kernels.primitives.complex import asin_acos_kernel, conjugate
from kernels.primitives.tensor import Tensor


@lowers("hlo.complex chlo.broadcast_complex tf.Complex complex.create")
def make_complex(real: Tensor, imaginary: Tensor, *, broadcast_dimensions: Sequence[int] | None = None) -> Tensor:
    return join_parts(*align_ranks(real, imaginary, broadcast_dimensions))


@lowers("tf.Angle complex.angle")
def angle(z: Tensor) -> Tensor:
    real, imaginary = parts(z)
    return apply("atan2", imaginary, real)


lowers("hlo.real tf.Real tfl.real complex.re")(lambda z: parts(z)[0])
lowers("hlo.imag tf.Imag tfl.imag complex.im")(lambda z: parts(z)[1])
lowers("chlo.conj tf.Conj complex.conj")(conjugate)
lowers("chlo._asin_acos_kernel")(asin_acos_kernel)
