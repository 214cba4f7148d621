"""Lowers the linalg dialect, on tensors and on memrefs."""

from kernels.ops.linalg import aggregates, structured, winograd

__all__ = ["aggregates", "structured", "winograd"]
