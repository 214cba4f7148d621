"""Ties a document to its file, through edits, saves and changes on disk."""
