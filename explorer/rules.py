"""What a Python file of rules or helpers imports. See docs/python-rules.md."""

from explorer.rewriting.loading import helper
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.rewriting.patterns import NoMatch
from ir.rewriting.python import New, op, require, rule
from ir.rewriting.survey import Survey

__all__ = ["New", "NoMatch", "Op", "Survey", "Type", "Value", "helper", "op", "require", "rule"]
