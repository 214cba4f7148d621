"""Lists every panel once. The window builds its docks, the tabs of its Results dock and the View menu from this table.

To add a panel, write a widget in this folder that takes the workspace and the commands' actions, and give it a row.
"""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from explorer.session.document import Document
from explorer.session.workspace import Workspace
from ui.panels.inspector import InspectorPanel
from ui.panels.matching import MatchesPanel, RuleTimesPanel, WhyNotPanel
from ui.panels.outline import OutlinePanel
from ui.panels.passes import PassesPanel
from ui.panels.problems import ProblemsPanel
from ui.panels.reduction import ReductionPanel
from ui.panels.rule_source import RuleSourcePanel
from ui.panels.rules import RulesPanel
from ui.panels.source import SourcePanel
from ui.panels.steps import StepsPanel
from ui.panels.timings import TimingsPanel
from ui.panels.value import ValuePanel


class Panel(NamedTuple):
    title: str  # A dock's position is stored under its title, so changing one resets the user's layout of it.
    make: Callable[[Workspace, Mapping[str, QAction]], QWidget]
    area: Literal["left", "right", "results"]  # It is a dock on that side, or a tab of the Results dock.
    height: int = 0  # A dock starts with so many pixels.
    needs: Callable[[Document], object] | None = None  # It is hidden unless this is true of the current document.
    content: Callable[[Document], object] | None = None  # A tab comes to the front when this returns a new object.

    def is_wanted(self, document: Document | None) -> bool:
        return self.needs is None or bool(document and self.needs(document))


def has_rules(document: Document) -> bool:
    return bool(document.steps.progress.rules)


def _progress(document: Document) -> object:
    return document.steps.progress if has_rules(document) else None


def _timeline(document: Document) -> object:
    return document.passes.timeline if document.passes else None


def _has_passes(document: Document) -> bool:
    """Says whether there is a timeline, or a word on why the last one is gone."""
    return bool(document.passes and (document.passes.timeline or document.passes.finding))


def _timeline_to_show(document: Document) -> object:
    return None if document.reduction else _timeline(document)


def _reduction(document: Document) -> object:
    return document.reduction


PANELS = [
    Panel("Outline", OutlinePanel, "left", 330),
    Panel("Rules", RulesPanel, "left", 270, needs=has_rules),
    Panel("Source", SourcePanel, "right", 380),
    Panel("Rule", RuleSourcePanel, "right", 210, needs=has_rules),
    Panel("Inspector", InspectorPanel, "right", 250),
    Panel("Steps", StepsPanel, "results", needs=has_rules, content=_progress),
    Panel("Matches", MatchesPanel, "results", needs=has_rules),
    Panel("Why not", WhyNotPanel, "results", needs=has_rules),
    Panel("Rule times", RuleTimesPanel, "results", needs=has_rules),
    Panel("Passes", PassesPanel, "results", needs=_has_passes, content=_timeline_to_show),
    Panel("Reduced", ReductionPanel, "results", needs=_reduction, content=_reduction),
    Panel("Timings", TimingsPanel, "results", content=lambda document: document.runs.result),
    Panel("Problems", ProblemsPanel, "results"),
    Panel("Value", ValuePanel, "results", content=lambda document: document.runs.values),
]
