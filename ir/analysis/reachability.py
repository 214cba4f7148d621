"""Finds the ops that are reachable from others, through their regions and callees."""

from collections.abc import Iterable, Iterator

from ir.analysis.calls import callees
from ir.analysis.subgraph import is_definition, unwrapped
from ir.core import Op


def reached(ops: Iterable[Op], functions: dict[str, Op]) -> Iterator[tuple[Op, Op]]:
    """Yields `ops` and the ops in their regions and callees, each with the first of `ops` that leads to it."""
    unseen = dict(functions)
    for outermost in ops:
        pending = [outermost]
        while pending:
            op = pending.pop()
            if not is_definition(op):
                yield op, outermost
            if op.regions:
                pending += unwrapped(op.children())
            for name in callees(op):
                if name in unseen:
                    pending += unwrapped(unseen.pop(name).children())
