"""Judges whether two sides agree on one input, and tells a fault from rounding and from the edges of arithmetic."""
