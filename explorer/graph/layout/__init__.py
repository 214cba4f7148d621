"""Computes where nodes and edges go. `nested` lays out the open groups, and `layered` the children of each one."""
