"""Builds the array operations that the definitions of every dialect share, on top of the primitives."""
