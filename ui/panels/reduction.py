"""Says what a reduced case is, and offers to save it."""

from collections.abc import Mapping
from html import escape

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QTextBrowser, QWidget

from explorer.formatting import counted
from explorer.session.workspace import Workspace
from ui.panels.verdicts import check_html
from ui.widgets import look


class ReductionPanel(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self.summary, self.details = QLabel(), QTextBrowser()
        self.save, self.save_test = (look.button(actions[f"rewrite.passes.{name}"]) for name in ("save", "save_test"))
        look.stack(self, look.row(self.summary, self.save, self.save_test, stretched=self.summary), self.details)
        workspace.events.passes.subscribe(self._refresh)

    def _refresh(self) -> None:
        if (document := self._workspace.document) and (reduction := document.reduction):
            sizes = f"from {counted(reduction.original_ops, 'op')} to {reduction.ops:,}"
            ending = ", before it was cancelled" if reduction.was_stopped else ""
            self.summary.setText(f"Reduced {document.reduced_from} {sizes}{ending}.")
            failure = check_html(reduction.check) if reduction.check else f"<p>{escape(reduction.failure)}</p>"
            self.details.setHtml(f"{failure}<pre>{escape(reduction.to_text()[:20_000])}</pre>")
