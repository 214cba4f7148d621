"""Lowers the dialects that work on memory: memref, affine, bufferization and ml_program."""

from kernels.ops.memory import accesses, affine, allocation, bufferization, globals, views

__all__ = ["accesses", "affine", "allocation", "bufferization", "globals", "views"]
