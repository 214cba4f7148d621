"""Defines the few primitives that every op lowers to, and the graphs that they form.

`nodes` declares the primitives, and says how to add one. `builders` has the functions that apply them to tensors.
"""
