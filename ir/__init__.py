"""Holds the one IR, its dialects, readers and printers, TableGen, and rewriting."""
