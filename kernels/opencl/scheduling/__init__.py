"""Turns a graph into a list of kernel launches: fuses nodes, splits matmuls, and assigns buffers."""
