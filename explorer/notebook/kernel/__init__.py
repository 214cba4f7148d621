"""Holds what runs inside a Jupyter kernel."""
