"""Runs a function, or a selection of ops, on a device."""
