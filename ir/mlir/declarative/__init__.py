"""Reads ops by the `assemblyFormat` in their specs."""
