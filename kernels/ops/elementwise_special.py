"""Defines the special functions, such as digamma, zeta and logistic, under their names in every dialect."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from kernels.algebra import incomplete_gamma_beta, special
from kernels.algebra.arrays import align_ranks, convert, where, widen
from kernels.definitions.registry import lowers
from kernels.primitives.builders import apply
from kernels.primitives.tensor import Tensor

_SPECIAL_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "chlo.digamma tf.Digamma": special.digamma,
    "chlo.polygamma chlo.broadcast_polygamma": special.polygamma,
    # Unlike tf.Digamma, its order 0 is NaN at zero.
    "tf.Polygamma": lambda n, x: where(n.equals(0) & x.equals(0), math.nan, special.polygamma(n, x)),
    "chlo.zeta chlo.broadcast_zeta tf.Zeta": special.zeta,
    "chlo.erf_inv tf.Erfinv": special.erf_inverse,
    "tf.Ndtri": lambda p: special.erf_inverse(2 * p - 1, 2 * apply("minimum", p, 1 - p)) * math.sqrt(2),
    "tf.Igamma": partial(incomplete_gamma_beta.gamma, upper=False),
    "tf.Igammac": partial(incomplete_gamma_beta.gamma, upper=True),
    "tf.Betainc": incomplete_gamma_beta.beta,
    "tf.BesselI0e": partial(special.bessel_i_scaled, 0),
    "chlo.bessel_i1e tf.BesselI1e": partial(special.bessel_i_scaled, 1),
    "hlo.logistic tf.Sigmoid tfl.logistic tosa.sigmoid": lambda x: 1 / (1 + apply("exp", -x)),
}


def _define_widened(op_names: str, function: Callable[..., Tensor]) -> None:
    """Defines ops that compute `function` in f32 or wider, and round the result to their own type."""

    @lowers(op_names)
    def lower(x: Tensor, *rest: Tensor, broadcast_dimensions: Sequence[int] | None = None) -> Tensor:
        operands = align_ranks(x, rest[0], broadcast_dimensions) if len(rest) == 1 else [x, *rest]
        return convert(function(*map(widen, operands)), x.dtype)


for _op_names, _function in _SPECIAL_FUNCTIONS.items():
    _define_widened(_op_names, _function)
