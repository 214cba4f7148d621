"""Holds rules, the matcher that they share, and the driver that applies them one step at a time."""
