"""The cases of the vector, complex and index dialects, which mlir-opt lowers and mlir-runner runs."""
