"""Which groups are open at first: the entry function, and as much below it as can be taken in at a glance."""

from collections import deque

from explorer.graph.groups import Group, Key
from explorer.graph.outline import Outline

_NODES = 40


def first_view(outline: Outline) -> set[Key]:
    root = outline.root
    if root.op_counts.total() <= _NODES:
        return outline.all_groups()
    functions = [group for group in _groups([root]) if group.kind == "function"]
    is_graph = len(functions) < len(root.children) and outline.module.is_graph
    entry = [] if is_graph else [group for group in functions if group.label == "@main"] or functions[:1]
    opened: set[Key] = set()
    budget = _NODES - (0 if entry else len(root.children))
    pending = deque([entry or [group for group in _groups([root]) if group.kind != "function"]])
    while pending and (level := pending.popleft()):
        cost = sum(len(group.children) - 1 for group in level)
        is_wrapper = len(level) == 1 and level[0].kind != "scope" and len(outline.parents[level[0]].children) < 4
        if cost <= budget or is_wrapper or level is entry:
            budget -= cost
            opened.update(group.key for group in level)
            pending.append(_groups(level))
        elif len(level) > 1 and budget > 0:  # not all, but perhaps the one that dwarfs the rest
            largest = max(level, key=lambda group: group.op_counts.total())
            if largest.op_counts.total() * 2 > sum(group.op_counts.total() for group in level):
                pending.append([largest])
    lone = (m for m in root.members() if isinstance(m, Group) and len(m.children) == 1 and m.kind != "function")
    return opened | {group.key for group in lone}


def _groups(level: list[Group]) -> list[Group]:
    return [child for group in level for child in group.children if isinstance(child, Group)]
