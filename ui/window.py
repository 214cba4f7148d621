"""Builds the main window, which makes the workspace and puts the views around the graph."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QMessageBox, QWidget

from explorer.project.trust import Question
from explorer.session.workspace import Workspace
from ir.text.source import Problem
from ui.commands import save_dialogs
from ui.commands.context import CommandContext
from ui.commands.menus import Menus, create_actions
from ui.frame.docks import Docks
from ui.frame.document_tabs import DocumentTabs
from ui.frame.preferences import Preferences
from ui.frame.results import ResultTabs
from ui.frame.status import StatusBar
from ui.frame.toolbar import Toolbar
from ui.graph.breadcrumbs import Breadcrumbs
from ui.graph.view import GraphView
from ui.notebook import dialogs as notebook_dialogs
from ui.panels.registry import PANELS
from ui.widgets import look
from ui.widgets.questions import offer_choices

if TYPE_CHECKING:
    from ui.notebook.panel import NotebookPanel

_DISK_POLL = 400  # ms. A watcher would lose a file that an editor or a compiler replaces by renaming.


class Window(QMainWindow):
    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        workspace = self.workspace = Workspace(self._posted.emit)
        actions = create_actions(self)
        self.toolbar = Toolbar(workspace, actions)
        self.graph, self.breadcrumbs = GraphView(workspace), Breadcrumbs(workspace, actions)
        self.panels = {panel.title: panel.make(workspace, actions) for panel in PANELS}
        self.notebook: NotebookPanel | None = None
        self.tabs = DocumentTabs(workspace.tabs, partial(save_dialogs.may_close, self, workspace.tabs))
        self.results = ResultTabs(workspace, self.panels)
        self.addToolBar(self.toolbar)
        self.setCentralWidget(look.stack(QWidget(), self.tabs, look.stack(QWidget(), self.breadcrumbs, self.graph)))
        self.resize(1440, 900)
        self.docks = Docks(self, self.panels, self.results)
        self.results.raised.connect(self.docks["Results"].show)
        self.preferences = Preferences(self, workspace)
        self.menus = Menus(
            CommandContext(
                self,
                workspace,
                actions,
                self.graph,
                self.tabs,
                self.toolbar,
                self.results,
                self.docks,
                self.preferences,
            )
        )
        self.setStatusBar(StatusBar(workspace))
        self.graph.setFocus()
        workspace.events.notebooks.subscribe(self._follow_notebooks)
        workspace.events.steps.subscribe(lambda: self.docks.follow(workspace.document))
        workspace.events.question.subscribe(self._ask)
        self._poll = QTimer(self, interval=_DISK_POLL)
        self._poll.timeout.connect(workspace.follow_disk)
        self._poll.start()
        self.preferences.restore()
        self.docks.hide_empty()

    def when_settled(self, then: Callable[[], object]) -> None:
        """Calls `then` once, as soon as nothing is being waited for."""
        QTimer.singleShot(2, self, partial(self.when_settled, then) if self.workspace.activity else then)

    def _call(self, function: Callable[[], None]) -> None:
        function()

    def _ask(self, question: Question) -> None:
        offer_choices(
            self,
            f"{question.text}\n\nDo you agree?",
            {QMessageBox.StandardButton.Yes: partial(self.workspace.agree, question)},
        )

    def _follow_notebooks(self) -> None:
        from ui.notebook.panel import NotebookPanel

        if not self.notebook:
            self.notebook = NotebookPanel(self.workspace, self.menus.actions)
            self.docks["Notebook"].setWidget(self.notebook)
        self.docks.show_notebook(bool(self.workspace.notebooks.current))
        self.notebook.follow()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasUrls() or event.mimeData().hasText())

    def dropEvent(self, event: QDropEvent) -> None:
        if event.mimeData().hasUrls():
            self.workspace.open([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])
        else:
            self.workspace.open_text(event.mimeData().text())

    def closeEvent(self, event: QCloseEvent) -> None:
        tabs = self.workspace.tabs
        if self.workspace.is_saving:
            event.ignore()
            self._close_once_saved(self.workspace.log.errors)
            return
        documents = (save_dialogs.may_close(self, tabs, document, self.close) for document in tabs.documents)
        notebooks = (notebook_dialogs.may_close(self, notebook) for notebook in self.workspace.notebooks.open)
        event.setAccepted(all(documents) and all(notebooks))
        if event.isAccepted():
            self._poll.stop()
            self.docks.show_notebook(False)
            self.preferences.store()
            self.workspace.close(wait=False)

    def _close_once_saved(self, errors: list[Problem]) -> None:
        """Closes the window when the saves are done, unless one fails or asks a question."""
        if self.workspace.is_saving:
            QTimer.singleShot(20, self, partial(self._close_once_saved, errors))
        elif not QApplication.activeModalWidget() and not _has_new_error(self.workspace.log.errors, errors):
            self.close()


def _has_new_error(problems: list[Problem], earlier: list[Problem]) -> bool:
    """Compares by identity, since a failure that is reported again is equal to the earlier one."""
    return any(new.severity == "error" and all(new is not old for old in earlier) for new in problems)
