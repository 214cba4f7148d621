"""Keeps the text that the Source panel shows in step with the module."""

from explorer.session.model.events import Events
from explorer.session.model.model import Model
from explorer.session.view.folds import Folds
from explorer.session.view.source_lines import SourceLines
from ir.core import Op
from ir.module import Module


class SourceListing:
    def __init__(self, model: Model, events: Events) -> None:
        self._model, self._events = model, events
        self.folds = Folds()
        self.text: SourceLines | None = None

    def load(self, is_close_up: bool = False) -> None:
        """Prints the whole module on the model executor. A close-up gets its few lines from the redraw instead."""
        model, version = self._model, self._model.version

        def build() -> SourceLines | None:
            if model.unparsed:
                return SourceLines(Module(Op("builtin.module"), model.unparsed, model.module.syntax), self.folds, {})
            if is_close_up or version != model.version:
                return None
            with model.as_drawn(model.take_progress()) as marks:
                return SourceLines(model.module, self.folds, marks, model.overlay.old_texts if model.overlay else {})

        model.executor.submit("Listing", build, self.show)

    def show(self, text: SourceLines | None) -> None:
        if text:
            self.text = text
            self._events.text.emit()
