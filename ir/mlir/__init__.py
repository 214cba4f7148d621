"""This package reads and prints MLIR text."""
