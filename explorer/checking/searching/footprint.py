"""Finds the elements that only one side reads. A maximum over many hides that, unless one of them stands out."""

from collections.abc import Iterator

import numpy as np

from explorer.checking.judging.change import GraphChange
from explorer.checking.judging.judge import Judge
from explorer.checking.searching.steering import Steering, inverse_of_move
from explorer.checking.tracing.paths import NEW, OLD
from explorer.checking.tracing.trial import Trial
from kernels.primitives.dtypes import Array
from kernels.primitives.nodes import Map, Take

_LARGEST = 1 << 22  # A change with more elements is left alone.
_SPIKE = 100


def spiked(judge: Judge, steering: Steering, trial: Trial) -> Iterator[Trial]:
    """Yields the trial with those elements far above the rest, and then far below."""
    change = judge.change
    if change.size > _LARGEST or not any(change.nodes[k].primitive.only_moves for k in change.changed):
        return
    old, new = (_read_by(side, change, trial) for side in (OLD, NEW))
    lone = [(k, mask) for k in sorted(old.keys() & new.keys()) if (mask := old[k] ^ new[k]).any()]
    for k, mask in lone[:2]:
        is_boolean = change.nodes[k].dtype.kind == "b"
        for spike in (True, False) if is_boolean else (_SPIKE, -_SPIKE):
            rest = [(k, np.asarray(not spike), ~mask)] if is_boolean else []
            if steered := steering.solved(trial, [*rest, (k, np.asarray(spike), mask)]):
                yield steered


def _read_by(side: int, change: GraphChange, trial: Trial) -> dict[int, Array]:
    """Marks, in each shared node that a side starts from, the elements that can reach its results."""
    nodes = change.nodes
    roots = (each.after if side == NEW else each.before for each in change.observations)
    masks = {k: np.ones(nodes[k].shape, bool) for k in roots}
    for k in reversed(change.order):
        if k not in masks or change.is_shared(k) or k in change.numbering.fixed:
            continue
        node, mask = nodes[k], masks.pop(k)
        is_fixed_gather = isinstance(node.primitive, Take) and node.operands[1] in change.numbering.fixed
        if node.primitive.only_moves or is_fixed_gather:
            reads = [(j, where) for j, _, where in inverse_of_move(trial, node, mask, mask)]
        elif isinstance(node.primitive, Map):
            reads = [(j, mask) for j in node.operands]
        else:
            reads = [(j, np.ones(nodes[j].shape, bool)) for j in node.operands]
        for j, where in reads:
            masks[j] = masks.get(j, False) | where
    return {k: mask for k, mask in masks.items() if k not in change.numbering.fixed}
