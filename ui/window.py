"""The main window: it makes the workspace, and puts the views around the graph."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QMainWindow, QTabBar, QWidget

from explorer.session.document import Document
from explorer.session.workspace import Workspace
from ir.text.source import Problem
from ui import dialogs, look
from ui.docks import Docks
from ui.graph.breadcrumbs import Breadcrumbs
from ui.graph.view import GraphView
from ui.menus import Menus
from ui.notebook import dialogs as notebook_dialogs
from ui.panels.inspector import InspectorPanel
from ui.panels.matching import MatchesPanel, TalliesPanel, WhyNotPanel
from ui.panels.outline import OutlinePanel
from ui.panels.passes import PassesPanel
from ui.panels.problems import ProblemsPanel
from ui.panels.rule_source import RuleSourcePanel
from ui.panels.rules import RulesPanel
from ui.panels.source import SourcePanel
from ui.panels.steps import StepsPanel
from ui.panels.timings import TimingsPanel
from ui.panels.value import ValuePanel
from ui.preferences import Preferences
from ui.results import Results
from ui.status import StatusBar
from ui.toolbar import Toolbar

if TYPE_CHECKING:
    from ui.notebook.panel import NotebookPanel

_DISK_POLL = 400  # ms. A watcher would lose a file that an editor or a compiler replaces by renaming.


class Window(QMainWindow):
    _posted = Signal(object)
    workspace: Workspace
    graph: GraphView
    menus: Menus
    toolbar: Toolbar
    tabs: QTabBar
    results: Results
    why_not: WhyNotPanel
    preferences: Preferences
    docks: Docks

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)
        workspace = self.workspace = Workspace(self._posted.emit)
        self.preferences, self.menus = Preferences(self), Menus(self)
        self.toolbar = Toolbar(workspace, self.menus.actions)
        self.graph, self.breadcrumbs = GraphView(workspace), Breadcrumbs(workspace, self.menus.actions)
        self.outline, self.rules = OutlinePanel(workspace), RulesPanel(workspace)
        self.source, self.inspector = SourcePanel(workspace), InspectorPanel(workspace)
        self.steps, self.passes = StepsPanel(workspace, self.menus.actions), PassesPanel(workspace, self.menus.actions)
        self.matches, self.why_not = MatchesPanel(workspace), WhyNotPanel(workspace)
        self.tallies, self.rule_source = TalliesPanel(workspace), RuleSourcePanel(workspace)
        self.timings, self.value = TimingsPanel(workspace, self.menus.actions), ValuePanel(workspace)
        self.problems = ProblemsPanel(workspace, self.source.show_line)
        self.tabs = QTabBar(tabsClosable=True, expanding=False, autoHide=True, documentMode=True)
        self.tabs.currentChanged.connect(lambda index: workspace.show(workspace.documents[index]))
        self.tabs.tabCloseRequested.connect(self.close_tab)
        panels: dict[str, QWidget] = {
            "Steps": self.steps,
            "Matches": self.matches,
            "Why not": self.why_not,
            "Rule times": self.tallies,
        }
        panels |= {"Passes": self.passes, "Timings": self.timings, "Problems": self.problems, "Value": self.value}
        self.results = Results(workspace, panels, lambda: self.docks["Results"].show())
        self.notebook: NotebookPanel | None = None
        self._arrange()
        events = workspace.events
        events.documents.subscribe(self._list_documents)
        events.notebooks.subscribe(self._follow_notebooks)
        events.steps.subscribe(self._follow_rules)
        self.setStatusBar(StatusBar(workspace))
        self._poll = QTimer(self, interval=_DISK_POLL)
        self._poll.timeout.connect(workspace.follow_disk)
        self._poll.start()
        self.preferences.restore()
        self.docks.hide_empty()

    def when_settled(self, then: Callable[[], object]) -> None:
        """Call `then` once, as soon as nothing is being waited for."""
        QTimer.singleShot(2, self, partial(self.when_settled, then) if self.workspace.activity else then)

    def close_tab(self, index: int) -> None:
        self._close_document(self.workspace.documents[index])

    def _close_document(self, document: Document) -> None:
        is_agreed = dialogs.may_close(self, document, partial(self._close_document, document))
        if is_agreed and document in self.workspace.documents:
            self.workspace.close_document(document)

    def toggle_notebook(self) -> None:
        notebooks, dock = self.workspace.notebooks, self.docks["Notebook"]
        if not notebooks.current:
            notebooks.new()
        else:
            notebooks.show(notebooks.current) if dock.isHidden() else self.docks.show_notebook(False)

    def next_tab(self) -> None:
        self.tabs.setCurrentIndex((self.tabs.currentIndex() + 1) % self.tabs.count())

    def focus_next_panel(self) -> None:
        tables = self.results.findChildren(QAbstractItemView)
        panels = [
            p
            for p in (self.graph, self.source, self.inspector, *tables, self.outline.tree, self.rules.table)
            if p.isVisible() and p.focusPolicy() != Qt.FocusPolicy.NoFocus
        ]
        at = next((k for k, panel in enumerate(panels) if panel is QApplication.focusWidget()), -1)
        panels[(at + 1) % len(panels)].setFocus()

    def follow_system_theme(self) -> None:
        self.preferences.use_theme(self.preferences.theme)

    def _call(self, function: Callable[[], None]) -> None:
        function()

    def _arrange(self) -> None:
        self.addToolBar(self.toolbar)
        self.setCentralWidget(look.stack(QWidget(), self.tabs, look.stack(QWidget(), self.breadcrumbs, self.graph)))
        self.resize(1440, 900)
        panels: dict[str, QWidget] = {"Outline": self.outline, "Rules": self.rules, "Source": self.source}
        self.docks = Docks(
            self, panels | {"Rule": self.rule_source, "Inspector": self.inspector, "Results": self.results}
        )
        self.menus.menu("view").addSeparator()
        self.menus.menu("view").addActions(
            [dock.toggleViewAction() for title, dock in self.docks.items() if title != "Notebook"]
        )
        self.graph.setFocus()

    def _follow_rules(self) -> None:
        self.docks.follow_rules(bool(self.workspace.document and self.workspace.document.steps.progress.rules))

    def _follow_notebooks(self) -> None:
        from ui.notebook.panel import NotebookPanel

        if not self.notebook:
            self.notebook = NotebookPanel(self.workspace, self.menus.actions)
            self.docks["Notebook"].setWidget(self.notebook)
        self.docks.show_notebook(bool(self.workspace.notebooks.current))
        self.notebook.follow()

    def _list_documents(self) -> None:
        documents, current = self.workspace.documents, self.workspace.document
        with QSignalBlocker(self.tabs):
            while self.tabs.count() > len(documents):
                self.tabs.removeTab(0)
            for index, document in enumerate(documents):
                title = _title(document).replace("&", "&&")
                self.tabs.setTabText(index, title) if index < self.tabs.count() else self.tabs.addTab(title)
            self.tabs.setCurrentIndex(documents.index(current) if current else -1)
        self.setWindowTitle(f"{_title(current)} – IR Explorer" if current else "IR Explorer")

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasUrls() or event.mimeData().hasText())

    def dropEvent(self, event: QDropEvent) -> None:
        if event.mimeData().hasUrls():
            self.workspace.open([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])
        else:
            self.workspace.open_text(event.mimeData().text())

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.workspace.is_saving:
            event.ignore()
            self._close_once_saved(self.workspace.errors)
            return
        documents = (dialogs.may_close(self, document, self.close) for document in self.workspace.documents)
        notebooks = (notebook_dialogs.may_close(self, notebook) for notebook in self.workspace.notebooks.open)
        event.setAccepted(all(documents) and all(notebooks))
        if event.isAccepted():
            self._poll.stop()
            self.docks.show_notebook(False)
            self.preferences.store()
            self.workspace.close(wait=False)

    def _close_once_saved(self, errors: list[Problem]) -> None:
        """The window stays if a save fails or asks a question."""
        if self.workspace.is_saving:
            QTimer.singleShot(20, self, partial(self._close_once_saved, errors))
        elif not QApplication.activeModalWidget() and not _has_new_error(self.workspace.errors, errors):
            self.close()


def _has_new_error(problems: list[Problem], earlier: list[Problem]) -> bool:
    """A failure that is reported again is equal to the earlier one, but not the same object."""
    return any(new.severity == "error" and all(new is not old for old in earlier) for new in problems)


def _title(document: Document) -> str:
    return f"{document.title} •" if document.storage and document.storage.draft is not None else document.title
