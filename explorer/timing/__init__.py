"""Timings for people: side by side, as charts, and as files."""
