"""Traces the two sides of a subject into one graph of primitives, along the path that an input takes."""
