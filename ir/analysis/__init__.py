"""Answers questions about a module that need no run: effects, calls, symbols, slices and equivalence."""
