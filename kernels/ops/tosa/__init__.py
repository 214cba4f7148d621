"""This package lowers the tosa dialect, as the TOSA specification defines it.

A REQUIRE of the specification is a trap where MLIR lowers the op to one that traps, and poison otherwise.
"""

from kernels.ops.tosa import (
    arrays,
    block_scaled,
    contractions,
    control,
    elementwise,
    reductions,
    resize,
    scaling,
    shapes,
)

__all__ = [
    "arrays",
    "block_scaled",
    "contractions",
    "control",
    "elementwise",
    "reductions",
    "resize",
    "scaling",
    "shapes",
]
