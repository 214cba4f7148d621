"""Partitions a group that has too many children into clusters, which keeps each layout small."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby, pairwise

from explorer.formatting import mnemonic, shortened
from explorer.graph.groups import GraphItem, Group
from ir.analysis.ordering import topological_sort
from ir.core import Op
from ir.dialects.traits import Trait

MAX_CHILDREN = 300
_CLUSTER_SIZE = 80
_NAMED_KINDS = ("scope", "function")
_PROMINENT_SHARE = 0.05  # A child with this share of the ops is too important to hide in a cluster.

Predecessors = Mapping[GraphItem, Sequence[GraphItem]]  # It gives the siblings whose values each child uses.


def partition(group: Group, predecessors: Predecessors) -> None:
    """Moves an oversized group's children into clusters. If some are large groups, those and the returns stay."""
    if len(group.children) <= MAX_CHILDREN:
        return
    prominent_size = group.op_counts.total() * _PROMINENT_SHARE

    def is_prominent(child: GraphItem) -> bool:
        if isinstance(child, Group):
            return child.op_counts.total() >= prominent_size
        return isinstance(child, Op) and child.has_trait(Trait.RETURN_LIKE)

    if not any(isinstance(child, Group) and is_prominent(child) for child in group.children):
        group.children = _partitioned_by_dataflow(group.children, predecessors)
        return
    runs = [list(run) for _, run in groupby(group.children, is_prominent)]
    group.children = []
    for run in runs:
        if len(run) <= MAX_CHILDREN // len(runs):
            group.children += run
        else:
            group.children.append(Group(_cluster_name(run), "cluster", _in_clusters(run, predecessors)))


def _partitioned_by_dataflow(children: list[GraphItem], predecessors: Predecessors) -> list[GraphItem]:
    """Clusters the children in the order of their uses. If many have no edges, those get a cluster of their own."""
    connected = {*predecessors, *(source for sources in predecessors.values() for source in sources)}
    isolated: list[GraphItem] = [child for child in children if child not in connected and not isinstance(child, Group)]
    if len(isolated) < _CLUSTER_SIZE:
        return _in_clusters(sunk_to_users(children, predecessors), predecessors)
    others = [child for child in children if child in connected or isinstance(child, Group)]
    return [
        *_in_clusters(sunk_to_users(others, predecessors), predecessors),
        Group("unconnected", "cluster", _in_clusters(isolated, predecessors)),
    ]


def sunk_to_users(children: list[GraphItem], predecessors: Predecessors) -> list[GraphItem]:
    """Puts each child just before its first user, so that an op on a weight lands in the cluster that uses it."""
    used = {source for sources in predecessors.values() for source in sources}
    positions = {child: position for position, child in enumerate(children)}
    sinks = [child for child in children if child not in used]

    def latest_first(child: GraphItem) -> list[GraphItem]:
        return sorted(predecessors.get(child, ()), key=positions.__getitem__, reverse=True)

    return topological_sort(sinks + children, latest_first)


def live_value_counts(children: list[GraphItem], predecessors: Predecessors) -> list[int]:
    """Counts the values that are live at each position: those defined before it, and used at it or after."""
    positions = {child: position for position, child in enumerate(children)}
    last_uses = {
        source: positions[child] for child in children for source in predecessors.get(child, ()) if source in positions
    }
    changes: Counter[int] = Counter()
    for source, last_use in last_uses.items():
        changes[positions[source] + 1] += 1
        changes[max(last_use, positions[source]) + 1] -= 1
    return list(accumulate(changes[position] for position in range(len(children))))


def _in_clusters(children: list[GraphItem], predecessors: Predecessors) -> list[GraphItem]:
    """Cuts too long a list into clusters of about equal size, where the fewest values are live."""
    if len(children) <= MAX_CHILDREN:
        return children
    live_counts = live_value_counts(children, predecessors)
    size = max(_CLUSTER_SIZE, 2 * len(children) // MAX_CHILDREN + 2)
    cuts = [0]
    while len(children) - cuts[-1] > size * 3 // 2:
        candidates = range(cuts[-1] + size, cuts[-1] + size // 2, -1)
        cuts.append(min(candidates, key=live_counts.__getitem__))
    runs = (children[start:end] for start, end in pairwise([*cuts, len(children)]))
    return [
        Group(f"{number}. {_cluster_name(run)}", "cluster", _in_clusters(run, predecessors))
        for number, run in enumerate(runs, 1)
    ]


def _cluster_name(items: list[GraphItem]) -> str:
    """Names a cluster by its first and last scope or function or, if it is mostly plain ops, by its commonest ops."""
    scopes = [item.label.partition("/")[0] for item in items if isinstance(item, Group) and item.kind in _NAMED_KINDS]
    if len(scopes) * 4 > len(items):
        return f"{shortened(scopes[0], 18)} to {shortened(scopes[-1], 18)}"
    counts = Counter(mnemonic(item.name) for item in items if isinstance(item, Op))
    return ", ".join(name for name, _ in counts.most_common(3)) or "arguments"
