"""Splits a module's text into lines for a view, with the lines of each op and those that a step or a diff changed."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate, islice

from explorer.graph.leaves import is_leaf
from explorer.session.view.folds import BREAKS, LONGEST_LINE, Folds
from ir.core import Op
from ir.module import Module
from ir.printing.listing import Listing, text_of


class SourceLines:
    def __init__(self, module: Module, folds: Folds, marks: Mapping[Op, str], old_texts: Mapping[Op, str] = {}) -> None:
        """Prints the module. `old_texts` become removed lines, above a changed op or in the place of a removed one."""
        listing = Listing(module)
        lines = listing.text.split("\n")
        starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
        self.source, self.language = module.source, module.syntax.name
        self.is_verbatim = not (module.is_edited or old_texts)
        self._first_number = module.source.first_line
        self._rows: dict[Op, range] = {}
        self._owners: list[Op | None] = [None] * len(lines)
        self._is_edited = module.is_edited
        for op in module.walk():
            start, end = listing.span(op) if self._is_edited else (op.start, op.end)
            rows = self._rows[op] = range(bisect_right(starts, start) - 1, bisect_right(starts, max(start, end - 1)))
            if end > start and op is not module.op:
                self._owners[rows.start : rows.stop] = [op] * len(rows)
        self.marks = {row: mark for op, mark in marks.items() for row in self._marked_rows(op, mark)}
        self._inserted: list[int] = []  # Old lines stand above these rows of the module's own text.
        lines = self._interleave(lines, old_texts) if old_texts else lines
        has_breaks = not listing.text.isascii() and BREAKS.search(listing.text)
        self.lines = [folds.fold(line) if len(line) > LONGEST_LINE or has_breaks else line for line in lines]
        self.start = self.first_row(islice(module.op.children(), 1))  # This skips the aliases, which can fill pages.
        self.last_number = len(self.lines) + self._first_number
        self._removed = sorted(row for row, mark in self.marks.items() if mark == "removed")

    def op_at(self, row: int) -> Op | None:
        """Returns the innermost op on a line."""
        return self._owners[row] if row < len(self._owners) else None

    def first_row(self, ops: Iterable[Op]) -> int | None:
        return min((self._rows[op].start for op in ops if op in self._rows), default=None)

    def number(self, row: int) -> int | None:
        """Returns a line's number in the module's present text, or None for a removed line."""
        return None if self.marks.get(row) == "removed" else row - bisect_right(self._removed, row) + self._first_number

    def row_of(self, number: int) -> int:
        row = number - self._first_number
        return row + bisect_right(self._inserted, row)

    def _marked_rows(self, op: Op, mark: str) -> range:
        rows = self._rows.get(op, range(0))
        has_no_text = mark == "removed" and not op.is_written and not self._is_edited
        if has_no_text:
            return range(0)
        return rows[:1] if mark == "changed" and op.regions else rows

    def _interleave(self, lines: list[str], old_texts: Mapping[Op, str]) -> list[str]:
        above: dict[int, list[tuple[str, Op]]] = {}
        for op, text in old_texts.items():
            row = self._rows[op].start
            if not op.is_written and any(sibling.is_written for sibling in _earlier_siblings(op)):
                row += 1  # It lies at the end of its predecessor's last line.
            above.setdefault(row, []).extend((line, op) for line in text.splitlines())
        self._inserted = sorted(row for row, group in above.items() for _ in group)

        def shifted(row: int) -> int:
            return row + bisect_right(self._inserted, row)

        self.marks = {shifted(row): mark for row, mark in self.marks.items()}
        self._rows = {op: range(shifted(rows.start), shifted(rows.stop - 1) + 1) for op, rows in self._rows.items()}
        merged: list[tuple[str, Op | None]] = []
        for row, pair in enumerate(zip(lines, self._owners, strict=True)):
            merged += above.get(row, ())
            merged.append(pair)
        merged += above.get(len(lines), ())
        for row, group in above.items():
            first = row + bisect_left(self._inserted, row)
            self.marks.update(dict.fromkeys(range(first, first + len(group)), "removed"))
            for at, (_, op) in reversed(list(enumerate(group, first))):
                if not op.is_written:
                    self._rows.update(dict.fromkeys(op.walk(), range(at, at + 1)))
        self._owners = [op for _, op in merged]
        return [line for line, _ in merged]


def _earlier_siblings(op: Op) -> Iterable[Op]:
    while op.previous:
        op = op.previous
        yield op


class PartialSourceLines(SourceLines):
    """PartialSourceLines hold only some ops, each with the number of its line as the file was read."""

    def __init__(self, module: Module, folds: Folds, marks: Mapping[Op, str], ops: Iterable[Op]) -> None:
        self.source, self.language, self.is_verbatim = module.source, module.syntax.name, False
        self.lines, self.marks, self.start = [], {}, None
        self._rows, self._owners = {}, []
        self._numbers: list[int | None] = []
        following = 0
        for op in ops:
            is_implicit = not op.is_written and op not in marks and op not in module.added
            if op.block is None or op in self._rows or is_implicit:
                continue
            first, is_whole = module.source.line_of(op.start), op in marks or is_leaf(op)
            lines = text_of(module, op, is_whole).split("\n")
            if op.is_written and following and first > following:
                self._append(["⋯"], None, [None])
            numbers = range(first, first + len(lines)) if op.is_written else [None] * len(lines)
            rows = self._append(map(folds.fold, lines), op, numbers)
            self._rows.update(dict.fromkeys(op.walk() if is_whole else [op], rows))
            if op in marks:
                self.marks.update(dict.fromkeys(rows, marks[op]))
            if op.is_written:
                following = first + len(lines)
        self.lines = self.lines or [""]
        self.last_number = following

    def number(self, row: int) -> int | None:
        return self._numbers[row] if row < len(self._numbers) else None

    def row_of(self, number: int) -> int:
        return next((row for row, own in enumerate(self._numbers) if own and own >= number), 0)

    def _append(self, lines: Iterable[str], op: Op | None, numbers: Iterable[int | None]) -> range:
        start = len(self.lines)
        self.lines += lines
        self._owners += [op] * (len(self.lines) - start)
        self._numbers += numbers
        return range(start, len(self.lines))
