"""Finds what changed between two modules, from their structure and not from their SSA names."""
