"""The cases of the dialects of upstream MLIR, which mlir-opt lowers and mlir-runner runs."""
