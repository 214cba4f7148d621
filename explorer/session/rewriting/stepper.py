"""Moves a document through the steps of its rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.configuration import Configuration
from explorer.session.model.events import Events
from explorer.session.model.model import Model
from explorer.session.model.progress import Progress
from explorer.session.view.selection import Selection
from ir.core import Op
from ir.text.source import InputError

if TYPE_CHECKING:
    from explorer.rewriting.trace import Move, Step, Trace
    from ir.rewriting.rules import Match, Rule


class Stepper:
    def __init__(self, model: Model, events: Events, selection: Selection) -> None:
        self._model, self._events, self._selection = model, events, selection
        self.checks = True
        self.breakpoints: frozenset[str | Op] = frozenset(["differs"])
        self._rules: Sequence[Rule] = ()
        self._top_down: bool | None = None
        self._destination = 0
        self._is_stopped = False

    @property
    def progress(self) -> Progress:
        return self._model.progress

    @property
    def steps_so_far(self) -> int | None:
        """Returns the position that the trace has reached, which is ahead of `progress` while it is moving."""
        trace = self._model.trace
        return trace.position if trace else None

    def use_rules(self, rules: Sequence[Rule], replays: bool = False) -> None:
        """Starts again from the module as it was read."""
        self._rules, self._is_stopped = rules, False
        self._model.change("Matching", lambda: self.start_trace(replays))

    def set_order(self, top_down: bool) -> None:
        self._top_down = top_down
        self.use_rules(self._rules)

    def repeat(self, moves: Sequence[Move], top_down: bool, checks: bool) -> None:
        """Takes the steps that another trace took, once the rules that are loading have loaded."""

        def move(trace: Trace) -> None:
            trace.checks = checks
            trace.repeat(moves)

        self._top_down = top_down
        self._model.executor.after(lambda: self._move("Rewriting", move))

    def forward(self, match: Match | None = None) -> None:
        self._move("Stepping", lambda trace: trace.forward(self.checks, match))

    def back(self) -> None:
        self._move("Stepping back", lambda trace: trace.back())

    def go_to(self, position: int) -> None:
        def move(trace: Trace) -> None:
            trace.go_to(self._destination)  # While a slider is dragged, only its latest position counts.
            if self.checks:
                trace.check_last()

        self._destination = position
        self._move("Stepping", move)

    def run_to_end(self) -> None:
        """Steps until no rule matches, or until just after a step that meets a breakpoint."""

        def should_stop(step: Step) -> bool:
            return self._is_stopped or step.meets(self.breakpoints)

        self._move("Rewriting", lambda trace: trace.run(self.checks, should_stop))

    def stop(self) -> None:
        self._is_stopped = True

    def switch_to(self, branch: int) -> None:
        self._move("Switching branches", lambda trace: trace.switch_to(branch))

    def toggle_rule(self, name: str) -> None:
        self._change_trace("Matching", lambda trace: trace.disable(trace.disabled ^ {name}), is_step=False)

    def toggle_breakpoints(self, targets: Iterable[str | Op]) -> None:
        targets = frozenset(targets)
        self.breakpoints = self.breakpoints - targets if targets <= self.breakpoints else self.breakpoints | targets
        self._events.breakpoints.emit()

    def go_to_creation(self, op: Op) -> None:
        """Goes to the step that created the op."""

        def move(trace: Trace) -> None:
            if (number := trace.maker_of(op)) is None:
                raise self._note(op, "is in the file; no step made it")
            trace.go_to(number)

        self._move("Stepping", move)

    def go_to_replacement(self, op: Op) -> None:
        """Goes to the step that replaces the op, taking further steps if it must, and selects the replacement."""
        replacements: list[Op] = []

        def move(trace: Trace) -> None:
            here = trace.position
            if trace.eraser_of(op) is None:
                trace.go_to(len(trace.steps))
                trace.run(until=lambda _: self._is_stopped or not op.is_live)
            number = trace.eraser_of(op)
            trace.go_to(here if number is None else number)
            if number is None or not trace.last:
                raise self._note(op, "is replaced by no step")
            if self.checks:
                trace.check_last()
            rewrite = trace.last.rewrite
            producers = [value.producer for value in rewrite.replaced.get(op) or () if value and value.producer]
            replacements.extend(producers or rewrite.edit.added[-1:])

        def select() -> None:
            if replacements:
                self._selection.select(replacements, reveal=True)

        self._move("Stepping", move)
        self._model.executor.after(select)

    def export_test(self, path: Path, rule_origins: list[str], configuration: Configuration) -> None:
        """Writes a lit test of the last step, which differs."""
        step = self.progress.last

        def save() -> None:
            if self._model.trace and step:
                self._model.trace.save_test(path, step, rule_origins, configuration.include_dirs)

        self._model.executor.submit(f"Saving {path.name}", save)

    def start_trace(self, replays: bool = False) -> None:
        """Replaces the trace, on the model executor. With `replays`, it takes the old steps again as far as it can."""
        model = self._model
        old, model.trace = model.trace, None
        taken = old.steps[: old.position] if old and replays else []
        if old and old.module is model.as_read:
            old.go_to(0)
        model.module = model.as_read
        if rules := self._rules:
            from explorer.rewriting.opaque_ops import read_for
            from explorer.rewriting.trace import Trace  # It brings NumPy, which just looking at a graph does not need.

            model.module = read_for(model.as_read, rules)
            trace = model.trace = Trace(model.module, rules, self._top_down)
            if old and (disabled := old.disabled & {rule.name for rule in trace.rules}):
                trace.disable(disabled)
            trace.replay(takewhile(lambda _: not self._is_stopped, taken), self.checks)
        elif old:
            model.module.use_extensions(())  # The meanings that came with the rules go with them.

    def _move(self, title: str, move: Callable[[Trace], object]) -> None:
        self._is_stopped = False
        self._change_trace(title, move, is_step=True)

    def _change_trace(self, title: str, change: Callable[[Trace], object], is_step: bool) -> None:
        def edit() -> None:
            if self._model.trace:
                change(self._model.trace)

        self._model.change(title, edit, is_step)

    def _note(self, op: Op, finding: str) -> InputError:
        return InputError(self._model.source.problem(op.start, f"this {op.name} {finding}", "note"))
