"""Finds the op at which a NaN in the outputs started."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from explorer.formatting import op_label
from explorer.running.blame import FINITE, Blamer, Culprit, is_nan
from explorer.running.lowering import LoweredSubgraph
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from ir.text.source import InputError, Problem
from kernels.lowering.stages import StageOrigin
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph
from kernels.primitives.tensor import Tensor
from kernels.runtime.cancellation import raise_if_cancelled

_MAX_CALLERS = 8  # Only so many of the innermost calls are named.


class NanFinding(NamedTuple):
    """A NanFinding is the op at which a NaN started, if one was found."""

    op: Op | None
    notes: list[Problem]  # The first says what was found, and the others how it came about.
    has_nan: bool = True


def find_nan(lowered: LoweredSubgraph, inputs: Mapping[Value, Array], outputs: list[Array]) -> NanFinding:
    """Traces a NaN in the `outputs` of a run on `inputs` to its source. A NaN that reaches none of them is no fault."""
    module = lowered.module
    if not any(is_nan(output).any() for output in outputs):
        return NanFinding(None, [_note(module, None, "no output holds a NaN")], has_nan=False)
    try:
        return _traced(lowered.unrolled(), inputs)
    except InputError as error:
        raise_if_cancelled()
        message = "an output holds a NaN, but it cannot be traced, as the search has to unroll each loop"
        return NanFinding(None, [_note(module, None, f"{message}: {error.problem.message}")])


def _traced(lowered: LoweredSubgraph, inputs: Mapping[Value, Array]) -> NanFinding:
    """Runs unrolled ops on the reference, and returns the earliest op behind a NaN in their outputs."""
    module, blamer = lowered.module, Blamer()

    def execute(graph: Graph, tensors: list[Tensor], origins: list[StageOrigin]) -> list[Array]:
        fed = {tensor: value for value, tensor in lowered.feeder.inputs.items()}
        named = [(fed[x].name, inputs[fed[x]]) if x.value is None else ("", x.value) for x in tensors]
        return blamer.run(graph, named, origins)

    if lowered.graph:
        arrays = execute(lowered.graph, list(lowered.feeder.inputs.values()), lowered.origins)
    else:
        arrays = lowered.run_in_segments(execute)
    earliest = []  # This has the number of the earliest culprit behind each output's NaNs.
    for name, array in zip(lowered.names, arrays, strict=False):
        blame = blamer.blame_of(array)
        if blame is not None:
            earliest.append((int(np.where(is_nan(array), blame, FINITE).min()), name))
    number, output = min(earliest, default=(FINITE, ""))
    if number >= len(blamer.culprits):
        message = "an output holds a NaN, but none does on the reference; find where the two devices diverge"
        return NanFinding(None, [_note(module, None, message)])
    culprit = blamer.culprits[number]
    notes = _explain(module, culprit, f"the NaN that reaches {output}")
    if culprit.infinity and (culprit.infinity.at or culprit.infinity.source):
        notes += _explain(module, culprit.infinity, "the infinity that it is made from")
    return NanFinding(culprit.at.op if culprit.at else None, notes)


def _explain(module: Module, culprit: Culprit, what: str) -> list[Problem]:
    """Returns a note on what a culprit did, and one for each loop and call around it."""
    origin = culprit.at
    if origin is None:
        return [_note(module, None, f"{culprit.source} holds {what}")]
    if culprit.is_source:
        action = f"holds {what}"
    elif culprit.source:
        action = f"passes on {what}, from {culprit.source}"
    else:
        action = f"makes {what}"
    notes = [_note(module, origin.op, f"{_describe(origin.op)} {action}")]
    for loop, number in reversed(origin.iterations):
        notes.append(_note(module, loop, f"in iteration {number} of {_loop_name(loop)}, counted from 0"))
    for caller in reversed(origin.callers[-_MAX_CALLERS:]):
        notes.append(_note(module, caller, f"called from {_describe(caller)}"))
    return notes


def _describe(op: Op) -> str:
    return f"{op.name} {op_label(op)}".strip()


def _loop_name(loop: Op) -> str:
    if loop.successors:
        return "the block that ends here"
    return f"the frame {loop.get('frame_name')}" if loop.has_trait(Trait.ENTER) else _describe(loop)


def _note(module: Module, op: Op | None, message: str) -> Problem:
    problem = module.error(op, message).problem if op else Problem(message, module.source.name)
    return replace(problem, severity="note")
