"""Chooses the shapes and inputs that a change is tried on."""
