"""Prints a module's text after edits, for every format alike."""
