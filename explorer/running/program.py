"""Loads a subgraph and its inputs on a device, as a program that is ready to run again and again."""

from __future__ import annotations

import time
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from explorer.normalizing.cases import normalized
from explorer.running import diagnostics
from explorer.running.lowering import LoweredSubgraph
from explorer.running.nan_search import NanFinding, find_nan
from explorer.running.reproducer import save_reproducer
from explorer.running.result import ExecutedPiece, Result, Run
from explorer.running.targets import Entry, Inputs, input_names, selected, typed_inputs
from explorer.running.undefined_data import UndefinedData
from ir.analysis.memory import is_memref
from ir.core import Op, Value
from ir.module import Module, gc_paused
from ir.text.source import InputError, Problem
from kernels import devices
from kernels.devices import Device
from kernels.lowering.stages import StageOrigin
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph, nested_graphs
from kernels.primitives.tensor import Tensor
from kernels.runtime.cancellation import cancellable
from kernels.runtime.execution import Executable
from kernels.runtime.inputs import Domain, domains, generate
from kernels.runtime.preview import Preview
from kernels.transforms.shadow import without_marks

_ENOUGH = ((3, 1.0), (9, 0.15), (199, 0.0))  # `measure` stops at so many runs, once so many seconds have passed.


class Program:
    def __init__(
        self,
        lowered: LoweredSubgraph,
        device: Device | str | None,
        fuse: bool = False,
        seed: int = 0,
        inputs: Mapping[Value, Array] = {},
        input_names: Mapping[Value, str] | None = None,
    ) -> None:
        """Loads the program. `input_names` is for a module that holds too little to name its inputs by."""
        self.device = devices.choose(device)
        self.inputs = dict(inputs)
        self._lowered, self._seed, self._input_names = lowered, seed, input_names
        self.is_fused = fuse and self.device != devices.REFERENCE
        self.warns = False  # It says whether a result's warnings are also raised as Python's.
        self.cancelled = Event()  # Set from another thread, it ends a run, on the reference also inside a loop.
        # The inputs never change, so only the first run follows undefined data. These are the problems that it found.
        self._undefined: list[Problem] | None = None
        self._whole = self._load(lowered.graph, list(lowered.feeder.inputs.values())) if lowered.graph else None

    @property
    def ops(self) -> list[Op]:
        """Returns the outermost of the ops that run, in order."""
        return self._lowered.subgraph.ops

    @property
    def generated(self) -> list[Value]:
        """Returns the inputs that were not given. One that only some paths use is known once a run takes one."""
        return [value for value in self.inputs if value not in self._lowered.given]

    @property
    def generated_names(self) -> list[str]:
        """Returns the names of the generated inputs. A name that several inputs have is qualified by its function."""
        counts = Counter(value.name for value in self.inputs)
        if len(counts) == len(self.inputs):
            return [value.name for value in self.generated]
        names = self._input_names or input_names(self._lowered.module, self._lowered.subgraph)
        return [names.get(value, value.name) if counts[value.name] > 1 else value.name for value in self.generated]

    def on(self, device: Device | str, fuse: bool = False) -> Program:
        """Returns a program of the same ops and inputs on another device."""
        other = Program(self._lowered, device, fuse, self._seed, self.inputs, self._input_names)
        other.cancelled = self.cancelled
        return other

    def ignore_undefined_data(self) -> None:
        """Has runs give whatever an uninitialized or poison element happens to hold, and report nothing of it."""
        self._undefined = []

    def generate_inputs(self) -> None:
        """Makes sure that `inputs` is filled in. A program that runs in pieces learns of its inputs only by running."""
        if not self._whole and not self.inputs:
            with suppress(InputError):  # The inputs of a run that fails are all the more worth having.
                self.run()

    def save_reproducer(self, path: str | Path) -> None:
        """Writes the ops as an `.mlir` file of their own, and their inputs as an `.inputs.npz` file beside it."""
        self.generate_inputs()
        save_reproducer(Path(path), self._lowered.module, self._lowered.as_run, self.inputs)

    def run(self, previews: bool = False, keep: Collection[Op] = ()) -> Result:
        """Runs once. With `previews`, every value is read back and summarized, which disturbs the timings."""
        lowered, pieces, refused = self._lowered, list[ExecutedPiece](), dict[str, Problem]()
        undefined = UndefinedData(lowered, self._evaluate) if self._undefined is None else None
        start = time.perf_counter()

        def execute(
            executable: Executable, graph: Graph, tensors: list[Tensor], origins: list[StageOrigin]
        ) -> list[Array]:
            nonlocal start
            began = time.perf_counter() - start
            kept = {k for k, at in enumerate(origins) if at.op in keep} if keep else ()
            with cancellable(self.cancelled), _enough_memory():
                execution = executable.run(previews, kept)
            loading = executable.build_seconds, executable.transfer_seconds
            pieces.append(ExecutedPiece(origins, executable.facts, execution._replace(outputs=[]), began, *loading))
            if graph is lowered.graph:  # Its records of faults follow its outputs, which spares a walk.
                may_refuse = len(graph.outputs) > len(lowered.names)
            else:
                may_refuse = any(at.refusals for at in origins)
            if not may_refuse and not undefined:
                return execution.outputs
            is_generated = diagnostics.generated_inputs(lowered, tensors, self.generated)
            for problem in diagnostics.refusals(lowered.module, graph, origins, execution.outputs, is_generated):
                refused.setdefault(problem.place, problem)
            if undefined:
                paused = time.perf_counter()
                results = execution.outputs[: len(lowered.names)] if graph is lowered.graph else execution.outputs
                undefined.follow(graph, executable.inputs, [x.value for x in tensors], is_generated, origins, results)
                start += time.perf_counter() - paused
            return execution.outputs

        if self._whole and lowered.graph:
            outputs = execute(self._whole, lowered.graph, list(lowered.feeder.inputs.values()), lowered.origins)
        else:
            outputs = lowered.run_in_segments(lambda graph, fed, at: execute(self._load(graph, fed), graph, fed, at))
        runs, outputs = [Run(pieces, time.perf_counter() - start)], outputs[: len(lowered.names)]
        if undefined:
            self._undefined = undefined.problems(outputs)
        if errors := [problem for problem in self._undefined or () if problem.severity == "error"]:
            raise InputError(errors[0])
        result = Result(lowered.module, outputs, lowered.names, self.device, runs, lowered.skipped, {}, self.is_fused)
        result.generated = self.generated_names
        result.warnings = [*diagnostics.weight_warnings(lowered.module, self.generated), *refused.values()]
        result.warnings += self._undefined or ()
        self._warn_once(result.warnings)
        if keep:
            result.last_contents = self._last_contents([op for op in lowered.subgraph.ops if op in keep])
        if previews:
            result.input_previews = {value: Preview.of(array) for value, array in self.inputs.items()}
            contents = self._last_contents(lowered.subgraph.ops)
            result.input_previews |= {value: Preview.of(array) for value, array in contents.items()}
            result.find_nan = self._find_nan_in
        return result

    def _evaluate(self, graph: Graph, inputs: list[Array]) -> list[Array]:
        """Runs a graph once, with no times taken. One with no inputs and no loops is not worth building kernels for."""
        device = self.device if inputs or any(nested_graphs(graph)) else devices.REFERENCE
        with cancellable(self.cancelled), _enough_memory():
            return device.load(graph, inputs, fuse=True).run().outputs

    def _last_contents(self, ops: Sequence[Op]) -> dict[Value, Array]:
        """Returns what the memrefs that some ops give hold in the end.

        That takes a run of its own, since a timed run reuses the memory of each buffer that it is done with.
        """
        memrefs = [value for op in ops for value in op.results if is_memref(value)]
        if not memrefs:
            return {}
        own = self._lowered
        lowered = LoweredSubgraph(own.module, replace(own.subgraph, outputs=memrefs, watched={}), own.given)
        program = Program(lowered, self.device, self.is_fused, self._seed, self.inputs, self._input_names)
        program.cancelled, program._undefined = self.cancelled, []
        return dict(zip(memrefs, program.run().outputs, strict=False))

    def _warn_once(self, problems: list[Problem]) -> None:
        """Raises the problems as Python warnings, since a script that looks only at the outputs must hear of them."""
        if self.warns and problems:
            for problem in problems:
                warnings.warn(problem.message, stacklevel=3)
            self.warns = False

    def find_nan(self) -> NanFinding:
        """Runs once, and works back from a NaN in the outputs."""
        return self._find_nan_in(self.run().outputs)

    def _find_nan_in(self, outputs: list[Array]) -> NanFinding:
        with cancellable(self.cancelled), _enough_memory():
            return find_nan(self._lowered, self.inputs, outputs)

    def measure(self, repeats: int | None = None, warm_up: int = 1) -> Result:
        """Times `repeats` runs and takes the medians. By default, the shorter the runs, the more it takes."""
        for _ in range(warm_up):
            self.run()
        runs, start, goals = list[Run](), time.perf_counter(), [(repeats, 0.0)] if repeats else _ENOUGH
        while True:
            result = self.run()
            runs += result.runs
            if any(len(runs) >= count and time.perf_counter() - start >= seconds for count, seconds in goals):
                return replace(result, runs=runs)
            del result  # The next run can then use its outputs' memory.

    def _load(self, graph: Graph, inputs: list[Tensor]) -> Executable:
        """Loads a graph. Each input is a result of an earlier piece, or given, or generated now to suit its uses."""
        fed = {tensor: value for value, tensor in self._lowered.feeder.inputs.items()}
        known = {**self._lowered.given, **self.inputs}
        is_complete = all(tensor.value is not None or fed[tensor] in known for tensor in inputs)

        def array(tensor: Tensor, domain: Domain) -> Array:
            if tensor.value is not None:
                return tensor.value
            value = fed[tensor]
            if value in known:
                return known[value]
            # It is seeded by name, so that an input is the same whichever part of the graph is run.
            random = np.random.default_rng([self._seed, *value.name.encode(errors="replace")])
            return generate(tensor.shape, tensor.dtype, domain, random)

        with _enough_memory():
            input_domains = [Domain()] * len(inputs) if is_complete else domains(graph)
            executable = self.device.load(without_marks(graph), map(array, inputs, input_domains), self.is_fused)
        self.inputs.update((fed[t], held) for t, held in zip(inputs, executable.inputs, strict=True) if t in fed)
        return executable


@contextmanager
def _enough_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise InputError(Problem(f"there is not enough memory: {error}")) from None


def prepare(
    module: Module,
    inputs: Inputs = None,
    outputs: Sequence[str] | None = None,
    entry: str = "main",
    device: Device | str | None = None,
    fuse: bool = False,
    seed: int = 0,
    skip_unsupported: bool = False,
    ops: Collection[Op] = (),
    with_feeders: bool = True,
) -> Program:
    """Lowers a function, or just `ops`, builds its kernels and places its inputs. Others come from `seed`."""
    with gc_paused():
        if ops:
            chosen, named = selected(module, ops, with_feeders), inputs if isinstance(inputs, Mapping) else {}
            names = input_names(module, chosen)
            bare = Counter(value.name for value in names)
            names |= {value: value.name for value in names if value.name in named and bare[value.name] == 1}
            given = typed_inputs(module, names, named)
            if outputs or len(given) < len(inputs or ()):
                known = ", ".join(names.values()) or "none"
                raise InputError(Problem(f"chosen ops take no outputs, and only these inputs, by name: {known}"))
        else:
            module = normalized(module, entry)
            function = Entry(module, entry)
            given = function.given(inputs)
            chosen = function.subgraph(outputs, given)
        program = Program(LoweredSubgraph(module, chosen, given, skip_unsupported), device, fuse, seed)
    program.warns = True
    return program


def run(module: Module, *arguments: Any, **options: Any) -> Result:
    """Prepares a program, with the arguments of `prepare`, and runs it once."""
    return prepare(module, *arguments, **options).run()
