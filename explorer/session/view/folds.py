"""Cuts long lines short for the view, and makes them whole again after an edit."""

import re

LONGEST_LINE = 2000  # So many characters are shown. A constant can make a line of many megabytes.
_REVEALED = 80  # So many characters come out of a fold when a key deletes into it.
_MARK = re.compile(r" ⟪[\d,]+ more characters #\d+⟫")
# Qt would end a line at these characters, and a file's own text must never be taken for a mark.
BREAKS = re.compile(f"[\u2028\u2029\ufdd0\ufdd1]|{_MARK.pattern}")


class Folds:
    """Each document keeps its Folds for good, since undo can bring back the marks of any earlier text."""

    def __init__(self) -> None:
        self._marks_by_text: dict[str, str] = {}
        self._texts_by_mark: dict[str, str] = {}

    def fold(self, line: str, width: int = LONGEST_LINE) -> str:
        found = BREAKS.search(line, 0, width)
        end = found.start() if found else width
        return line[:end] + self._mark_for(line[end:])

    def unfold(self, shown: str) -> str:
        return _MARK.sub(lambda mark: self._texts_by_mark.get(mark[0], mark[0]), shown)

    def marks_in(self, shown: str) -> list[re.Match[str]]:
        return [mark for mark in _MARK.finditer(shown) if mark[0] in self._texts_by_mark]

    def without_first(self, mark: str) -> str:
        """Returns what replaces a mark whose first character is deleted, which shows the next few."""
        return self.fold(self._texts_by_mark[mark][1:], _REVEALED)

    def without_last(self, mark: str) -> str:
        """Returns what replaces a mark whose last character is deleted, which shows the few before it."""
        rest = self._texts_by_mark[mark][:-1]
        start = max(0, len(rest) - _REVEALED)
        start = max((found.end() for found in BREAKS.finditer(rest, start)), default=start)
        return self._mark_for(rest[:start]) + rest[start:]

    def _mark_for(self, hidden: str) -> str:
        if not hidden:
            return ""
        new_mark = f" ⟪{len(hidden):,} more characters #{len(self._marks_by_text)}⟫"
        mark = self._marks_by_text.setdefault(hidden, new_mark)
        self._texts_by_mark.setdefault(mark, hidden)
        return mark
