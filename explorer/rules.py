"""Exports all that a Python file of rules or helpers needs. See docs/python-rules.md."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ir.builtin.types import Type
from ir.core import Op, Value
from ir.rewriting.patterns import NoMatch
from ir.rewriting.python import New, op, require, rule
from ir.rewriting.survey import Survey

__all__ = ["New", "NoMatch", "Op", "Survey", "Type", "Value", "helper", "op", "require", "rule"]


@dataclass(frozen=True)
class MarkedHelper:
    """A MarkedHelper is a function that `@helper` has marked, so that loading its file finds it."""

    name: str
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function stand in for the C++ function, method or TableGen record of the same name."""
    return MarkedHelper(function.__name__, function)
