"""Programs: a subgraph with its inputs, loaded on a device and ready to run again and again."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from explorer.running.lowering import Lowered
from explorer.running.reproducer import save_reproducer
from explorer.running.result import Piece, Result, Run
from explorer.running.targets import Entry, Inputs, selected, typed_inputs
from ir.core import Op, Value
from ir.module import Module, collector_paused
from ir.source import InputError, Problem
from kernels import devices
from kernels.devices import Device
from kernels.execution import Executable
from kernels.graph import Graph
from kernels.inputs import Domain, domains, generate
from kernels.preview import Preview
from kernels.subgraph import free_values
from kernels.tensor import Array, Tensor
from kernels.tracer import Origin

_ENOUGH = ((3, 1.0), (9, 0.15), (199, 0.0))  # `measure` stops at so many runs, once so many seconds have passed


class Program:
    def __init__(
        self,
        lowered: Lowered,
        device: Device | str | None,
        fuse: bool = False,
        seed: int = 0,
        inputs: Mapping[Value, Array] = {},
    ) -> None:
        self.device = devices.choose(device)
        self.inputs = dict(inputs)
        self._lowered, self._seed = lowered, seed
        self.is_fused = fuse and self.device != devices.REFERENCE
        self.cancelled = Event()  # set from another thread, it ends a run before its next piece
        self._whole = self._load(lowered.graph, list(lowered.feeder.inputs.values())) if lowered.graph else None

    def on(self, device: Device | str, fuse: bool = False) -> Program:
        """The same ops and inputs, on another device."""
        other = Program(self._lowered, device, fuse, self._seed, self.inputs)
        other.cancelled = self.cancelled
        return other

    def save_reproducer(self, path: str | Path) -> None:
        """The ops as an `.mlir` file of their own, and their inputs as an `.inputs.npz` file beside it."""
        if not self._whole and not self.inputs:
            with suppress(InputError):  # a run that fails is all the more worth reproducing
                self.run()
        save_reproducer(Path(path), self._lowered.module, self._lowered.subgraph, self.inputs)

    def run(self, previews: bool = False, keep: Collection[Op] = ()) -> Result:
        """With `previews`, every value is read back and summarized, which disturbs the timings."""
        pieces: list[Piece] = []
        start = time.perf_counter()

        def execute(executable: Executable, origins: list[Origin]) -> list[Array]:
            if self.cancelled.is_set():
                raise InputError(Problem("the run was cancelled"))
            began, kept = (
                time.perf_counter() - start,
                {k for k, at in enumerate(origins) if at.op in keep} if keep else (),
            )
            with _enough_memory():
                execution = executable.run(previews, kept)
            loading = executable.build_seconds, executable.transfer_seconds
            pieces.append(Piece(origins, executable.facts, execution._replace(outputs=[]), began, *loading))
            return execution.outputs

        if self._whole:
            outputs = execute(self._whole, self._lowered.origins)
        else:
            outputs = self._lowered.run_in_pieces(lambda graph, inputs, at: execute(self._load(graph, inputs), at))
        runs = [Run(pieces, time.perf_counter() - start)]
        shown = {value: Preview.of(array) for value, array in self.inputs.items()} if previews else {}
        lowered = self._lowered
        return Result(lowered.module, outputs, lowered.names, self.device, runs, lowered.skipped, shown, self.is_fused)

    def measure(self, repeats: int | None = None, warm_up: int = 1) -> Result:
        """Its timings are the medians of `repeats` runs. By default, the shorter the runs, the more it takes."""
        for _ in range(warm_up):
            self.run()
        runs, start, goals = list[Run](), time.perf_counter(), [(repeats, 0.0)] if repeats else _ENOUGH
        while True:
            runs += (result := self.run()).runs
            if any(len(runs) >= count and time.perf_counter() - start >= seconds for count, seconds in goals):
                return replace(result, runs=runs)
            del result  # so that the next run can use its outputs' memory

    def _load(self, graph: Graph, inputs: list[Tensor]) -> Executable:
        """Each input is a result of an earlier piece, or given, or else generated now to suit its uses."""
        fed = {tensor: value for value, tensor in self._lowered.feeder.inputs.items()}
        known = {**self._lowered.given, **self.inputs}
        is_complete = all(tensor.value is not None or fed[tensor] in known for tensor in inputs)

        def array(tensor: Tensor, domain: Domain) -> Array:
            if tensor.value is not None or (value := fed[tensor]) in known:
                return known[value] if tensor.value is None else tensor.value
            # Seeded by name, so that an input is the same whichever part of the graph is run.
            random = np.random.default_rng([self._seed, *value.name.encode(errors="replace")])
            return generate(tensor.shape, tensor.dtype, domain, random)

        with _enough_memory():
            wishes = [Domain()] * len(inputs) if is_complete else domains(graph)
            executable = self.device.load(graph, map(array, inputs, wishes), self.is_fused)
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
    """Lower a function, or just `ops`, build its kernels and place its inputs. Others come from `seed`."""
    with collector_paused():
        if ops:
            chosen, named = selected(module, ops, with_feeders), inputs if isinstance(inputs, Mapping) else {}
            given = typed_inputs(module, chosen, named)
            if outputs or len({value.name for value in given}) < len(inputs or ()):
                names = ", ".join(value.name for value in free_values(chosen)) or "none"
                raise InputError(Problem(f"chosen ops take no outputs, and only these inputs, by name: {names}"))
        else:
            function = Entry(module, entry)
            given = function.given(inputs)
            chosen = function.subgraph(outputs, given)
        return Program(Lowered(module, chosen, given, skip_unsupported), device, fuse, seed)


def run(module: Module, *arguments: Any, **options: Any) -> Result:
    """`prepare(module, ...).run()`."""
    return prepare(module, *arguments, **options).run()
