"""Enters a loop or a branch that both sides have, at the first iteration that goes wrong."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from explorer.checking.judging.agreement import Tolerance, are_apart
from explorer.checking.locating.joint import MOST_STEPS, JointGraph, Side
from explorer.checking.locating.matching import Culprit
from ir.analysis.constants import is_constant
from ir.core import Op
from kernels.primitives.dtypes import I64, Array
from kernels.primitives.nodes import Case, Loop, Result
from kernels.reference.evaluator import Evaluator


class Entered(NamedTuple):
    """An Entered is one run of each side's region, and the outputs of those that differ."""

    graph: JointGraph
    outputs: tuple[int, int]
    op: Op  # This holds the new side's region.
    when: str  # This names the iteration, and is empty for a branch.


class _Control(NamedTuple):
    """A _Control is a loop or a branch with its operands' values, and the number of the result that is wrong."""

    primitive: Loop | Case
    operands: list[Array]
    number: int
    op: Op

    def carried_after(self, count: int) -> list[Array]:
        return Evaluator(MOST_STEPS).results(self.primitive, [np.array(count, I64), *self.operands[1:]])


def entered(graph: JointGraph, culprit: Culprit, tolerance: Tolerance) -> Entered | None:
    """Returns None unless the culprit is a result of like loops, or of branches that go the same way."""
    old, new = _control(graph, culprit.old), _control(graph, culprit.new)
    if not (old and new and type(old.primitive) is type(new.primitive)):
        return None
    iteration = None
    if isinstance(new.primitive, Loop):
        iteration = _first_wrong_iteration(old, new, culprit, tolerance)
        if iteration is None:
            return None
    elif old.operands[0] != new.operands[0]:
        return None
    olds, news = (_region(each, side, iteration or 0) for each, side in zip((old, new), graph.sides, strict=True))
    joint = JointGraph(olds, news._replace(inputs=[_equal_among(olds.inputs, x) for x in news.inputs]))
    skipped = int(iteration is not None)  # A loop's body first gives whether it goes on.
    when = "" if iteration is None else f"iteration {iteration} of {new.op.name}"
    return Entered(joint, joint.outputs(skipped + old.number, skipped + new.number), new.op, when)


def _control(graph: JointGraph, position: int) -> _Control | None:
    while graph.nodes[position].primitive.is_alias:
        position = graph.nodes[position].operands[0]
    result = graph.nodes[position]
    if not isinstance(result.primitive, Result) or position not in graph.origins:
        return None
    primitive, operands, _, _ = graph.nodes[result.operands[0]]
    assert isinstance(primitive, (Loop, Case))
    return _Control(primitive, graph.values(operands), result.primitive.number, graph.origins[position].op)


def _first_wrong_iteration(old: _Control, new: _Control, culprit: Culprit, tolerance: Tolerance) -> int | None:
    """Bisects for the iteration after which the loops first disagree, and returns it if that shows the fault."""
    count = int(new.operands[0])
    if count != int(old.operands[0]):
        return None

    def states(done: int) -> tuple[Array, Array]:
        before, after = (each.carried_after(done)[each.number].reshape(-1) for each in (old, new))
        return before, after

    def is_wrong(done: int) -> bool:
        before, after = states(done)
        return bool(are_apart(before, after, tolerance).any())

    if is_wrong(0):
        return None
    right, wrong = 0, 1
    while wrong < count and not is_wrong(wrong):
        right, wrong = wrong, min(2 * wrong, count)
    while wrong - right > 1:
        middle = (right + wrong) // 2
        right, wrong = (right, middle) if is_wrong(middle) else (middle, wrong)
    # Loops that go in another order disagree on the way even if they are right.
    earlier, later, last = states(right), states(wrong), [x.reshape(-1) for x in culprit.values]
    shown = are_apart(later[0], later[1], tolerance) & are_apart(last[0], last[1], tolerance)
    is_written = [a.view(f"V{a.itemsize}") != b.view(f"V{b.itemsize}") for a, b in zip(earlier, later, strict=True)]
    is_final = ~(are_apart(later[0], last[0], tolerance) | are_apart(later[1], last[1], tolerance))
    if (shown & is_final).any() or ((shown & is_written[0] & is_written[1]).any() and _are_alike(old.op, new.op)):
        return right
    return None


def _are_alike(old: Op, new: Op) -> bool:
    """Says whether two nests have the same ops but for one, which leaves no room for another order of iterations."""
    before, after = (Counter(op.name for op in each.walk() if not is_constant(op)) for each in (old, new))
    return bool(new.regions) and (after - before).total() <= (before - after).total() <= 1


def _region(control: _Control, outer: Side, iteration: int) -> Side:
    primitive, operands = control.primitive, control.operands
    if isinstance(primitive, Case):
        return Side(primitive.branches[int(operands[0])], outer.origins, operands[1:])
    inputs = [np.array(iteration, I64), *control.carried_after(iteration), *operands[2 + primitive.carried_count :]]
    return Side(primitive.body, outer.origins, inputs)


def _equal_among(arrays: Sequence[Array], x: Array) -> Array:
    """Returns one of the arrays in the place of an equal one, so that value numbering takes them for one input."""
    return next((y for y in arrays if (y.shape, y.dtype) == (x.shape, x.dtype) and y.tobytes() == x.tobytes()), x)
