"""Holds the open notebooks, and connects their cells to the open documents."""
