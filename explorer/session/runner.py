"""The choice of device, and runs of a document's selection. NumPy and OpenCL are imported only when first needed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, TypeVar

from explorer.session.document import Document
from explorer.session.events import Events, Lane, Post
from explorer.session.runs import Request
from ir.core import Op
from ir.files.writing import spare_inputs
from ir.text.source import InputError, Problem

if TYPE_CHECKING:
    from explorer.running.divergence import Divergence
    from explorer.running.lowering import Lowered
    from explorer.running.nan_search import NanFinding
    from explorer.running.program import Program
    from explorer.running.result import Result
    from ir.analysis.subgraph import Subgraph
    from kernels.devices import Device
    from kernels.primitives.tensor import Array
    from kernels.runtime.execution import Roofline

T = TypeVar("T")
_MEASURING = "Measuring the device"


class Runner:
    def __init__(self, post: Post, events: Events, report: Callable[[Problem], None]) -> None:
        self.devices: list[Device] = []
        self.device: Device | None = None  # None picks the best
        self.runs_feeders = True  # or else a selection's inputs are generated
        self.fuses = False
        self.given: dict[str, dict[str, str]] = {}  # the inputs that were typed for each file, by its path and part
        self.rooflines: dict[Device, Roofline | None] = {}
        self._events = events
        self.lane = Lane(post, events.status, report)
        self._probes = Lane(post, events.devices, report)
        self._report = report
        self._cancelled = Event()  # for the jobs submitted since the last cancel

    def find_devices(self) -> None:
        def find() -> tuple[list[Device], str]:
            from kernels import devices

            return devices.all_devices(), devices.driver_advice()

        def show(found: tuple[list[Device], str]) -> None:
            self.devices, advice = found
            self.device = self.device or next(device for device in self.devices if not device.fault)
            if self.device.kind == "reference":
                self._report(Problem(advice, severity="warning"))

        self._probes.submit("Finding devices", find, show)

    def recall_inputs(self, document: Document) -> None:
        """A file has the inputs that it had, and those of a document saved as it. The dumps of a log share theirs."""
        if (storage := document.storage) and not storage.modules.name.startswith("<"):
            part = 0 if storage.modules.is_a_log else storage.part
            key = f"{Path(storage.modules.name).resolve()}#{part}"
            kept = self.given.pop(key, {})  # The latest comes last.
            kept.update(document.runs.typed_inputs)
            document.runs.typed_inputs = self.given[key] = kept

    def list_inputs(self, document: Document, show: Callable[[dict[str, str]], object]) -> None:
        """`show` gets the type of each input of the selection, by its name."""
        chosen = self._chosen(document)

        def find() -> dict[str, str]:
            from explorer.running.targets import input_names
            from kernels.runtime.inputs import stated_type

            names = input_names(document.module, chosen())
            values = sorted(names, key=lambda value: (0, "") if value.producer else (len(value.name), value.name))
            return {names[value]: stated_type(value).text for value in values}

        document.lane.submit("Listing inputs", find, show)

    def run(self, document: Document, finds_nan: bool = False) -> None:
        found: list[NanFinding] = []

        def run(program: Program) -> tuple[Program, Result]:
            first = program.run(previews=True)  # which also warms up the run that is timed
            if finds_nan and first.find_nan:
                found.append(first.find_nan(first.outputs))
            return program, program.measure(warm_up=0).with_previews_of(first)

        def show(outcome: tuple[Program, Result]) -> None:
            document.runs.add(outcome[1], document.steps.progress.position, outcome[0], request)
            document.colour_by("time")
            for problem in (*outcome[1].skipped, *outcome[1].warnings):
                self._report(problem)
            if found:
                self._point_at(document, found[0].op, found[0].notes)

        request = Request(frozenset(document.selection), self.runs_feeders, dict(document.runs.typed_inputs))
        self._with_program(document, "Running", run, show, self.fuses and not finds_nan)

    def measure_roofline(self, device: Device) -> None:
        def show(limit: Roofline | None) -> None:
            self.rooflines[device] = limit
            self._events.result.emit()

        if device not in self.rooflines and _MEASURING not in self.lane.titles:
            self.lane.submit(_MEASURING, device.roofline, show)

    def find_nan(self, document: Document) -> None:
        self.run(document, finds_nan=True)

    def find_divergence(self, document: Document, other: Device) -> None:
        def find(program: Program) -> Divergence | None:
            from explorer.running.divergence import first_divergence

            return first_divergence(program, other)

        def show(found: Divergence | None) -> None:
            if found:
                note = document.module.error(
                    found.op, f"{found.op.name} is the first op to part: {found.reason}"
                ).problem
            else:
                note = Problem(f"every op agrees with {other}", document.name)
            self._point_at(document, found.op if found else None, [replace(note, severity="note")])

        self._with_program(document, "Comparing devices", find, show)

    def fetch_values(self, document: Document) -> None:
        """Those of the focused op or argument, in full, from the last run's program."""
        item, program, cancelled = document.focus, document.runs.program, self._cancelled
        if program is None:
            return

        def fetch() -> dict[str, Array]:
            program.cancelled = cancelled
            unfused = program.on(program.device) if program.is_fused else program
            found = unfused.run(keep=[item]).values if isinstance(item, Op) else {}
            own = item.results if isinstance(item, Op) else [item]
            found |= {value: array for value, array in program.inputs.items() if value in own}
            if not found:
                raise InputError(Problem("the last run has no value for what is selected", severity="warning"))
            return {value.name: array for value, array in found.items()}

        def show(values: dict[str, Array]) -> None:
            if document.runs.program is program:
                document.runs.values = values
                document.events.result.emit()

        self.lane.submit("Fetching values", fetch, show)

    def save_outputs(self, result: Result, path: Path) -> None:
        self.lane.submit(f"Saving {path.name}", lambda: result.save(path), lambda _: None)

    def save_timings(self, result: Result, path: Path) -> None:
        self.lane.submit(f"Saving {path.name}", lambda: result.save_timings(path), lambda _: None)

    def toggle_pin(self, document: Document) -> None:
        document.runs.toggle_pin()
        self._events.result.emit()

    def save_reproducer(self, document: Document, path: Path) -> None:
        def write(program: Program) -> None:
            from explorer.running.reproducer import inputs_beside

            spare_inputs(
                [path, inputs_beside(path)], [document.module.source.name, *document.runs.typed_inputs.values()]
            )
            program.save_reproducer(path)

        def save(program: Program) -> None:
            document.lane.submit(f"Saving {path.name}", lambda: write(program), lambda _: None)

        self._with_program(document, "Making inputs", lambda program: program, save)

    def cancel(self) -> None:
        if self.lane.titles:
            self.lane.abandon()
            self._cancelled.set()
            self._cancelled = Event()
            if not self._probes.titles:
                from kernels.opencl.client import WORKER

                WORKER.interrupt()

    def close(self, wait: bool) -> None:
        self.cancel()
        self.lane.close(wait)
        self._probes.close(wait)

    def _chosen(self, document: Document) -> Callable[[], Subgraph]:
        """For the model lane: what is selected now or, with nothing selected, the entry function."""
        selection, with_feeders = set(document.selection), self.runs_feeders

        def find() -> Subgraph:
            from explorer.running import targets

            if selection:
                return targets.selected(document.module, selection, with_feeders)
            return targets.Entry(document.module, "main").subgraph(None, ())

        return find

    def _with_program(
        self,
        document: Document,
        title: str,
        work: Callable[[Program], T],
        done: Callable[[T], object],
        fuse: bool = False,
    ) -> None:
        """`done` is not called if the module has changed meanwhile."""
        chosen, typed, device, version = (
            self._chosen(document),
            dict(document.runs.typed_inputs),
            self.device,
            document.version,
        )

        cancelled = self._cancelled

        def lower() -> Lowered:
            from explorer.running.lowering import Lowered
            from explorer.running.targets import input_names, typed_inputs

            subgraph = chosen()
            given = typed_inputs(document.module, input_names(document.module, subgraph), typed)
            return Lowered(document.module, subgraph, given, skip_unsupported=True)

        def load(lowered: Lowered) -> T:
            from explorer.running.program import Program

            program = Program(lowered, device, fuse)
            program.cancelled = cancelled
            return work(program)

        def finish(outcome: T) -> None:
            if document.version == version:
                done(outcome)

        document.lane.submit("Lowering", lower, lambda lowered: self.lane.submit(title, lambda: load(lowered), finish))

    def _point_at(self, document: Document, op: Op | None, notes: list[Problem]) -> None:
        if op:
            document.select([op], reveal=True)
        for note in reversed(notes):  # The latest report is listed first.
            self._report(note)
