"""Holds the state of the running app, with no toolkit in it. Views subscribe to its events and call its methods."""
