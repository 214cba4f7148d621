"""What a Python file of rules or helpers imports. See docs/python-rules.md."""

from explorer.rewriting.loading import helper
from ir.core import Op, Value
from ir.rewriting.patterns import NoMatch
from ir.rewriting.python import New, op, require, rule
from ir.rewriting.survey import Survey
from ir.types import Type

__all__ = ["New", "NoMatch", "Op", "Survey", "Type", "Value", "helper", "op", "require", "rule"]
