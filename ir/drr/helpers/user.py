"""This module adapts the helpers that a user writes in Python to the calls that patterns make."""

import inspect
from dataclasses import dataclass
from typing import Any

from ir.drr.errors import PatternError
from ir.drr.helpers.conversions import python_value
from ir.drr.helpers.tables import Helper
from ir.rewriting.builder import Builder
from ir.rewriting.python import New, place_in_traceback, place_of_function
from ir.text.source import InputError


@dataclass(frozen=True)
class UserHelper:
    """A UserHelper is an opaque function that stands in for a C++ function or method, or for a whole record.

    It gets the builder as Python rules do, and an attribute as its plain value.
    """

    name: str
    function: Helper

    @property
    def takes_builder(self) -> bool:
        return next(iter(inspect.signature(self.function).parameters), None) == "new"

    def __call__(self, *arguments: Any) -> Any:
        converted = [New(item) if isinstance(item, Builder) else python_value(item) for item in arguments]
        try:
            return self.function(*converted)
        except InputError:
            raise
        except Exception as error:
            message = f"your helper {self.name} raised {error!r}"
            if inspect.isfunction(self.function):
                raise place_in_traceback(error, place_of_function(self.function)).error(message) from None
            raise PatternError(message) from None
