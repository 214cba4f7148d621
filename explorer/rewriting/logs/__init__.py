"""Reads the dumps of a pass log as changes to one module, and checks those changes."""
