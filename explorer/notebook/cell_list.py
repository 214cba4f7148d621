"""Holds a notebook's cells and the current one, and lets edits to their order be undone."""

from __future__ import annotations

from collections.abc import Sequence

from explorer.events import Event
from explorer.notebook.cells import Cell, Json


def blank() -> Json:
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [Cell.new("import explorer").data, Cell.new().data]
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": kernel}, "cells": cells}


class CellList:
    def __init__(self, content: Json) -> None:
        self.changed = Event[()]()
        self.revision = 0  # It counts the changes that a file would hold.
        self.index = 0
        self.cells: list[Cell] = []
        self._undone: list[tuple[list[Cell], int]] = []
        self._done: list[tuple[list[Cell], int]] = []
        self.load(content)
        self._done.clear()

    @property
    def current(self) -> Cell:
        return self.cells[self.index]

    @property
    def kernel_name(self) -> object:
        spec = self.other_fields.get("metadata", {}).get("kernelspec")
        return spec.get("name") if isinstance(spec, dict) else None

    def load(self, content: Json) -> None:
        self.other_fields = {key: value for key, value in content.items() if key != "cells"}
        self._arrange(list(map(Cell, content["cells"])), self.index)

    def content(self) -> Json:
        """Returns a snapshot as JSON. Cells have ids only from version 4.5 on."""
        has_ids = self.other_fields.get("nbformat_minor", 0) >= 5
        cells = [{key: value for key, value in cell.data.items() if has_ids or key != "id"} for cell in self.cells]
        return self.other_fields | {"cells": cells}

    def touch(self) -> None:
        self.revision += 1
        self.changed.emit()

    def go_to(self, index: int) -> None:
        self.index = max(0, min(index, len(self.cells) - 1))
        self.changed.emit()

    def edit(self, cell: Cell, source: str) -> None:
        if source != cell.source:
            cell.data["source"] = source
            self.touch()

    def insert(self, cells: Sequence[Cell], is_above: bool = False) -> None:
        at = self.index if is_above else self.index + 1
        self._arrange([*self.cells[:at], *cells, *self.cells[at:]], at + len(cells) - 1)

    def append(self, cells: Sequence[Cell]) -> None:
        """Adds cells at the end, in the place of an empty last cell."""
        kept = self.cells if self.cells[-1].source or self.cells[-1].outputs else self.cells[:-1]
        self._arrange([*kept, *cells], len(kept) + len(cells) - 1)

    def delete(self) -> None:
        self._replace(1, [])

    def move(self, offset: int) -> None:
        if (to := self.index + offset) in range(len(self.cells)):
            others = [cell for cell in self.cells if cell is not self.current]
            self._arrange([*others[:to], self.current, *others[to:]], to)

    def set_kind(self, kind: str) -> None:
        if kind != self.current.kind:
            self._replace(1, [self.current.as_kind(kind)])

    def split(self, position: int) -> None:
        cell = self.current
        first, second = cell.source[:position].rstrip("\n"), cell.source[position:].lstrip("\n")
        self._replace(1, [cell.with_source(first), cell.with_source(second).copy()])

    def merge(self) -> None:
        """Merges the current cell with the one below."""
        if len(pair := self.cells[self.index : self.index + 2]) == 2:
            merged = pair[0].with_source("\n\n".join(cell.source for cell in pair))
            if not merged.is_code and "attachments" in pair[1].data:
                merged.data["attachments"] = pair[1].data["attachments"] | merged.data.get("attachments", {})
            self._replace(2, [merged])

    def clear_outputs(self) -> None:
        self._arrange([cell.with_source(cell.source) if cell.is_code else cell for cell in self.cells], self.index)

    def undo(self) -> None:
        self._restore(self._done, self._undone)

    def redo(self) -> None:
        self._restore(self._undone, self._done)

    def _replace(self, count: int, cells: list[Cell]) -> None:
        at = self.index
        self._arrange([*self.cells[:at], *cells, *self.cells[at + count :]], at + max(0, len(cells) - 1))

    def _arrange(self, cells: list[Cell], index: int) -> None:
        self._done.append((self.cells, self.index))
        self._undone.clear()
        self.cells = cells or [Cell.new()]
        self.index = min(index, len(self.cells) - 1)
        self.touch()

    def _restore(self, source: list[tuple[list[Cell], int]], sink: list[tuple[list[Cell], int]]) -> None:
        if source:
            sink.append((self.cells, self.index))
            self.cells, self.index = source.pop()
            self.touch()
