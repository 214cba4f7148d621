"""Serves the modules that do not import from `kernels.primitives.complex` yet."""

from kernels.primitives.complex import asin_acos_kernel, conjugate, magnitude

__all__ = ["asin_acos_kernel", "conjugate", "magnitude"]
