"""This package only forwards a name that has moved."""
