"""Finds the op at which a NaN in the outputs started."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from explorer.formatting import op_label
from explorer.running.blame import FINITE, Blamer, Culprit, is_nan
from explorer.running.lowering import Lowered
from ir.core import Op, Value
from ir.module import Module
from ir.text.source import Problem
from kernels.lowering.tracer import Origin
from kernels.primitives.graph import Graph
from kernels.primitives.tensor import Array, Tensor


class NanFinding(NamedTuple):
    op: Op | None
    notes: list[Problem]  # the first says what was found, and the others how it came about
    has_nan: bool = True


def find_nan(lowered: Lowered, inputs: Mapping[Value, Array], outputs: list[Array]) -> NanFinding:
    """`outputs` are those of a run on `inputs`. A NaN that reaches none of them is no fault."""
    module = lowered.module
    if not any(is_nan(output).any() for output in outputs):
        return NanFinding(None, [_note(module, None, "no output holds a NaN")], has_nan=False)
    blamer = Blamer()

    def execute(graph: Graph, tensors: list[Tensor], origins: list[Origin]) -> list[Array]:
        fed = {tensor: value for value, tensor in lowered.feeder.inputs.items()}
        named = [(fed[x].name, inputs[fed[x]]) if x.value is None else ("", x.value) for x in tensors]
        return blamer.run(graph, named, origins)

    whole = list(lowered.feeder.inputs.values())
    arrays = execute(lowered.graph, whole, lowered.origins) if lowered.graph else lowered.run_in_pieces(execute)
    reached = [
        (int(np.where(is_nan(array), blame, FINITE).min()), name)
        for name, array in zip(lowered.names, arrays, strict=False)
        if (blame := blamer.blame_of(array)) is not None
    ]
    number, output = min(reached, default=(FINITE, ""))
    if number >= len(blamer.culprits):
        message = "an output holds a NaN, but none does on the reference; find where the two devices part"
        return NanFinding(None, [_note(module, None, message)])
    culprit = blamer.culprits[number]
    notes = _told(module, culprit, f"the NaN that reaches {output}")
    if culprit.infinity and (culprit.infinity.at or culprit.infinity.source):
        notes += _told(module, culprit.infinity, "the infinity that it is made from")
    return NanFinding(culprit.at.op if culprit.at else None, notes)


def _told(module: Module, culprit: Culprit, what: str) -> list[Problem]:
    if culprit.at is None:
        return [_note(module, None, f"{culprit.source} holds {what}")]
    op, callers, iterations = culprit.at.op, culprit.at.callers, culprit.at.iterations
    verb = "holds" if culprit.is_source else "passes on" if culprit.source else "makes"
    source = f", from {culprit.source}" if verb == "passes on" else ""
    notes = [_note(module, op, f"{_named(op)} {verb} {what}{source}")]
    notes += [
        _note(module, loop, f"in iteration {n} of {_loop_name(loop)}, counted from 0") for loop, n in iterations[::-1]
    ]
    return notes + [_note(module, caller, f"called from {_named(caller)}") for caller in callers[:-9:-1]]


def _named(op: Op) -> str:
    return f"{op.name} {op_label(op)}".strip()


def _loop_name(loop: Op) -> str:
    if loop.successors:
        return "the block that ends here"
    return f"the frame {loop.get('frame_name')}" if "frame_name" in loop.attributes else _named(loop)


def _note(module: Module, op: Op | None, message: str) -> Problem:
    return replace(module.error(op, message).problem if op else Problem(message, module.source.name), severity="note")
