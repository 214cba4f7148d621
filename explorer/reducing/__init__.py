"""Reduces a failure to a few ops: a pass that changes the results, or a command that crashes."""
