"""Runs the shadow of a program, and says where uninitialized or poison data reaches a result or decides the path."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from explorer.running.diagnostics import generated_warning
from explorer.running.lowering import LoweredSubgraph
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.text.source import Problem
from kernels.lowering.stages import StageOrigin
from kernels.primitives.dtypes import Array, Shape
from kernels.primitives.graph import Graph
from kernels.primitives.undefined import LocatedReason
from kernels.transforms.influence import Influence
from kernels.transforms.shadow import ShadowBuilder, has_marks
from kernels.transforms.tags import decoded, were_read

Evaluate = Callable[[Graph, list[Array]], list[Array]]  # This runs a graph on its inputs, and returns its outputs.


class _Tagged(NamedTuple):
    array: Array
    tags: Array
    is_excused: bool  # Generated inputs may have decided the tags.


class UndefinedData:
    """UndefinedData follows the undefined elements of one run, through each of its segments."""

    def __init__(self, lowered: LoweredSubgraph, evaluate: Evaluate) -> None:
        self._lowered, self._evaluate = lowered, evaluate
        self._builder = ShadowBuilder()
        self._origins: list[StageOrigin] = []
        self._tagged: dict[int, _Tagged] = {}  # These go by the identity of an array that a segment gave.
        self._at_sinks: list[tuple[int, str, Op, bool]] = []

    def follow(
        self,
        graph: Graph,
        inputs: Sequence[Array],
        tagged_by: Sequence[Array | None],
        is_generated: Sequence[bool],
        origins: Sequence[StageOrigin],
        outputs: Sequence[Array],
    ) -> None:
        """Works out the tags of a graph's outputs. `tagged_by` has each input that an earlier segment gave."""
        given = [self._tagged.get(id(array)) for array in tagged_by]
        if not any(given) and not has_marks(graph):
            return
        shadow = self._builder.build(graph, len(outputs), list(map(bool, given)), len(self._origins))
        if shadow is None:
            return
        self._origins += origins
        arrays, excuses = [], []
        for number, is_tags in shadow.inputs:
            earlier = given[number] if is_tags else None
            arrays.append(earlier.tags if earlier else inputs[number])
            excuses.append(earlier.is_excused if earlier else is_generated[number])
        results = self._evaluate(shadow.graph, arrays)
        if not any(tags.any() for tags in results):
            return
        influence = Influence(shadow.graph, excuses)
        excused = [influence.reaches(shadow.graph, position) for position in shadow.graph.outputs]
        for number, tags, is_excused in zip(shadow.outputs, results, excused, strict=False):
            if tags.any():
                self._tagged[id(outputs[number])] = _Tagged(outputs[number], tags, is_excused)
        for sink, tag in zip(shadow.sinks, results[-1].reshape(-1), strict=False):
            if tag:
                self._at_sinks.append((int(tag), sink.role, self._op_of(sink.stage), excused[-1]))

    def problems(self, outputs: Sequence[Array]) -> list[Problem]:
        """Returns a problem for each op that undefined data gets through. Errors come first."""
        if not self._at_sinks and not self._tagged:
            return []
        found: dict[str, Problem] = {}
        for problem in sorted(self._problems(outputs), key=lambda problem: problem.severity != "error"):
            found.setdefault(problem.place, problem)
        return list(found.values())

    def _problems(self, outputs: Sequence[Array]) -> Iterator[Problem]:
        for tag, role, op, is_excused in self._at_sinks:
            yield self._problem(tag, f"{role} in {op.name}{self._line_of(op)}", True, is_excused, op)
        final = {value.name for value in self._lowered.as_run.outputs if _is_function_result(value)}
        for name, array in zip(self._lowered.names, outputs, strict=True):
            if tagged := self._tagged.get(id(array)):
                tags = tagged.tags.reshape(-1)
                is_read = bool(were_read(tags).any())
                first = int(np.argmax(were_read(tags) if is_read else tags > 0))
                count = np.count_nonzero(tags)
                more = f", where {count:,} of {tags.size:,} elements are undefined" if count > 1 else ""
                where = f"the result {name}{_subscript(first, array.shape)}{more}"
                yield self._problem(int(tags[first]), where, is_read and name in final, tagged.is_excused)

    def _problem(self, tag: int, reached: str, is_fault: bool, is_excused: bool, user: Op | None = None) -> Problem:
        number, stage = decoded(tag)
        first, shape, reason = self._builder.source_of(number)
        assert isinstance(reason, LocatedReason)
        maker, reader = reason.op, user if stage is None else self._op_of(stage)
        element = f"element {_subscript(number - first, shape)}" if shape else "the value"
        message = f"{element} of {maker.name}{self._line_of(maker)} is uninitialized or poison"
        if not reason.startswith(maker.name):  # Otherwise the op's name says why.
            message += f", as {reason}"
        message += f"; {reader.name} reads it, and it reaches {reached}" if reader else f", and it reaches {reached}"
        module = self._lowered.module
        if is_fault and is_excused:
            return generated_warning(module, reader or maker, message)
        return replace(module.error(reader or maker, message).problem, severity="error" if is_fault else "warning")

    def _op_of(self, stage: int) -> Op:
        return self._origins[min(stage, len(self._origins) - 1)].op

    def _line_of(self, op: Op) -> str:
        line = self._lowered.module.error(op, "").problem.line
        return f" on line {line}" if line else ""


def _is_function_result(value: Value) -> bool:
    """Says whether a function returns the value or was passed it. Later ops may yet drop a part of any other."""
    returns = (user for user in value.users if user.has_trait(Trait.RETURN_LIKE))
    return value.producer is None or any(op.parent and op.parent.has_trait(Trait.FUNCTION) for op in returns)


def _subscript(position: int, shape: Shape) -> str:
    return str([int(k) for k in np.unravel_index(position, shape)]) if shape else ""
