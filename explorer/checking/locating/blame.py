"""Says which ops of the IR may be at fault for a wrong value."""

from typing import NamedTuple

from explorer.checking.locating.joint import JointGraph, Side
from explorer.checking.locating.matching import Culprit
from ir.core import Op
from ir.dialects.traits import Trait
from kernels.lowering.stages import StageOrigin


class Blame(NamedTuple):
    suspects: list[Op]  # These are in order, and the last gives the wrong value.
    lost: Op | None = None  # The counterpart of the last read what this op of the original gave, and it does not.


def blame(graph: JointGraph, culprit: Culprit, holder: Op | None) -> Blame:
    """`holder` is the loop or the branch that the graph is a region of. A constant is put down to its user."""
    working = (k for k in sorted(culprit.cone) if not graph.nodes[k].primitive.is_alias or k == culprit.new)
    origins = [graph.origins[k] for k in working if k in graph.origins and graph.nodes[k].operands]
    origins = [origin for origin in origins if _computes(origin.op)]
    old, new = graph.sites.get(culprit.old), graph.sites.get(culprit.new)
    if not origins and new and graph.leaders[culprit.new] in graph.new:  # It is a new constant, and is only returned.
        return Blame([] if graph.nodes[culprit.new].operands else [new.op])
    # In a loop that was unrolled the fault may be in the bounds, unless the other side has the same iteration.
    is_in_step = old and new and _visit(graph.sides[0], old.origin) == _visit(graph.sides[1], new.origin)
    is_one_stage = all(origin is origins[0] for origin in origins)
    ops = [origin.op if is_in_step and is_one_stage else _nest(origin.op, holder) for origin in origins]
    lost = [graph.sites[k].op for k in culprit.lost if k in graph.sites and _computes(graph.sites[k].op)]
    if lost and all(graph.nodes[k].primitive.is_alias for k in culprit.cone):  # It only hands on a wrong value.
        return Blame([])
    if not (old and new and lost and set(ops) == {new.op} and old.op.name == new.op.name):
        return Blame(_outermost(ops))
    # Either the op has the wrong operand, or that is the right one and equal to another value only by chance.
    strays = [graph.sites[k].op for k in culprit.strays if k in graph.sites]
    names = {op.name for op in lost} | {_nest(op, None).name for op in lost}
    producers = [op for op in (_nest(stray, holder) for stray in strays) if op.name in names]
    return Blame(_outermost([*producers, *ops]), lost[-1])


def _computes(op: Op) -> bool:
    return bool(op.operands or op.regions)


def _visit(side: Side, origin: StageOrigin) -> tuple[int, int]:
    """Returns how often a graph has an op before one of its stages, and how often in all."""
    origins = (side.origins[k] for _, _, k in side.graph.stages if k is not None and k < len(side.origins))
    is_it = [each is origin for each in origins if (each.op, each.callers) == (origin.op, origin.callers)]
    return is_it.index(True), len(is_it)


def _nest(op: Op, holder: Op | None) -> Op:
    """Returns the outermost loop around an op inside the holder, or else the op."""
    outside = {holder, *holder.ancestors()} if holder else set()
    return [op, *(each for each in op.ancestors() if each.has_trait(Trait.LOOP_LIKE) and each not in outside)][-1]


def _outermost(ops: list[Op]) -> list[Op]:
    distinct = dict.fromkeys(ops)
    return [op for op in distinct if distinct.keys().isdisjoint(op.ancestors())]
