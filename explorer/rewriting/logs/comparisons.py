"""Declares a comparison of two texts, which any process can run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import blake2b

from explorer.checking.subjects.programs import CheckOptions, check_entry
from explorer.checking.verdict import Check
from ir.analysis.symbols import renamed
from ir.dialects.registry import Extension
from ir.files.modules import read_module
from ir.module import Module
from ir.text.source import InputError, Source

_RECENT_MODULES = 4  # What one pass leaves is what the next is given, so it is parsed once for both.


@dataclass(frozen=True)
class Comparison:
    """A Comparison has an entry point before and after a change, each as a module with all that it needs."""

    before: str = field(repr=False)
    after: str = field(repr=False)
    entry: str
    new_entry: str
    takes_inputs: bool = False  # The user's inputs are for this entry point.

    @cached_property
    def key(self) -> tuple[bytes, bytes, bool]:
        """Returns what it has in common with the same change to a function of another name."""
        return _digest(self.before, self.entry), _digest(self.after, self.new_entry), self.takes_inputs


class Comparer:
    """A Comparer runs comparisons in the process that holds it."""

    def __init__(self, log_name: str, dialects: Sequence[Extension], options: CheckOptions) -> None:
        self.arguments = log_name, dialects, options  # With these, another process makes its like.
        self._options = options
        self._parse = lru_cache(_RECENT_MODULES)(lambda text: parse(text, log_name, dialects))

    def check(self, comparison: Comparison) -> Check:
        if comparison.key[0] == comparison.key[1]:
            return Check("same", "proved: only its name or its place has changed")
        options = self._options if comparison.takes_inputs else self._options._replace(inputs=None)
        try:
            before, after = self._parse(comparison.before), self._parse(comparison.after)
        except InputError as error:
            return Check("unchecked", error.problem.message)
        return check_entry(before, after, comparison.entry, options, comparison.new_entry)


def parse(text: str, log_name: str, dialects: Sequence[Extension]) -> Module:
    return read_module(Source(text, log_name), recover=True, dialects=dialects)


def _digest(text: str, entry: str) -> bytes:
    return blake2b(renamed(text, {entry: "\0"}).encode(errors="surrogatepass"), digest_size=16).digest()
