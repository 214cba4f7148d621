"""This package lowers the vector dialect. A vector is a tensor, and one of a scalable type is refused."""

from kernels.ops.vector import arithmetic, gathers, masks, shapes, transfers

__all__ = ["arithmetic", "gathers", "masks", "shapes", "transfers"]
