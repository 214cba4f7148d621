"""This package has types and attributes, as MLIR's builtin dialect defines them."""
