"""Implements the `irx` command. `main` has the commands and their options, and each report prints one's results."""
