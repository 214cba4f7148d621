"""Runs two versions on a check's example, and describes where they first diverge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from explorer.checking.differential.lowering import InvalidSizes, LoweredPair, lowered_pair
from explorer.checking.differential.side import RunnableSide
from explorer.checking.judging.agreement import LOOSE, TIGHT, Tolerance, are_apart
from explorer.checking.judging.rounding import widened
from explorer.checking.judging.suspects import finding_at
from explorer.checking.locating.blame import Blame, blame
from explorer.checking.locating.divergence import Divergence
from explorer.checking.locating.joint import JointGraph, Side
from explorer.checking.locating.junk import with_junk_for_poison
from explorer.checking.locating.matching import Culprit, Matching
from explorer.checking.locating.recording import InnerValueRecorder
from explorer.checking.locating.regions import Entered, entered
from explorer.checking.subjects.normalized import case_behind
from explorer.checking.subjects.programs import subject_of
from explorer.checking.tracing.inputs import Sizes
from explorer.checking.tracing.observations import Mismatch
from explorer.checking.tracing.paths import Subject
from explorer.checking.tracing.precision import accumulating_as_needed
from explorer.checking.verdict import Check
from explorer.formatting import counted, listed, op_label
from explorer.normalizing.cases import Program, written_op, written_value
from ir.core import Op, Value
from ir.module import Module
from ir.text.source import InputError
from kernels.lowering.errors import LoweringError
from kernels.primitives.dtypes import Array, Unsupported, first_true_index, is_float
from kernels.primitives.graph import Graph, nested_graphs
from kernels.transforms.pipeline import optimized
from kernels.transforms.shadow import has_marks, without_marks

_MOST_SHRUNK = 1 << 18  # An example of more elements is not varied.


def first_divergence(
    before: Module, after: Module, entry: str, check: Check, new_entry: str | None = None
) -> Divergence | None:
    """Returns where an entry point goes wrong on the example of a check that differs, or None if we cannot tell."""
    if check.verdict != "differs":
        return None
    versions = [Program(before, entry), Program(after, new_entry or entry)]
    old, new = case_behind(check, versions).programs
    found = _first_divergence(old.module, new.module, entry, check, new_entry)
    return found if found is None or new.module is after else _as_written(found, before, after)


def _as_written(found: Divergence, before: Module, after: Module) -> Divergence:
    """Moves a divergence from the modules that a normalizer made to the ops that those came from."""
    return replace(
        found,
        op_after=written_op(found.op_after, after),
        op_before=found.op_before and written_op(found.op_before, before),
        before=found.before and written_value(found.before, before),
        after=found.after and written_value(found.after, after),
        region=tuple(dict.fromkeys(written_op(op, after) for op in found.region)),
    )


def _first_divergence(
    before: Module, after: Module, entry: str, check: Check, new_entry: str | None
) -> Divergence | None:
    given = check.example.inputs if check.example else {}
    try:
        subject = subject_of(before, after, entry, new_entry)
        with accumulating_as_needed(subject):
            pair = lowered_pair(subject, _sizes(subject, given), InnerValueRecorder)
        with np.errstate(all="ignore"):
            return _located(pair, given, check.example.output if check.example else "")
    except Mismatch as mismatch:
        error = mismatch.__cause__
        if not isinstance(error, LoweringError):
            return None
        reason = str(error).removeprefix(f"{error.op.name} cannot run: ")
        return Divergence(f"{_named(error.op)} is not valid: {reason}", error.op)
    except (InputError, InvalidSizes, MemoryError, Unsupported):
        return None


def _sizes(subject: Subject, given: dict[str, Array]) -> Sizes:
    """Returns the sizes of an example. Its inputs go by name, as it may be of another copy of the module."""
    old = subject.sides[0]
    values = (value for op in old.reached for value in op.operands if value.name in given)
    shapes = {role: given[value.name].shape for value in values if not isinstance(role := old.role(value), Value)}
    axes = {(role, axis): size for role, shape in shapes.items() for axis, size in enumerate(shape)}
    return Sizes(axes=axes, ranks={role: len(shape) for role, shape in shapes.items()})


def _located(pair: LoweredPair, given: dict[str, Array], output: str) -> Divergence | None:
    inputs = []
    for source in pair.inputs.by_role.values():
        array = given.get(source.value.name)
        inputs.append(np.zeros(source.tensor.shape, source.tensor.dtype) if array is None else array)
        if inputs[-1].shape != source.tensor.shape:
            return None
    if len(pair.sides[1].graph.outputs) > len(pair.names) and not output:
        if fault := RunnableSide(pair.sides[1], len(pair.names)).run(inputs)[1]:
            return Divergence(f"{_named(fault.site.op)} fails: {fault.describe()}", fault.site.op)
    numbers = [k for k, name in enumerate(pair.names) if name == output]
    found = _on_inputs(pair, inputs, numbers)
    # An example is shrunk toward zeros and ones, on which a wrong value often equals some right one.
    if (varied := _varied(inputs)) and (other := _on_inputs(pair, varied, numbers)):
        is_defined = other.values and np.isfinite(widened(other.values[0][other.element]))
        if is_defined and not (found and (found.op_after, found.region) == (other.op_after, other.region)):
            names = (source.value.name for source in pair.inputs.by_role.values())
            reason = f"{other.reason}, on the example with its zeros and ones varied"
            return replace(other, reason=reason, varied_inputs=given | dict(zip(names, varied, strict=True)))
    return found


def _varied(inputs: Sequence[Array]) -> list[Array]:
    """Returns a small example with other numbers for the zeros and ones among its floats, or [] if it has few."""
    if sum(x.size for x in inputs) > _MOST_SHRUNK:
        return []
    masks = [((x == 0) | (x == 1)) & is_float(x.dtype) for x in inputs]
    if not any(mask.size and mask.mean() > 0.25 for mask in masks):
        return []
    random = np.random.default_rng(0)
    return [
        np.where(mask, random.uniform(0.1, 2, x.shape).astype(x.dtype), x)
        for mask, x in zip(masks, inputs, strict=True)
    ]


def _on_inputs(pair: LoweredPair, inputs: Sequence[Array], numbers: list[int]) -> Divergence | None:
    """Explains a difference in one of the outputs that have some numbers."""
    for graph in _joint_graphs(pair, inputs) if numbers else ():
        for tolerance in (LOOSE, TIGHT):
            for number in numbers:
                if found := _in_graph(graph, graph.outputs(number, number), tolerance, ()):
                    return found
    return None


def _joint_graphs(pair: LoweredPair, inputs: Sequence[Array]) -> Iterator[JointGraph]:
    """Yields the sides as they run, and then, as undefined data may happen to be right, with junk in its place."""
    for unmarked in (without_marks, with_junk_for_poison)[: 1 + has_marks(pair.sides[1].graph)]:
        yield JointGraph(*(Side(_prepared(unmarked(side.graph)), side.origins, inputs) for side in pair.sides))


def _prepared(graph: Graph) -> Graph:
    return optimized(graph, fuse=False) if any(nested_graphs(graph)) else graph


def _in_graph(
    graph: JointGraph, outputs: tuple[int, int], tolerance: Tolerance, around: tuple[Entered, ...]
) -> Divergence | None:
    """`around` has the regions that were entered on the way to the graph, the innermost first."""
    matching, holder = Matching(graph, outputs, tolerance), around[0].op if around else None
    culprit = matching.by_numbering()
    if not culprit or len(blame(graph, culprit, holder).suspects) > 1:
        culprit = matching.by_numbers()
    if not culprit or not (blamed := blame(graph, culprit, holder)).suspects:
        return None
    if len(blamed.suspects) == 1 and not blamed.lost and (inner := entered(graph, culprit, tolerance)):
        if found := _in_graph(inner.graph, inner.outputs, tolerance, (inner, *around)):
            return found
    return _described(graph, culprit, blamed, tolerance, [each.when for each in around if each.when])


def _described(
    graph: JointGraph, culprit: Culprit, blamed: Blame, tolerance: Tolerance, places: list[str]
) -> Divergence:
    old, new, suspects = graph.sites.get(culprit.old), graph.sites.get(culprit.new), blamed.suspects
    before, after = culprit.values
    name, after = _as_shown(new.value, after) if new else ("its result", after)
    before = before.reshape(after.shape)
    element = first_true_index(are_apart(before, after, tolerance))
    reason = finding_at("differs", name, element, before, after).headline
    if blamed.lost:
        reason += f"; it no longer reads what the original's {_named(blamed.lost)} gave"
    if new:
        unrolled = [f"iteration {k} of {loop.name}" for loop, k in new.origin.iterations if loop not in suspects]
        places = [*unrolled[::-1], *places, *(f"the call {op_label(op)}".strip() for op in new.origin.callers[::-1])]
    subject = _named(suspects[-1])
    if len(suspects) > 1:
        subject = f"one of {counted(len(suspects), 'op')} ({listed([_named(op) for op in suspects[::-1]], 3)})"
    return Divergence(
        f"{subject} is the first to diverge{''.join(f', in {place}' for place in places)}: {reason}",
        suspects[-1],
        old.op if old else None,
        old.value if old else None,
        new.value if new else None,
        (before, after),
        element,
        tuple(suspects) if len(suspects) > 1 else (),
    )


def _as_shown(value: Value, contents: Array) -> tuple[str, Array]:
    """Returns a name for a value's contents, and those in the value's shape. A buffer's contents come flat."""
    type = value.type
    if type.container != "memref":
        return value.name, contents
    shape = [size or 0 for size in type.shape or ()]
    has_layout = "," in type.text
    if has_layout or not (type.shape == (None,) or math.prod(shape) == contents.size):
        return f"the storage of {value.name}", contents
    return value.name, contents.reshape(shape if type.is_static else -1)


def _named(op: Op) -> str:
    return f"{op_label(op)} = {op.name}" if op_label(op) else op.name
