"""This package loads MLIR's declarative rewrite rules (DRR) from TableGen records, as trees, and interprets them."""
