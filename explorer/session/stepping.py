"""A document's place among the steps of its rules, and the ways to move it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.session.progress import Progress
from ir.core import Op
from ir.module import Module
from ir.text.source import InputError

if TYPE_CHECKING:
    from explorer.rewriting.trace import Move, Trace
    from explorer.session.document import Document
    from ir.rewriting.rules import Match


class Stepping:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.checks = True
        self.breakpoints: frozenset[str | Op] = frozenset(["differs"])
        self.progress = Progress()  # for the views
        self.trace: Trace | None = None  # for the lane
        self._top_down: bool | None = None
        self._destination = 0
        self._is_stopped = False

    def restart(self, replays: bool = False) -> None:
        """From the module as it was read, with the present rules."""
        self._is_stopped = False
        self._document.change("Matching", lambda: self.start_on(self._document.module, replays))

    def repeat(self, moves: Sequence[Move], top_down: bool, checks: bool) -> None:
        """Take the steps that another trace took, once the rules that are loading have loaded."""

        def move(trace: Trace) -> None:
            trace.checks = checks
            trace.repeat(moves)

        self._top_down = top_down
        self._document.lane.after(lambda: self._move("Rewriting", move))

    def set_order(self, top_down: bool) -> None:
        self._top_down = top_down
        self.restart()

    def forward(self, match: Match | None = None) -> None:
        self._move("Stepping", lambda trace: trace.forward(self.checks, match))

    def back(self) -> None:
        self._move("Stepping back", lambda trace: trace.back())

    def go_to(self, position: int) -> None:
        """While a slider is dragged, only its latest place counts."""

        def move(trace: Trace) -> None:
            trace.go_to(self._destination)
            if self.checks:
                trace.check_last()

        self._destination = position
        self._move("Stepping", move)

    def run_to_end(self) -> None:
        """Or to just after a step that meets a breakpoint."""
        self._move(
            "Rewriting", lambda t: t.run(self.checks, lambda step: self._is_stopped or step.meets(self.breakpoints))
        )

    def stop(self) -> None:
        self._is_stopped = True

    def switch_to(self, branch: int) -> None:
        self._move("Switching branches", lambda trace: trace.switch_to(branch))

    def toggle_rule(self, name: str) -> None:
        self._document.change(
            "Matching", lambda: self.trace.disable(self.trace.disabled ^ {name}) if self.trace else None
        )

    def toggle_breakpoints(self, targets: Iterable[str | Op]) -> None:
        targets = frozenset(targets)
        self.breakpoints = self.breakpoints - targets if targets <= self.breakpoints else self.breakpoints | targets
        self._document.events.breakpoints.emit()

    def go_to_maker(self, op: Op) -> None:
        def move(trace: Trace) -> None:
            if (number := trace.maker_of(op)) is None:
                raise self._note(op, "is in the file; no step made it")
            trace.go_to(number)

        self._move("Stepping", move)

    def go_to_replacement(self, op: Op) -> None:
        """Takes further steps if none so far has replaced it, and selects what stands in its place."""
        heirs: list[Op] = []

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
            values = trace.last.rewrite.replaced.get(op) or ()
            heirs.extend([v.producer for v in values if v and v.producer] or trace.last.rewrite.edit.added[-1:])

        self._move("Stepping", move)
        self._document.lane.after(lambda: self._document.select(heirs, reveal=True) if heirs else None)

    def export_test(self, path: Path) -> None:
        """Of the last step, which differs."""
        rulebook, step = self._document.rulebook, self.progress.last

        def save() -> None:
            from explorer.rewriting.lit_test import save_lit_test

            if self.trace and step:
                save_lit_test(
                    path,
                    self.trace,
                    step,
                    [o for o in rulebook.origins if o not in rulebook.texts],
                    rulebook.include_dirs,
                )

        self._document.lane.submit(f"Saving {path.name}", save, lambda _: None)

    def _move(self, title: str, move: Callable[[Trace], object]) -> None:
        self._is_stopped = False
        self._document.change(title, lambda: self.trace and move(self.trace), is_step=True)

    def _note(self, op: Op, finding: str) -> InputError:
        return InputError(self._document.module.source.problem(op.start, f"this {op.name} {finding}", "note"))

    # The rest is for jobs on the lane.

    def start_on(self, module: Module, replays: bool = False) -> None:
        """With `replays`, the steps that were taken are taken again, as far as they can be."""
        old, self.trace = self.trace, None
        taken = old.steps[: old.position] if old and replays else []
        if old and old.module is module:
            old.go_to(0)
        if rules := self._document.rulebook.rules:
            from explorer.rewriting.trace import Trace  # brings NumPy, which just looking at a graph does not need

            self.trace = Trace(module, rules, self._top_down)
            if old and (disabled := old.disabled & {rule.name for rule in self.trace.rules}):
                self.trace.disable(disabled)
            self.trace.replay(takewhile(lambda _: not self._is_stopped, taken), self.checks)

    def text_at(self, position: int | None = None) -> str:
        if not self.trace or position is None:
            return self._document.module.to_text()
        with self.trace.visiting():
            self.trace.go_to(position)
            return self.trace.module.to_text()

    def snapshot(self) -> Progress:
        return Progress.of(self.trace) if self.trace else Progress()

    @contextmanager
    def showing_last(self, progress: Progress) -> Iterator[dict[Op, str]]:
        """The ops that the last step erased are back in the module meanwhile. Gives the marks for its ops."""
        if not (step := progress.last):
            yield dict.fromkeys(progress.matches[0].found.ops, "matched") if progress.matches else {}
            return
        edit = step.rewrite.edit
        marks = {op: "added" for op in edit.added if op.is_live} | dict.fromkeys(edit.erased, "removed")
        kept = (*step.rewrite.match.found.ops, *(new.producer for _, new in step.rewrite.pairs))
        with edit.showing_erased():
            yield marks | {op: "matched" for op in kept if op and op not in marks}
