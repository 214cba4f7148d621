"""Shows the tabs under the graph. Each comes to the front when it has something new."""

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTabWidget, QWidget

from explorer.session.workspace import Workspace
from ui.panels.registry import PANELS, has_rules


class ResultTabs(QTabWidget):
    raised = Signal()  # A tab has come to the front, so its dock should be shown.

    def __init__(self, workspace: Workspace, widgets: Mapping[str, QWidget]) -> None:
        super().__init__(documentMode=True)
        self._workspace, self._widgets = workspace, widgets
        self._panels = [panel for panel in PANELS if panel.area == "results"]
        self._last_content: dict[str, object] = {}  # Each tab last came to the front for this.
        for panel in self._panels:
            self.addTab(widgets[panel.title], panel.title)
        events = workspace.events
        for event in (events.steps, events.passes, events.result, events.problems):
            event.subscribe(self._refresh)

    def bring_up(self, title: str) -> None:
        self.raised.emit()
        self.setCurrentWidget(self._widgets[title])

    def _refresh(self) -> None:
        document, problems = self._workspace.document, self._workspace.problems
        problems_title = f"Problems ({len(problems)})" if problems else "Problems"
        self.setTabText(self.indexOf(self._widgets["Problems"]), problems_title)
        contents: dict[str, object] = {}
        for index, panel in enumerate(self._panels):
            is_wanted = panel.is_wanted(document)
            if self.isTabVisible(index) != is_wanted:
                self.setTabVisible(index, is_wanted)
            if panel.content:
                contents[panel.title] = panel.content(document) if document else None
        contents["Problems"] = problems[0] if problems else None  # It comes last, so it wins.
        unwanted = "Steps" if self._is_reading_about_rules() else None
        for title, content in contents.items():
            if content and content is not self._last_content.get(title) and title != unwanted:
                self.bring_up(title)
            self._last_content[title] = content

    def _is_reading_about_rules(self) -> bool:
        """Says whether the user is reading a tab on rules, which only a step that differs may push aside."""
        document = self._workspace.document
        last_step = document.steps.progress.last if document else None
        if last_step and last_step.verdict == "differs":
            return False
        is_about_rules = self._panels[self.currentIndex()].needs is has_rules
        return self.isVisible() and is_about_rules and bool(self._last_content.get("Steps"))
