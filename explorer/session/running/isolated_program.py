"""Runs a snapshot of some ops, and reports the results in terms of the original ops."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from threading import Event

from explorer.running.divergence import Divergence, first_divergence
from explorer.running.lowering import LoweredSubgraph
from explorer.running.nan_search import NanFinding
from explorer.running.program import Program
from explorer.running.reproducer import save_reproducer
from explorer.running.result import Result
from explorer.running.saved_weights import saved_weights
from explorer.running.targets import input_names, typed_inputs
from explorer.session.running.snapshot import Snapshot
from ir.analysis.subgraph import Subgraph, free_values
from ir.core import Op, Value
from ir.module import Module
from kernels.devices import Device
from kernels.primitives.dtypes import Array


class IsolatedProgram:
    """An IsolatedProgram is lowered on the thread that owns the module, and never reads the module after that."""

    _program: Program

    def __init__(self, module: Module, subgraph: Subgraph, typed: Mapping[str, str]) -> None:
        # An input's name and a variable's saved value depend on the rest of the module, which the snapshot lacks.
        names = input_names(module, subgraph)
        given = {**saved_weights(module, subgraph), **typed_inputs(module, names, typed)}
        self._module = module
        self._snapshot = snapshot = Snapshot(module, subgraph)
        given_clones = {snapshot.clone_of(value): array for value, array in given.items()}
        self._lowered = LoweredSubgraph(snapshot.module, snapshot.subgraph, given_clones, skip_unsupported=True)
        self._names = {snapshot.clone_of(value): name for value, name in names.items()}

    @property
    def given_names(self) -> list[str]:
        """Returns the names of the inputs that were given and that the ops which run do use."""
        used = free_values(self._lowered.subgraph)
        return [self._names[value] for value in used if value in self._lowered.given and value in self._names]

    def load(self, device: Device | None, fuse: bool, cancelled: Event) -> None:
        """Builds the kernels and places the inputs, which must be done before it runs."""
        self._program = Program(self._lowered, device, fuse, input_names=self._names)
        self._program.cancelled = cancelled

    def measure(self, finds_nan: bool) -> tuple[Result, NanFinding | None]:
        """Times the ops and previews their values. With `finds_nan`, it also traces a NaN in the outputs."""
        first = self._program.run(previews=True)  # This also warms up the runs that are timed.
        finding = first.find_nan(first.outputs) if finds_nan and first.find_nan else None
        if finding and finding.op:
            finding = finding._replace(op=self._snapshot.original_ops[finding.op])
        result = self._program.measure(warm_up=0).with_previews_of(first)
        return self._in_original_terms(result), finding

    def first_divergence(self, other: Device) -> Divergence | None:
        found = first_divergence(self._program, other)
        return found._replace(op=self._snapshot.original_ops[found.op]) if found else None

    def values_of(self, item: Op | Value, cancelled: Event) -> dict[str, Array]:
        """Runs again, and returns an op's results or an argument in full, by name."""
        program, values = self._program, dict[Value, Array]()
        program.cancelled = cancelled
        if isinstance(item, Op) and (clone := self._snapshot.find_clone(item)):
            unfused = program.on(program.device) if program.is_fused else program
            values |= unfused.run(keep=[clone]).values
        wanted = item.results if isinstance(item, Op) else [item]
        originals = self._snapshot.original_values
        values |= {value: array for value, array in program.inputs.items() if originals[value] in wanted}
        return {value.name: array for value, array in values.items()}

    def generate_inputs(self) -> None:
        self._program.generate_inputs()

    def save_reproducer(self, path: Path) -> None:
        """Writes the original ops with their inputs, so it must be called on the thread that owns the module."""
        inputs = {self._snapshot.original_values[value]: array for value, array in self._program.inputs.items()}
        save_reproducer(path, self._module, self._snapshot.original_of(self._lowered.as_run), inputs)

    def _in_original_terms(self, result: Result) -> Result:
        ops, values = self._snapshot.original_ops, self._snapshot.original_values
        timings = [
            replace(
                timing,
                op=ops[timing.op],
                fused=tuple(ops[op] for op in timing.fused),
                callers=tuple(ops[op] for op in timing.callers),
            )
            for timing in result.timings
        ]
        previews = {values[value]: preview for value, preview in result.previews.items()}
        mapped = replace(result, module=self._module, runs=[], input_previews={}, inspection=None)
        mapped.set_summary(timings, previews, result.costs, result.repeats)
        return mapped
