"""The cases of the linalg and tensor dialects, which mlir-runner runs."""
