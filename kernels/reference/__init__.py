"""Implements the NumPy back end, which also evaluates constants while ops are lowered."""
