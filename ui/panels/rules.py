"""Lists the rules: which are on, which have a breakpoint, and how often each matches now."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHeaderView, QLineEdit, QWidget

from explorer.session.model.progress import Progress
from explorer.session.workspace import Workspace
from ui.widgets import look
from ui.widgets.table import Column, Table

if TYPE_CHECKING:
    from ir.rewriting.rules import Rule


class RulesPanel(QWidget):
    """A click on a rule's dot sets or clears its breakpoint."""

    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        columns = [
            Column("Rule", 120, str, colour=self._colour, tip=_tip, is_checked=self._is_on, toggle=self._toggle),
            Column("Now", 54, self._count_text, lambda rule: self._progress.match_counts[rule], self._colour, _tip),
            Column("", 20, lambda _: "●", colour=self._dot_colour, tip=lambda _: "Break on this rule"),
        ]
        self.table: Table[Rule] = Table(columns, self._choose)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.header().setStretchLastSection(False)
        self.table.header().setMinimumSectionSize(20)
        self.table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.clicked.connect(self._click)
        self.filter = QLineEdit(placeholderText="Filter by name or root op", clearButtonEnabled=True)
        self.setFocusProxy(self.table)
        self.filter.textChanged.connect(self._refresh)
        look.stack(self, self.filter, self.table)
        for event in (workspace.events.steps, workspace.events.breakpoints, workspace.events.chosen_rule):
            event.subscribe(self._refresh)

    @property
    def _progress(self) -> Progress:
        return self._workspace.document.steps.progress if self._workspace.document else Progress()

    def _refresh(self) -> None:
        """Lists the rules that match or have fired first, and those that lack a helper last."""
        progress, words = self._progress, self.filter.text().lower().split()

        def is_active(rule: Rule) -> bool:
            return bool(progress.match_counts[rule] or (rule in progress.tallies and progress.tallies[rule].hits))

        def is_wanted(rule: Rule) -> bool:
            names = [rule.name, *rule.pattern.names] if rule.pattern else [rule.name]
            return all(word in " ".join(names).lower() for word in words)

        rules = sorted(filter(is_wanted, progress.rules), key=lambda rule: (not is_active(rule), bool(rule.missing)))
        chosen = self._workspace.document and self._workspace.document.diagnostics.chosen
        self.table.show_rows(rules)
        self.table.follow(rules.index(chosen) if chosen in rules else None)

    def _is_on(self, rule: Rule) -> bool:
        return rule.name not in self._progress.disabled

    def _count_text(self, rule: Rule) -> str:
        if rule.missing:
            return "lacks"
        count = self._progress.match_counts[rule]
        return f"{count:,}" if count else ""

    def _colour(self, rule: Rule) -> str | None:
        if rule.missing:
            return look.theme().accents["edge"]
        return None if self._is_on(rule) else look.theme().faint

    def _dot_colour(self, rule: Rule) -> str:
        is_set = self._workspace.document and rule.name in self._workspace.document.steps.breakpoints
        return look.theme().accents["differs"] if is_set else look.theme().groups[1]

    def _choose(self, rule: Rule) -> None:
        if document := self._workspace.document:
            document.diagnostics.choose(rule)

    def _toggle(self, rule: Rule) -> None:
        if document := self._workspace.document:
            document.steps.toggle_rule(rule.name)

    def _click(self, index: QModelIndex) -> None:
        if index.column() == 2 and (document := self._workspace.document):
            document.steps.toggle_breakpoints([self.table.rows[index.row()].name])


def _tip(rule: Rule) -> str:
    return f"{rule.name} needs {rule.needs}" if rule.missing else rule.name
