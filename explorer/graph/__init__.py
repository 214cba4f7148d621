"""Draws a module as a graph: groups its ops, lays the groups out, and paints them with no GUI toolkit."""
