"""Runs a document's selection, and keeps the result until the module changes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from explorer.events import Event
from explorer.graph.groups import Group
from explorer.session.model.events import Events
from explorer.session.model.model import Model
from explorer.session.running.history import RunHistory
from explorer.session.running.runner import Runner
from explorer.session.view.selection import Selection
from ir.core import Op
from ir.files.writing import refuse_overwriting_inputs
from ir.module import Module
from ir.text.source import InputError, Problem

if TYPE_CHECKING:
    from explorer.running.divergence import Divergence
    from explorer.running.nan_search import NanFinding
    from explorer.running.result import Result
    from explorer.session.running.isolated_program import IsolatedProgram
    from ir.analysis.subgraph import Subgraph
    from kernels.devices import Device
    from kernels.primitives.dtypes import Array

T = TypeVar("T")


class RunRequest(NamedTuple):
    """A RunRequest is what the user asked to run."""

    ops: frozenset[Op]  # With none, the entry function runs.
    with_feeders: bool
    typed_inputs: Mapping[str, str]

    def subgraph_in(self, module: Module) -> Subgraph:
        from explorer.running import targets

        if self.ops:
            return targets.selected(module, self.ops, self.with_feeders)
        return targets.Entry(module, "main").subgraph(None, ())


class Runs:
    def __init__(self, model: Model, events: Events, selection: Selection, runner: Runner) -> None:
        self._model, self._events, self._selection, self._runner = model, events, selection, runner
        self.added = Event[()]()
        self.history = RunHistory(model.executor, events)
        self.typed_inputs: dict[str, str] = {}  # These are as the user wrote them, by name.
        self._problems: list[Problem] = []  # These were reported since the last run began.
        # The rest belong to the last run.
        self.result: Result | None = None
        self.program: IsolatedProgram | None = None
        self.request: RunRequest | None = None
        self.values: dict[str, Array] = {}  # These were fetched in full.

    def add(
        self, result: Result, position: int, program: IsolatedProgram | None = None, request: RunRequest | None = None
    ) -> None:
        self.result, self.program, self.request, self.values = result, program, request, {}
        self.history.add(result, position)
        self.added.emit()

    def invalidate(self) -> None:
        self.result, self.program, self.request, self.values = None, None, None, {}

    def set_inputs(self, inputs: Mapping[str, str]) -> None:
        """Sets inputs, or clears those whose text is empty. It changes the dict in place, as the runner keeps it."""
        for name, text in inputs.items():
            if text:
                self.typed_inputs[name] = text
            else:
                self.typed_inputs.pop(name, None)

    def list_inputs(self, show: Callable[[dict[str, str]], object]) -> None:
        """Calls `show` with the type of each input of the selection, by its name."""
        request = self._request()

        def find() -> dict[str, str]:
            from explorer.running.targets import input_names
            from kernels.runtime.inputs import stated_type

            module = self._model.module
            names = input_names(module, request.subgraph_in(module))
            values = sorted(names, key=lambda value: (0, "") if value.producer else (len(value.name), value.name))
            return {names[value]: stated_type(value).text for value in values}

        self._model.executor.submit("Listing inputs", find, show)

    def run(self, finds_nan: bool = False) -> None:
        self._run(self._request(), finds_nan)

    def _run(self, request: RunRequest, finds_nan: bool = False, then: Callable[[], object] = lambda: None) -> None:
        self._runner.withdraw(self._problems)
        self._problems = []

        def show(program: IsolatedProgram, outcome: tuple[Result, NanFinding | None]) -> None:
            result, finding = outcome
            self.add(result, self._model.progress.position, program, request)
            for problem in (*result.skipped, *result.warnings):
                self._report(problem)
            if finding:
                self._point_at(finding.op, finding.notes)
            then()

        fuse = self._runner.fuses and not finds_nan
        self._submit("Running", request, lambda program: program.measure(finds_nan), show, fuse)

    def find_divergence(self, other: Device, document_name: str) -> None:
        """Selects the first op whose results on the other device differ by more than rounding."""

        def show(_: IsolatedProgram, found: Divergence | None) -> None:
            if found:
                message = f"{found.op.name} is the first op to diverge: {found.reason}"
                note = self._model.source.error(found.op.start, message).problem
            else:
                note = Problem(f"every op agrees with {other}", document_name)
            self._point_at(found.op if found else None, [replace(note, severity="note")])

        self._submit("Comparing devices", self._request(), lambda program: program.first_divergence(other), show)

    def fetch_values(self) -> None:
        """Reads the values of the focused op or argument in full. If the inputs have changed, it first runs again."""
        item, program, cancelled = self._selection.focus, self.program, self._runner.cancelled
        if program is None:
            return
        if self.request and self.request.typed_inputs != self.typed_inputs:
            self._run(self.request._replace(typed_inputs=dict(self.typed_inputs)), then=self.fetch_values)
            return

        @self._noting_failure()
        def fetch() -> dict[str, Array]:
            values = {} if item is None or isinstance(item, Group) else program.values_of(item, cancelled)
            if not values:
                raise InputError(Problem("the last run has no value for what is selected", severity="warning"))
            return values

        def show(values: dict[str, Array]) -> None:
            if self.program is program:
                self.values = values
                self._events.result.emit()

        self._runner.executor.submit("Fetching values", fetch, show)

    def save_reproducer(self, path: Path) -> None:
        request = self._request()

        def write(program: IsolatedProgram) -> None:
            from explorer.running.reproducer import inputs_beside

            refuse_overwriting_inputs(
                [path, inputs_beside(path)], [self._model.source.name, *request.typed_inputs.values()]
            )
            program.save_reproducer(path)

        def save(program: IsolatedProgram, _: None) -> None:
            self._model.executor.submit(f"Saving {path.name}", lambda: write(program))

        self._submit("Making inputs", request, lambda program: program.generate_inputs(), save)

    def _request(self) -> RunRequest:
        return RunRequest(frozenset(self._selection.ops), self._runner.runs_feeders, dict(self.typed_inputs))

    def _submit(
        self,
        title: str,
        request: RunRequest,
        work: Callable[[IsolatedProgram], T],
        done: Callable[[IsolatedProgram, T], object],
        fuse: bool = False,
    ) -> None:
        """Lowers on the model executor, and then does `work` on the run executor.

        `done` is not called if the module has changed meanwhile.
        """
        model, runner = self._model, self._runner
        version, device, cancelled = model.version, runner.device, runner.cancelled

        @self._noting_failure()
        def lower() -> IsolatedProgram:
            from explorer.session.running.isolated_program import IsolatedProgram

            return IsolatedProgram(model.module, request.subgraph_in(model.module), request.typed_inputs)

        def start(program: IsolatedProgram) -> None:
            @self._noting_failure()
            def load_and_work() -> T:
                program.load(device, fuse, cancelled)
                return work(program)

            def finish(outcome: T) -> None:
                if model.version == version:
                    done(program, outcome)

            runner.executor.submit(title, load_and_work, finish)

        model.executor.submit("Lowering", lower, start)

    def _point_at(self, op: Op | None, notes: list[Problem]) -> None:
        if op:
            self._selection.select([op], reveal=True)
        for note in reversed(notes):  # The latest report is listed first.
            self._report(note)

    def _report(self, problem: Problem) -> None:
        self._problems.append(problem)
        self._runner.report(problem)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """Remembers the problem that ends a job, which its executor reports, for the next run to withdraw."""
        try:
            yield
        except InputError as error:
            self._problems.append(error.problem)
            raise
