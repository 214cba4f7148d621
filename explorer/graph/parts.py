"""Cutting a group that has too many children into parts, which keeps each layout small."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby, pairwise

from explorer.formatting import shortened
from explorer.graph.groups import Group, Item
from ir.analysis.ordering import topological_sort
from ir.core import Op
from ir.dialects.traits import Trait

MOST_CHILDREN = 300
_PART_SIZE = 80
_NAMED = ("scope", "function")
_LANDMARK_SHARE = 0.05  # a child with this share of the ops is too important to hide in a part

Sources = Mapping[Item, Sequence[Item]]  # the siblings that feed each child


def split(group: Group, sources: Sources) -> None:
    least = group.op_counts.total() * _LANDMARK_SHARE

    def is_landmark(child: Item) -> bool:
        return (
            child.op_counts.total() >= least
            if isinstance(child, Group)
            else isinstance(child, Op) and child.has_trait(Trait.RETURN_LIKE)
        )

    if not any(isinstance(child, Group) and is_landmark(child) for child in group.children):
        linked = {*sources, *(source for feeders in sources.values() for source in feeders)}
        strays: list[Item] = [child for child in group.children if child not in linked and not isinstance(child, Group)]
        if len(strays) < _PART_SIZE:
            strays = []
        hidden = set(strays)
        group.children = _in_parts(in_order_of_need([c for c in group.children if c not in hidden], sources), sources)
        group.children += [Group("unconnected", "part", _in_parts(strays, sources))] if strays else []
        return
    runs = [list(run) for _, run in groupby(group.children, is_landmark)]
    group.children = []
    for run in runs:
        is_short = len(run) <= MOST_CHILDREN // len(runs)
        group.children += run if is_short else [_part(_in_parts(run, sources), run)]


def in_order_of_need(children: list[Item], sources: Sources) -> list[Item]:
    """Each child just before its first user, so that work on a weight lands in the part that uses it."""
    fed = {source for feeders in sources.values() for source in feeders}
    places = {child: place for place, child in enumerate(children)}
    ends = [child for child in children if child not in fed]
    return topological_sort(ends + children, lambda child: sorted(sources.get(child, ()), key=places.__getitem__)[::-1])


def crossing_counts(children: list[Item], sources: Sources) -> list[int]:
    """How many values pass each place, from a child before it to one at it or after."""
    places = {child: place for place, child in enumerate(children)}
    last_use = {source: places[child] for child in children for source in sources.get(child, ()) if source in places}
    changes: Counter[int] = Counter()
    for source, end in last_use.items():
        changes[places[source] + 1] += 1
        changes[max(end, places[source]) + 1] -= 1
    return list(accumulate(changes[place] for place in range(len(children))))


def _in_parts(children: list[Item], sources: Sources) -> list[Item]:
    """Cut at about even steps, where the fewest values cross."""
    if len(children) <= MOST_CHILDREN:
        return children
    crossing = crossing_counts(children, sources)
    size, cuts = max(_PART_SIZE, 2 * len(children) // MOST_CHILDREN + 2), [0]
    while len(children) - cuts[-1] > size * 3 // 2:
        cuts.append(min(range(cuts[-1] + size, cuts[-1] + size // 2, -1), key=crossing.__getitem__))
    runs = (children[start:end] for start, end in pairwise([*cuts, len(children)]))
    return [_part(_in_parts(run, sources), run, f"{number}. ") for number, run in enumerate(runs, 1)]


def _part(children: list[Item], contents: list[Item], number: str = "") -> Group:
    """Named by its first and last scope or function or, where it is mostly plain ops, by its commonest ones."""
    scopes = [child.label.partition("/")[0] for child in contents if isinstance(child, Group) and child.kind in _NAMED]
    if len(scopes) * 4 > len(contents):
        return Group(f"{number}{shortened(scopes[0], 18)} to {shortened(scopes[-1], 18)}", "part", children)
    counts = Counter(child.name.partition(".")[2] for child in contents if isinstance(child, Op))
    return Group(number + (", ".join(name for name, _ in counts.most_common(3)) or "arguments"), "part", children)
