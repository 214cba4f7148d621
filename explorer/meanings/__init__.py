"""Exports all that a Python file of meanings needs. See docs/meanings.md."""

from explorer.meanings import xp
from explorer.meanings.array import Array
from explorer.meanings.python import ResultType, meaning

__all__ = ["Array", "ResultType", "meaning", "xp"]
