"""This package defines the trees of C++ expressions and of result patterns. They are frozen, and hold no logic."""
