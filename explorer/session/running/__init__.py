"""Runs a snapshot of a document's selection on a device, and keeps the results."""
