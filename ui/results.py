"""The tabs under the graph. Each comes up when it has something new, and those on rules are hidden without rules."""

from collections.abc import Callable, Mapping

from PySide6.QtWidgets import QTabWidget, QWidget

from explorer.session.workspace import Workspace

_ON_RULES = ("Steps", "Matches", "Why not", "Rule times")


class Results(QTabWidget):
    def __init__(self, workspace: Workspace, panels: Mapping[str, QWidget], show_dock: Callable[[], object]) -> None:
        super().__init__(documentMode=True)
        self._workspace, self._titles, self._show_dock = workspace, list(panels), show_dock
        self._newest: dict[str, object] = {}  # what each tab last came up for
        for title, panel in panels.items():
            self.addTab(panel, title)
        events = workspace.events
        for event in (events.steps, events.passes, events.result, events.problems):
            event.subscribe(self._bring_up_news)

    def bring_up(self, panel: QWidget) -> None:
        self._show_dock()
        self.setCurrentWidget(panel)

    def _bring_up_news(self) -> None:
        """Problems come last, so they win. Of the tabs on rules, the one that the user is reading stays."""
        document, problems = self._workspace.document, self._workspace.problems
        progress = document.steps.progress if document and document.steps.progress.rules else None
        timeline = document and document.passes and document.passes.timeline
        self.setTabText(self._titles.index("Problems"), f"Problems ({len(problems)})" if problems else "Problems")
        for title, is_wanted in (dict.fromkeys(_ON_RULES, bool(progress)) | {"Passes": bool(timeline)}).items():
            if self.isTabVisible(self._titles.index(title)) != is_wanted:
                self.setTabVisible(self._titles.index(title), is_wanted)
        news = {
            "Steps": progress,
            "Passes": timeline,
            "Timings": document and document.runs.result,
            "Value": document and document.runs.values,
            "Problems": problems and problems[0],
        }
        is_reading = self.isVisible() and self._titles[self.currentIndex()] in _ON_RULES and self._newest.get("Steps")
        differs = progress and progress.last and progress.last.verdict == "differs"
        for title, newest in news.items():
            if (
                newest
                and newest is not self._newest.get(title)
                and not (title == "Steps" and is_reading and not differs)
            ):
                self._show_dock()
                self.setCurrentIndex(self._titles.index(title))
            self._newest[title] = newest
