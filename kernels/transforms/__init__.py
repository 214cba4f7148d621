"""Holds the passes that rewrite a graph with loops or branches before a back end loads it."""
