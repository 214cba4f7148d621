"""Reads project files, and remembers what in them the user has agreed to."""
