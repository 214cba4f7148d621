"""Finds clusters among many children that no name scope groups: repeated blocks of layers, and ops on weights."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise, takewhile
from string import ascii_uppercase

from explorer.graph.groups import GraphItem, Group
from explorer.graph.partitioning import Predecessors, live_value_counts, sunk_to_users
from ir.core import Op

MIN_CHILDREN = 40
_MIN_BLOCK_SIZE = 5
_MAX_CUT_WIDTH = 3  # values
_WEIGHT_CLUSTER_SIZES = range(3, 12)  # ops

_OpCounts = frozenset[tuple[str, int]]


def cluster_weight_ops(group: Group, is_candidate: Callable[[GraphItem], bool], predecessors: Predecessors) -> None:
    """Makes one node of a few ops that compute from weights alone, such as a batch norm's scale and shift."""
    clusters: dict[GraphItem, list[GraphItem]] = {}
    for child in group.children:
        producers = predecessors.get(child, ())
        if is_candidate(child) and all(producer in clusters for producer in producers):
            cluster = [*dict.fromkeys(member for producer in producers for member in clusters[producer]), child]
            if len(cluster) <= _WEIGHT_CLUSTER_SIZES.stop:
                clusters.update(dict.fromkeys(cluster, cluster))
    children: list[GraphItem] = []
    for child in group.children:
        cluster = clusters.get(child, [])
        if len(cluster) not in _WEIGHT_CLUSTER_SIZES:
            children.append(child)
        elif child is cluster[-1]:
            children.append(Group("from weights", "cluster", cluster))
    group.children = children


def cluster_repeated_blocks(group: Group, predecessors: Predecessors) -> None:
    """Cuts a group where few values are live, and clusters the segments if most of them are repeated."""
    children = sunk_to_users(group.children, predecessors)
    live_counts = live_value_counts(children, predecessors)
    for cut_width in range(1, _MAX_CUT_WIDTH + 1):
        segments = _segments(children, live_counts, cut_width)
        contents = [_op_counts(segment) if len(segment) >= _MIN_BLOCK_SIZE else None for segment in segments]
        repeated = {ops for ops, count in Counter(contents).items() if ops and count > 1}
        repeated_size = sum(len(segment) for segment, ops in zip(segments, contents, strict=True) if ops in repeated)
        if 2 * repeated_size <= len(predecessors):
            continue
        group.children = []
        seen: Counter[_OpCounts] = Counter()
        for segment, ops in zip(segments, contents, strict=True):
            if ops is None or not any(child in predecessors for child in segment):
                group.children += segment
                continue
            seen[ops] += 1
            letter = ascii_uppercase[list(seen).index(ops) % len(ascii_uppercase)]
            name = f"block {letter}{seen[ops]}" if ops in repeated else f"block {letter}"
            group.children.append(Group(_common_prefix(segment) or name, "cluster", segment))
        return


def _segments(children: list[GraphItem], live_counts: list[int], cut_width: int) -> list[list[GraphItem]]:
    """Cuts the children wherever at most `cut_width` values are live."""
    cuts = [position for position in range(1, len(children)) if live_counts[position] <= cut_width]
    # A lone op after a block, such as the activation after a residual sum, goes with it.
    sizes = [end - start for start, end in pairwise([0, *cuts, len(children)])]
    cuts = [cut for cut, (before, after) in zip(cuts, pairwise(sizes), strict=True) if after > 1 or before == 1]
    return [children[start:end] for start, end in pairwise([0, *cuts, len(children)])]


def _op_counts(segment: list[GraphItem]) -> _OpCounts:
    counts: Counter[str] = Counter()
    for child in segment:
        if isinstance(child, Group):
            counts.update(child.op_counts)
        elif isinstance(child, Op):
            counts[child.name] += 1
    return frozenset(counts.items())


def _common_prefix(segment: list[GraphItem]) -> str:
    """Returns the numbered prefix that a segment's scopes share, as Keras's `conv2_block1_1_bn` has `conv2_block1`."""
    names = [child.label.split("_") for child in segment if isinstance(child, Group) and child.kind == "scope"]
    shared_columns = takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))
    prefix = "_".join(column[0] for column in shared_columns)
    return prefix if any(character.isdigit() for character in prefix) else ""
