"""What one pattern calls: our stand-ins, the user's own helpers, and the names that neither has."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from ir.drr.cpp import Placeholders, compile_snippet
from ir.drr.faults import StandInFault, TooManyCalls, UnboundPlaceholder
from ir.drr.helpers.tables import Helper, plain
from ir.rewriting.builder import Builder
from ir.rewriting.python import New, located, place_of_line
from ir.tablegen.records import Program, Record
from ir.text.source import InputError, Place

Code = Callable[[Placeholders], Any]


class Needs:
    def __init__(self, helpers: Mapping[str, Helper], place: Place, program: Program) -> None:
        self._program = program
        self.missing: list[str] = []
        self._place = place  # of the pattern
        self._helpers = {name: _guarded(name, helper, place) for name, helper in helpers.items()}

    def own(self, record: Record) -> Helper | None:
        """The user's helper for a whole record. It takes the arguments that the record has in the pattern."""
        return self._helpers.get(str(record))

    def wants_builder(self, record: Record) -> bool:
        return list(inspect.signature(self._helpers[str(record)]).parameters)[:1] == ["new"]

    def code(self, text: Any, record: Record | None = None) -> Code | None:
        """A record's C++, compiled. With None, `missing` has what it lacks."""
        if not isinstance(text, str):
            self.missing += (record.undefined if record else ()) or [str(record)]
            return None
        self._program.spend(len(text), self._place)
        snippet = compile_snippet(text, self._helpers)
        lacking = snippet.missing if snippet else [str(record or text)]
        lacking = (record.undefined if record else None) or lacking
        self.missing += lacking
        if lacking or not snippet:
            return None

        def evaluate(given: Placeholders) -> Any:
            try:
                return snippet.evaluate(given)
            except (StandInFault, TooManyCalls) as fault:
                raise self._place.error(str(fault)) from fault
            except RecursionError:
                raise self._place.error("this pattern's C++ chains more calls than the limit of the stack") from None
            except UnboundPlaceholder as name:
                raise self._place.error(f"{record or text} uses {name}, which this pattern does not give it") from None

        return evaluate


def _guarded(name: str, helper: Helper, fallback: Place) -> Helper:
    """The user's helpers get a builder as Python rules do, and an attribute as its value."""

    @wraps(helper)
    def call(*arguments: Any) -> Any:
        given = [New(a) if isinstance(a, Builder) else plain(a) for a in arguments]
        try:
            return helper(*given)
        except InputError:
            raise
        except Exception as error:
            place = fallback
            if inspect.isfunction(helper):
                place = located(error, place_of_line(helper.__code__.co_filename, helper.__code__.co_firstlineno))
            raise place.error(f"your helper {name} raised {error!r}") from None

    return call
