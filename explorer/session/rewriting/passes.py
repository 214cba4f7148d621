"""Lists the passes of another compiler, for all the tabs that show their dumps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import TYPE_CHECKING

from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from explorer.session.rewriting.following import Following
from ir.dialects.registry import Extension
from ir.files.modules import Modules
from ir.module import Module
from ir.text.source import Problem

if TYPE_CHECKING:
    from explorer.checking.locating import Divergence
    from explorer.rewriting.passes import Pass, Timeline
    from kernels.devices import Device


@dataclass(frozen=True)
class PassFilter:
    """A PassFilter says which passes are listed."""

    words: str = ""  # Each must be in the pass's name or, if it starts with `@`, in that of a function that it changed.
    verdict: str = ""
    only_touching: bool = False
    with_unchanged: bool = False

    def accepts(self, each: Pass) -> bool:
        if not (each.is_notable or self.with_unchanged):
            return False
        if self.verdict and not (each.was_checked and not each.is_start and each.verdict == self.verdict):
            return False
        return all(_mentions(each, word) for word in self.words.lower().split())


def _mentions(each: Pass, word: str) -> bool:
    if word.startswith("@"):
        return any(word[1:] in name.lower() for name in each.changed)
    return word in each.title.lower()


def _choice(device: Device | None) -> str | None:
    """Names a device so that a worker process picks the same one. Two platforms may offer one processor."""
    if device is None:
        return None
    return device.kind if device.kind == "reference" else f"{device.name} {device.platform}"


class Passes:
    """Passes reads its own copies of the dumps and no open module, so its jobs have executors of their own."""

    def __init__(self, events: Events, executor: SerialExecutor, follow_executor: SerialExecutor) -> None:
        self._events, self._executor = events, executor
        self.following = Following(events, follow_executor)
        self.timeline: Timeline | None = None
        self.current: Pass | None = None
        self.filter = PassFilter()
        self.finding = ""
        self.progress: tuple[int, int] | None = None  # While a search runs, so many passes are done, of so many.
        self.culprit: Pass | None = None
        self.divergence: Divergence | None = None
        self.search_arguments: dict[str, object] | None = None  # The last search was given these.
        self._stopped = Event()

    @property
    def listed(self) -> list[Pass]:
        accepted = filter(self.filter.accepts, self.timeline.every_pass if self.timeline else ())
        if self.filter.only_touching:
            return [each for each in accepted if each in self.following.touches]
        return list(accepted)

    def narrow(self, **fields: object) -> None:
        """Changes some fields of the filter."""
        self.filter = replace(self.filter, **fields)  # type: ignore[arg-type]
        if self.filter.only_touching:
            self.following.find_touches()
        self._events.passes.emit()

    def neighbour(self, direction: int, of_dump: int) -> Pass | None:
        """Returns the listed pass that comes after a dump or, with a `direction` of -1, before it."""
        return next((each for each in self.listed[::direction] if (each.number - of_dump) * direction > 0), None)

    def read(self, dumps: Modules) -> None:
        self._build("Listing passes", lambda: (dumps, []))

    def run(self, module: Module, command: str) -> None:
        from explorer.rewriting.pipeline import run_pipeline

        self._build("Running the pipeline", lambda: run_pipeline(module, command, self._stopped.is_set))

    def use_dialects(self, dialects: Sequence[Extension]) -> None:
        """Lists the same dumps again, since the verdicts on them no longer hold."""
        if self.timeline:
            self.current, self.finding, self.culprit, self.divergence = None, "", None, None
            self.following.forget()
            self._stopped.clear()
            self.read(self.timeline.dumps.using(dialects))

    def search(self, show: Callable[[Pass], object], inputs: Mapping[str, str], device: Device | None) -> None:
        """Looks for the first pass that changes the results, and shows it."""
        timeline = self.timeline
        if not timeline or self.progress:
            return

        def advance(done: int, total: int) -> None:
            self.progress = done, total
            self._executor.post_progress(self._events.passes.emit)

        def find() -> tuple[Pass | None, Divergence | None]:
            culprit = timeline.first_difference(self._stopped.is_set, advance, dict(inputs) or None, _choice(device))
            return culprit, timeline.divergence(culprit) if culprit and not self._stopped.is_set() else None

        def conclude(found: tuple[Pass | None, Divergence | None]) -> None:
            self.culprit, self.divergence = found
            self.finding = self._finding(timeline, self.culprit)
            self.search_arguments = {"inputs": dict(inputs), "device": device and device.kind}
            if self.culprit:
                show(self.culprit)

        def end() -> None:
            self.progress = None
            self._events.passes.emit()

        self._stopped.clear()
        self.progress, self.finding, self.culprit, self.divergence = (0, len(timeline.passes)), "", None, None
        self._executor.submit("Checking passes", find, conclude)
        self._executor.after(end)
        self._events.passes.emit()

    def stop(self) -> None:
        self._stopped.set()
        self.following.stop()

    def _finding(self, timeline: Timeline, culprit: Pass | None) -> str:
        if culprit:
            return f"{culprit.title} is the first to change the results."
        if self._stopped.is_set():
            return "The search was cancelled."
        if unchecked := [each for each in timeline.passes if each.verdict == "unchecked" and not each.is_start]:
            return f"No pass that could be checked changes the results; {len(unchecked)} could not be."
        return "No pass changes the results."

    def _build(self, title: str, find: Callable[[], tuple[Modules, list[Problem]]]) -> None:
        def build() -> Timeline:
            from explorer.rewriting.passes import Timeline

            return Timeline(*find(), self._stopped.is_set)

        def show(timeline: Timeline) -> None:
            self.timeline = timeline
            self._events.passes.emit()
            self._events.problems.emit()

        self._executor.submit(title, build, show)
