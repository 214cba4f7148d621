"""Compares the inner values of a program whose results agree, since later ops can mask a fault."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from explorer.checking.judging.agreement import LOOSE, are_apart
from explorer.checking.judging.change import Counterparts, GraphChange
from explorer.checking.judging.rounding import is_narrow
from explorer.checking.judging.suspects import finding_at
from explorer.checking.searching.sampler import Sampler
from explorer.checking.tracing.paths import Paths, TracedPath
from explorer.checking.verdict import Check
from kernels.primitives.dtypes import Array, describe, first_true_index
from kernels.primitives.nodes import Graph, Stage
from kernels.reference.evaluator import Evaluator
from kernels.transforms.rebuild import without_dead_nodes
from kernels.transforms.shadow import without_marks

_MOST_PAIRS = 16


def with_inner_values(check: Check, paths: Paths, path: TracedPath) -> Check:
    """Qualifies a `same` if values diverge that the same ops lead from to the results, on ordinary inputs."""
    if check.verdict != "same" or path.decisions:
        return check
    change = GraphChange(paths.numbering, path)
    results = {(each.before, each.after) for each in path.observations}
    hidden = change.inner[-_MOST_PAIRS:]
    pairs = [pair for pair in (*hidden, *sorted(set(change.frontier))[:_MOST_PAIRS]) if pair not in results]
    with np.errstate(all="ignore"):
        for pair, (before, after) in zip(pairs, _values(paths, pairs), strict=True):
            if before.shape == after.shape and (apart := are_apart(before, after, LOOSE)).any():
                name = f"an inner {describe(before.dtype, before.shape)} at "
                headline = finding_at("differs", name, first_true_index(apart), before, after).headline
                if pair in hidden and not is_narrow(before.dtype):
                    return Check("unchecked", f"no input showed a difference in a result, but {headline}")
                return replace(check, reason=f"{check.reason}, though {headline}")
    return check


def _values(paths: Paths, pairs: Sequence[Counterparts]) -> list[tuple[Array, Array]]:
    """Evaluates some pairs. Each node is a stage, so that its value is dropped after its last use."""
    nodes, trial = paths.numbering.nodes, Sampler(paths).trial(0)
    outputs = [k for pair in pairs for k in pair]
    inputs = [k for k in sorted(paths.numbering.backward_slice(outputs)) if nodes[k].is_input]
    graph = without_marks(without_dead_nodes(Graph(nodes, inputs, outputs)))
    graph.stages = [Stage(range(k, k + 1), ()) for k in range(len(graph.nodes))]
    arrays = Evaluator().outputs(graph, [trial[k] for k in inputs])
    return list(zip(arrays[::2], arrays[1::2], strict=True))
