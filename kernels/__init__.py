"""Says what ops mean: their lowering to primitives, the NumPy reference, and OpenCL."""
