"""Holds a document's module, the thread that owns it, and the events that tell the views of changes."""
