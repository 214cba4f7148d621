"""Implements the window's end of the connection to a Jupyter kernel."""
