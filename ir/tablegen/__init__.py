"""This package evaluates TableGen, the language that rewrite patterns are written in, to records."""
