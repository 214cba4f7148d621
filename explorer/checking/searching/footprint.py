"""Finds the elements that only one side reads. A maximum over many hides that, unless one of them stands out."""

from collections.abc import Iterator

import numpy as np

from explorer.checking.judging.change import Change
from explorer.checking.judging.judge import Judge
from explorer.checking.searching.steering import Steering, unmoved
from explorer.checking.tracing.paths import NEW, OLD
from explorer.checking.tracing.trial import Trial
from kernels.primitives.builders import MOVES
from kernels.primitives.tensor import Array

_LARGEST = 1 << 22  # elements of a change
_SPIKE = 100


def spiked(judge: Judge, steering: Steering, trial: Trial) -> Iterator[Trial]:
    """The trial with those elements far above the rest, and then far below."""
    change = judge.change
    if change.size > _LARGEST or not any(change.nodes[k].primitive in MOVES for k in change.changed):
        return
    old, new = (_read_by(side, change, trial) for side in (OLD, NEW))
    lone = [(k, mask) for k in sorted(old.keys() & new.keys()) if (mask := old[k] ^ new[k]).any()]
    for k, mask in lone[:2]:
        is_boolean = change.nodes[k].dtype.kind == "b"
        for spike in (True, False) if is_boolean else (_SPIKE, -_SPIKE):
            rest = [(k, np.asarray(not spike), ~mask)] if is_boolean else []
            if steered := steering.granted(trial, [*rest, (k, np.asarray(spike), mask)]):
                yield steered


def _read_by(side: int, change: Change, trial: Trial) -> dict[int, Array]:
    """For each shared node that a side starts from, the elements that can reach what it gives."""
    nodes = change.nodes
    roots = (each.after if side == NEW else each.before for each in change.observations)
    masks = {k: np.ones(nodes[k].shape, bool) for k in roots}
    for k in reversed(change.order):
        if k not in masks or change.is_shared(k) or k in change.numbering.fixed:
            continue
        node, mask = nodes[k], masks.pop(k)
        reads = {j: mask if node.primitive == "map" else np.ones(nodes[j].shape, bool) for j in node.operands}
        if node.primitive in MOVES or (node.primitive == "take" and node.operands[1] in change.numbering.fixed):
            reads = {}
            for j, _, where in unmoved(trial, node, mask, mask):
                reads[j] = reads.get(j, False) | where
        for j, where in reads.items():
            masks[j] = masks.get(j, False) | where
    return {k: mask for k, mask in masks.items() if k not in change.numbering.fixed}
