"""Prepares what can be checked: a rewrite step, or two versions of an entry point."""
