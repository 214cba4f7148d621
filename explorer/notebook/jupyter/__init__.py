"""The window's end of a Jupyter kernel."""
