"""Chooses the groups that are open at first: the entry function, and as much below it as can be read at a glance."""

from collections import deque

from explorer.graph.groups import Group, GroupKey
from explorer.graph.outline import Outline

_NODE_BUDGET = 40


def first_view(outline: Outline) -> set[GroupKey]:
    """Returns the keys of the groups to open. It opens a whole level at a time, while the new nodes fit the budget."""
    root = outline.root
    if root.op_counts.total() <= _NODE_BUDGET:
        return outline.all_groups()
    entry = _entry_function(outline)
    if entry:
        first_level, budget = [entry], _NODE_BUDGET
    else:
        first_level = [group for group in _child_groups([root]) if group.kind != "function"]
        budget = _NODE_BUDGET - len(root.children)
    opened: set[GroupKey] = set()
    worklist = deque([first_level])
    while worklist and (level := worklist.popleft()):
        cost = sum(len(group.children) - 1 for group in level)
        is_wrapper = len(level) == 1 and level[0].kind != "scope" and len(outline.parents[level[0]].children) < 4
        if cost <= budget or is_wrapper or level == [entry]:
            budget -= cost
            opened.update(group.key for group in level)
            worklist.append(_child_groups(level))
        elif len(level) > 1 and budget > 0:
            # The whole level does not fit, but a group that holds most of its ops may.
            largest = max(level, key=lambda group: group.op_counts.total())
            if largest.op_counts.total() * 2 > sum(group.op_counts.total() for group in level):
                worklist.append([largest])
    for member in root.members():
        if isinstance(member, Group) and len(member.children) == 1 and member.kind != "function":
            opened.add(member.key)
    return opened


def _entry_function(outline: Outline) -> Group | None:
    """Returns `@main`, or else the first function. A GraphDef with nodes of its own has none."""
    functions = [group for group in _child_groups([outline.root]) if group.kind == "function"]
    has_top_level_nodes = outline.module.is_graph and len(functions) < len(outline.root.children)
    if has_top_level_nodes or not functions:
        return None
    return next((group for group in functions if group.label == "@main"), functions[0])


def _child_groups(level: list[Group]) -> list[Group]:
    return [child for group in level for child in group.children if isinstance(child, Group)]
