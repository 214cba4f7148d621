"""Implements the window. Its views hold no application state: they call `explorer.session` and redraw on events."""
