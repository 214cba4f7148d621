"""Assembles the parts of one open module, and connects them through their events."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from explorer.graph.outline import Outline
from explorer.graph.painting import Decorations
from explorer.session.files.origin import FileOrigin
from explorer.session.files.settings import Settings
from explorer.session.files.storage import Storage
from explorer.session.model.events import Events
from explorer.session.model.model import Model
from explorer.session.rewriting.following import PassView
from explorer.session.rewriting.match_diagnostics import MatchDiagnostics
from explorer.session.rewriting.passes import Passes
from explorer.session.rewriting.rule_set import RuleSet
from explorer.session.rewriting.stepper import Stepper
from explorer.session.running.runner import Runner
from explorer.session.running.runs import Runs
from explorer.session.view.decor import decor_of
from explorer.session.view.drawing import DocumentDrawing, Redraw
from explorer.session.view.inspector import Inspector, Section
from explorer.session.view.navigation import Navigation
from explorer.session.view.selection import Selection
from explorer.session.view.source_listing import SourceListing
from ir.module import Module
from ir.text.source import Problem

if TYPE_CHECKING:
    from explorer.reducing.reduction import Reduction


class Document:
    """A Document is what one tab shows. None of its parts knows of it."""

    def __init__(
        self, model: Model, events: Events, runner: Runner, origin: FileOrigin | str, settings: Settings
    ) -> None:
        """Lays out the module, so it must be called on the model executor. A diff has a name for its `origin`."""
        self.model, self.settings = model, settings
        self.listing = SourceListing(model, events)
        self.drawing = DocumentDrawing(model, events, self.listing)
        self.selection = Selection(self.drawing, events)
        self.navigation = Navigation(model.executor, self.drawing, self.selection)
        self.inspector = Inspector(model, events, self.drawing, self.selection)
        self.rule_set = RuleSet(model.executor, events, settings)
        self.steps = Stepper(model, events, self.selection)
        self.diagnostics = MatchDiagnostics(model, events, self.selection)
        self.runs = Runs(model, events, self.selection, runner)
        self.storage = None if isinstance(origin, str) else Storage(model, events, origin, self.steps.start_trace)
        self.passes: Passes | None = None
        self.pass_view: PassView | None = None  # The diff of a pass has one.
        self.has_new_selection = False  # The user has selected since ops were last followed from here, or to here.
        self.compared: tuple[Module, Module] | None = None  # A diff of anything but a pass has its two sides.
        self.reduction: Reduction | None = None  # The tab was opened to show this.
        self.reduced_from = ""  # This names the log or the file that it was cut from.
        self._events = events
        self._diff_name = origin if isinstance(origin, str) else ""
        self._drawn_version = 0
        self.selection.picked.subscribe(self._note_selection)
        model.changed.subscribe(self._follow_change)
        self.drawing.redrawn.subscribe(self._follow_redraw)
        self.rule_set.loaded.subscribe(self.steps.use_rules)
        settings.changed.subscribe(self._follow_settings)
        self.runs.added.subscribe(lambda: self.drawing.colour_by("time"))

    @property
    def name(self) -> str:
        return Path(self.storage.modules.name).name if self.storage else self._diff_name

    @property
    def title(self) -> str:
        if self.is_diff and self.passes:
            return f"{self.passes.name}: {self.name}"
        return f"{self.name} #{self.storage.part}" if self.storage and len(self.storage.modules) > 1 else self.name

    @property
    def is_diff(self) -> bool:
        return self.model.overlay is not None

    @property
    def has_unsaved_edits(self) -> bool:
        return self.storage is not None and self.storage.draft is not None

    @property
    def problems(self) -> list[Problem]:
        of_file = (self.storage.error, self.storage.warning) if self.storage else ()
        of_rules = (self.rule_set.error, self.steps.progress.error, self.steps.progress.warning)
        of_passes = self.passes.timeline.problems if self.passes and self.passes.timeline else []
        of_module = self.drawing.outline.module.problems
        return [
            *filter(None, (self.settings.error, *of_file, *of_rules)),
            *self.rule_set.warnings,
            *of_passes,
            *of_module,
            *self.settings.problems,
        ]

    def decor(self) -> Decorations:
        timings = self.runs.result.timings if self.runs.result else ()
        return decor_of(self.drawing, self.selection, self.steps.breakpoints, timings)

    def describe_focus(self) -> list[Section] | None:
        return self.inspector.describe(self.name, self.runs.result)

    def follow_steps_closely(self, is_wanted: bool) -> None:
        self.drawing.steps_in_close_up = is_wanted
        self.model.change("Laying out", lambda: None, is_step=True)

    def _note_selection(self) -> None:
        self.has_new_selection = True

    def _follow_settings(self) -> None:
        if self.storage:
            self.storage.use_dialects(self.settings.configuration.dialects)
            self.rule_set.follow_settings()
            if self.passes:
                self.passes.use_dialects(self.settings.configuration.dialects)

    def _follow_change(self, is_step: bool) -> None:
        self.runs.invalidate()
        self.selection.highlights = {}
        self.drawing.follow_change(is_step)

    def _follow_redraw(self, redraw: Redraw, replaced: Outline) -> None:
        events = self._events
        self.selection.carry_over(replaced)
        self.inspector.refresh()
        self.listing.show(redraw.text)
        events.scene.emit()
        if self._drawn_version != redraw.version or not self.model.progress.rules:
            self.model.progress, self._drawn_version = redraw.progress, redraw.version
            self.diagnostics.follow_steps()
            events.steps.emit()
        for event in (events.selection, events.result, events.problems):
            event.emit()
