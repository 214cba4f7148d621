"""Lists the passes of another compiler, for all the tabs that show their dumps."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

from explorer import events as signals
from explorer.session.files.dump_stamps import DumpStamps, stamps_of_dumps
from explorer.session.model.events import Events
from explorer.session.model.executor import SerialExecutor
from explorer.session.rewriting.findings import finding_without_culprit
from explorer.session.rewriting.following import Following
from ir.dialects.registry import Extension
from ir.files.modules import Modules
from ir.files.stamps import stamp_of
from ir.module import Module
from ir.text.source import InputError, Problem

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
        if self.verdict and not (each.was_checked and not each.is_start and each.verdict == self.verdict):
            return False
        return all(_mentions(each, word) for word in self.words.lower().split())


def _mentions(each: Pass, word: str) -> bool:
    if word.startswith("@"):
        return any(word[1:] in name.lower() for name in each.changed)
    flag = word.lstrip("-").partition("=")[0]  # A pass may be named as on a command line, with its options.
    return flag in each.title.lower()


def _choice(device: Device | None) -> str | None:
    """Names a device so that a worker process picks the same one. Two platforms may offer one processor."""
    if device is None:
        return None
    return device.kind if device.kind == "reference" else f"{device.name} {device.platform}"


class PassExecutors(NamedTuple):
    """Each kind of job has its executor, so that a long check holds up neither a new log nor a move to a pass."""

    listing: SerialExecutor
    checking: SerialExecutor
    following: SerialExecutor


class _Found(NamedTuple):
    finding: str
    culprit: Pass | None = None
    divergence: Divergence | None = None


class Passes:
    """Passes reads its own copies of the dumps and no open module, so its jobs have executors of their own."""

    def __init__(self, events: Events, executors: PassExecutors, name: str) -> None:
        self._events, self._executors = events, executors
        self.name = name  # It tells the user which log, folder or pipeline this is.
        self.source = ""  # This is the path of the log or the folder. A pipeline's dumps have none.
        self.dropped = signals.Event[()]()  # The timeline no longer holds.
        self.relisted = signals.Event[()]()  # There is a new one.
        self.following = Following(events, executors.following)
        self.timeline: Timeline | None = None
        self.current: Pass | None = None
        self.filter = PassFilter()
        self.finding = ""
        self.is_checking = False
        self.given_inputs: list[str] = []  # The last search had the user's values for these.
        self.culprit: Pass | None = None
        self.divergence: Divergence | None = None
        self.search_arguments: dict[str, object] | None = None  # The last search was given these.
        self._stopped = Event()  # Setting it ends the latest listing or search.
        self._searched: Timeline | None = None  # The latest search has begun on this, and cleared its verdicts.
        self._then: Callable[[], object] | None = None  # This search waits for the listing.
        self._dialects: Sequence[Extension] = ()
        self._dumps: Modules | None = None  # These were listed last, and the disk has no newer ones.
        self._stamps: DumpStamps | None = None  # These are from just before the dumps were read.

    @property
    def progress(self) -> tuple[int, int] | None:
        """Returns how many passes the search under way has checked, and of how many. The first dump is no pass."""
        if not (self.is_checking and self.timeline):
            return None
        due = [each for each in self.timeline.passes if not each.is_start]
        done = sum(each.was_checked for each in due) if self._searched is self.timeline else 0
        return done, len(due)

    @property
    def listed(self) -> list[Pass]:
        if not (timeline := self.timeline):
            return []
        accepted = filter(self.filter.accepts, timeline.every_pass if self.filter.with_unchanged else timeline.passes)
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
        """Lists a log or a folder, which is read again if the disk may have a newer one."""
        self.source = dumps.name
        self._dialects, self._stamps = dumps.dialects, stamps_of_dumps(dumps.name)
        if self._stamps is None or (dumps.stamp and dumps.stamp == stamp_of(dumps.name)):
            self._dumps = dumps
            self._list("Listing passes", lambda is_stopped: (dumps, []))
        else:
            self._read_again()

    def run(self, module: Module, command: str) -> None:
        from explorer.rewriting.pipeline import run_pipeline

        self._list("Running the pipeline", partial(run_pipeline, module, command))

    def use_dialects(self, dialects: Sequence[Extension]) -> None:
        """Lists the same dumps again, since the verdicts on them no longer hold."""
        self._dialects = dialects
        if dumps := self._dumps:
            self._drop("The dialects have changed, and it has not been checked since.")
            self._list("Listing passes", lambda is_stopped: (dumps.using(dialects), []))
        elif self._stamps is not None:
            self._read_again()

    def follow_disk(self) -> bool:
        """Lists the dumps again if they have changed, and says whether it does. A file that is gone is being saved."""
        if not self.source or self._stamps is None or (stamps := stamps_of_dumps(self.source)) in (self._stamps, None):
            return False
        self._stamps, self._dumps, self._then = stamps, None, None
        self._drop("It has changed on disk, and has not been checked since.")
        self._read_again()
        return True

    def search(self, show: Callable[[Pass], object], inputs: Mapping[str, str], device: Device | None) -> None:
        """Looks for the first pass that changes the results, and shows it."""
        if self.follow_disk():
            self._then = partial(self.search, show, inputs, device)
        timeline = self.timeline
        if not timeline or self.is_checking:
            return
        stopped = self._stopped = Event()

        def advance(done: int, total: int) -> None:
            self._searched = timeline
            self._executors.checking.post_progress(self._events.passes.emit)

        def find() -> _Found:
            try:
                culprit = timeline.first_difference(stopped.is_set, advance, dict(inputs) or None, _choice(device))
            except InputError as error:
                timeline.forget_verdicts()  # Those of an earlier search would pass for those of this one.
                return _Found(f"Nothing was checked: {error.problem.message}.")
            if culprit:
                divergence = None if stopped.is_set() else timeline.divergence(culprit)
                return _Found(f"{culprit.title} is the first to change the results.", culprit, divergence)
            if stopped.is_set():
                return _Found("The search was cancelled.")
            return _Found(finding_without_culprit(timeline, has_given_inputs=bool(inputs)))

        def conclude(found: _Found) -> None:
            if self.is_still(timeline):
                self.finding, self.culprit, self.divergence = found
                self.search_arguments = {"inputs": dict(inputs), "device": device and device.kind}
                if self.culprit:
                    show(self.culprit)

        def end() -> None:
            if self.timeline is timeline:
                self.is_checking = False
                self._events.passes.emit()

        self.finding, self.culprit, self.divergence = "", None, None
        self.is_checking, self._searched, self.given_inputs = True, None, list(inputs)
        self._executors.checking.submit("Checking passes", find, conclude)
        self._executors.checking.after(end)
        self._events.passes.emit()

    def is_still(self, timeline: Timeline) -> bool:
        """Looks at the disk, and says whether what was found in a timeline still holds."""
        self.follow_disk()
        return self.timeline is timeline

    def stop(self) -> None:
        self._then = None
        self._stopped.set()
        self.following.stop()

    def _drop(self, reason: str) -> None:
        """Forgets the timeline with all that was found in it, and ends the work on it."""
        self._stopped.set()
        self.following.forget()
        self.timeline = self.current = self.culprit = self.divergence = self._searched = None
        self.finding, self.is_checking, self.search_arguments, self.given_inputs = reason, False, None, []
        self.dropped.emit()
        self._events.passes.emit()
        self._events.problems.emit()

    def _read_again(self) -> None:
        path, dialects = self.source, self._dialects

        def read(is_stopped: Callable[[], bool]) -> tuple[Modules, list[Problem]]:
            try:
                dumps = Modules.at(path, dialects)
            except InputError as error:
                return Modules([], path), [error.problem]
            if not dumps.are_dumps:
                return Modules([], path), [Problem("the file has no IR dumps now", path, severity="warning")]
            return dumps, []

        self._list("Listing passes", read)

    def _list(self, title: str, find: Callable[[Callable[[], bool]], tuple[Modules, list[Problem]]]) -> None:
        self._stopped.set()
        stopped = self._stopped = Event()

        def build() -> Timeline | None:
            from explorer.rewriting.passes import Timeline

            # A log that is being written asks for a listing at each look, and only the last one counts.
            return Timeline(*find(stopped.is_set), stopped.is_set) if stopped is self._stopped else None

        def show(timeline: Timeline | None) -> None:
            if timeline and stopped is self._stopped:
                self.timeline, self._dumps = timeline, timeline.dumps
                then, self._then = self._then, None
                self.relisted.emit()
                self._events.passes.emit()
                self._events.problems.emit()
                if then:
                    then()

        self._executors.listing.submit(title, build, show)
