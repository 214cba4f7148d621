"""This package holds a file's bytes, its source text, and the scanning that every reader builds on."""
