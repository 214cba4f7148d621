"""This package turns paths and texts into modules, and writes edited modules back."""
