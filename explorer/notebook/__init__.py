"""Implements notebooks: their files, their cells, and both ends of the link between a kernel and the window."""
