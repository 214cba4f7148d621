"""Types and attributes, as MLIR's builtin dialect defines them."""
