"""Decides whether a change refines the original, by searching for an input on which the two sides diverge."""
