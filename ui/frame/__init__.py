"""Frames the graph and the panels with docks, tabs, a toolbar and a status bar."""
