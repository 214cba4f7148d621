"""Loads rules, steps them with a verdict on each step, and says why one does not match. It also checks pass logs."""
