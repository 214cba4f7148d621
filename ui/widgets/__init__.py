"""Provides the widgets and styling that the panels share."""
