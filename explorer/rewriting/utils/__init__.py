"""Holds the constraints, builders and folds that the built-in rules share."""
