"""The main window: it makes the workspace, and puts the views around the graph."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QDockWidget, QMainWindow, QTabBar, QWidget

from explorer.session.document import Document
from explorer.session.workspace import Workspace
from ui import dialogs, look
from ui.graph.breadcrumbs import Breadcrumbs
from ui.graph.view import GraphView
from ui.menus import Menus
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
from ui.toolbar import Toolbar

_LEFT, _RIGHT, _BOTTOM = (getattr(Qt.DockWidgetArea, f"{side}DockWidgetArea") for side in ("Left", "Right", "Bottom"))
_HEIGHTS = {"Outline": 330, "Rules": 270, "Source": 380, "Rule": 210, "Inspector": 250, "Results": 225}
_DISK_POLL = 400  # ms. A watcher would lose a file that an editor or a compiler replaces by renaming.
_HINT = (
    "Drag to pan, scroll to zoom, Shift-drag to select, double-click to open a group. Ctrl+Shift+P lists every command."
)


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
        self._has_rules = False
        self._arrange()
        events = workspace.events
        events.documents.subscribe(self._list_documents)
        events.steps.subscribe(self._follow_rules)
        events.status.subscribe(
            lambda: self.statusBar().showMessage(f"{workspace.activity}…" if workspace.activity else _HINT)
        )
        self._poll = QTimer(self, interval=_DISK_POLL)
        self._poll.timeout.connect(workspace.follow_disk)
        self._poll.start()
        self.preferences.restore()
        for title in ("Rules", "Rule", "Results"):  # until they have something to show
            self.docks[title].hide()

    def when_settled(self, then: Callable[[], object]) -> None:
        """Call `then` once, as soon as nothing is being waited for."""
        QTimer.singleShot(2, self, partial(self.when_settled, then) if self.workspace.activity else then)

    def close_tab(self, index: int) -> None:
        if dialogs.may_close(self, document := self.workspace.documents[index]):
            self.workspace.close_document(document)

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
        self.setCorner(Qt.Corner.BottomRightCorner, _RIGHT)
        self.menus.menu("view").addSeparator()
        places = {
            "Outline": (self.outline, _LEFT),
            "Rules": (self.rules, _LEFT),
            "Source": (self.source, _RIGHT),
            "Rule": (self.rule_source, _RIGHT),
            "Inspector": (self.inspector, _RIGHT),
            "Results": (self.results, _BOTTOM),
        }
        docks = self.docks = {title: QDockWidget(title, self) for title in places}
        for title, (panel, area) in places.items():
            docks[title].setObjectName(title)
            docks[title].setWidget(panel)
            self.addDockWidget(area, docks[title])
            self.menus.menu("view").addAction(docks[title].toggleViewAction())
        self.resize(1440, 900)
        self.resizeDocks([docks["Outline"], docks["Source"]], [230, 500], Qt.Orientation.Horizontal)
        self.resizeDocks([docks[title] for title in _HEIGHTS], list(_HEIGHTS.values()), Qt.Orientation.Vertical)
        self.graph.setFocus()

    def _follow_rules(self) -> None:
        """The docks on rules come and go with the rules, but stay as the user puts them meanwhile."""
        had_rules, self._has_rules = (
            self._has_rules,
            bool(self.workspace.document and self.workspace.document.steps.progress.rules),
        )
        for title in ("Rules", "Rule") if had_rules != self._has_rules else ():
            self.docks[title].setVisible(self._has_rules)
        if self._has_rules and not had_rules:
            self.resizeDocks(
                [self.docks["Rules"]], [max(280, self.docks["Outline"].width())], Qt.Orientation.Horizontal
            )
            self.resizeDocks(
                [self.docks[title] for title in _HEIGHTS], list(_HEIGHTS.values()), Qt.Orientation.Vertical
            )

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
        event.setAccepted(all(dialogs.may_close(self, document) for document in self.workspace.documents))
        if event.isAccepted():
            self._poll.stop()
            self.preferences.store()
            self.workspace.close(wait=False)


def _title(document: Document) -> str:
    if not (storage := document.storage):
        return document.name
    return document.name + f" #{storage.part}" * (len(storage.modules) > 1) + " •" * (storage.draft is not None)
