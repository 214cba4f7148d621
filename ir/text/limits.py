"""Limits how many values a short text may make."""

from ir.text.source import Source

MAX_RESULTS = 1 << 16
_NAME_LENGTH = 256  # Each result holds its own copy of its name, so a longer name counts as several results.


class ResultBudget:
    """Counts the results that a file makes in bulk, so that a few characters cannot make millions of values."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._left = MAX_RESULTS + len(source.abridged.text)

    def spend(self, count: int, name: str, offset: int) -> None:
        self._left -= count * (1 + len(name) // _NAME_LENGTH)
        if self._left < 0:
            message = f"this file makes more results than the limit of {MAX_RESULTS:,}, plus one for each character"
            raise self._source.error(offset, message)
