"""Holds the panels around the graph. Each has a file here and a row in `registry.PANELS`."""
