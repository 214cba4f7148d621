"""Presents a run's timings: as text, side by side, as charts and as files."""
