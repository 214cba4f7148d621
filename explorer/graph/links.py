"""The links between an outline's nodes, and what can be reached along them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from explorer.graph.groups import Item
from explorer.graph.stubs import drawn_value, is_wrapped_op
from ir.analysis.ordering import topological_sort
from ir.analysis.subgraph import is_control, is_wrapper
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait

if TYPE_CHECKING:
    from explorer.graph.outline import Outline


class Link(NamedTuple):
    source: Item
    target: Item
    value: Value | None
    kind: str  # "data", "control" or "branch"


def links_of(outline: Outline) -> Iterator[Link]:
    nodes, stubs = outline.nodes, outline.stubs
    labelled = {(op.block, op.label): op for op in outline.ops if op.label and nodes.get(op) is op}
    writers: dict[tuple[Value, Block | None], Op] = {}
    for op in outline.ops:
        target = nodes.get(op)
        if (
            target is None
            or op in stubs.ops
            or (target is not op and isinstance(target, Op) and op is not target.parent)
        ):
            continue  # not drawn, or drawn as a part of another op
        for value in op.operands:
            value = drawn_value(value) if value.producer and value.producer.regions else value
            if value in stubs.roots:
                continue
            if source := _source(value, outline):
                yield (
                    Link(source, target, None, "control") if is_control(value) else Link(source, target, value, "data")
                )
            # In MLIR, only the order of the text says that an op sees the write to its variable above it.
            if (
                "resource" in value.type.element
                and target is op
                and not (op.is_node or op.has_trait(Trait.RETURN_LIKE))
            ):
                if (writer := writers.get((value, op.block), op)) is not op:
                    yield Link(writer, op, None, "control")
                if not op.results:
                    writers[value, op.block] = op
        for label in op.controls:
            if earlier := labelled.get((op.block, label)):
                yield Link(earlier, target, None, "control")
        for label in op.successors:
            blocks = op.block.region.blocks if op.block else []
            if (first := next((block.first for block in blocks if block.label == label), None)) and first in nodes:
                if block := next((group for group in outline.ancestors(nodes[first]) if group.kind == "region"), None):
                    yield Link(target, block, None, "branch")


def _source(value: Value, outline: Outline) -> Item | None:
    op = value.producer
    if op is None:
        return value if value in outline.parents else None
    if op.regions and is_wrapper(op) and op.body.last and op.body.last.has_trait(Trait.RETURN_LIKE):
        if is_wrapped_op(op) and op.body.first in outline.stubs.ops:
            return None
        return outline.nodes.get(op.body.last)  # so that the edge leaves from inside, where the value is yielded
    return outline.nodes.get(op)


class Flow:
    """Follows links from node to node."""

    def __init__(self, links: Iterable[Link]) -> None:
        self._sources: dict[Item, list[Item]] = defaultdict(list)
        self._targets: dict[Item, list[Item]] = defaultdict(list)
        self._awaited: set[tuple[Item, Item]] = set()
        for source, target, value, _ in links:
            self._sources[target].append(source)
            self._targets[source].append(target)
            if value is None:
                self._awaited.add((source, target))

    def feeders(self, item: Item) -> list[Item]:
        """The nodes whose values an item takes."""
        sources = self._sources.get(item, [])
        return [source for source in sources if (source, item) not in self._awaited] if self._awaited else sources

    def producers(self, items: Iterable[Item]) -> list[Item]:
        return topological_sort(items, lambda item: self._sources.get(item, ()))

    def users(self, items: Iterable[Item]) -> list[Item]:
        return topological_sort(items, lambda item: self._targets.get(item, ()))

    def neighbours(self, items: Iterable[Item]) -> list[Item]:
        items = list(items)
        beside = (other for item in items for side in (self._sources, self._targets) for other in side.get(item, ()))
        return [*beside, *items]

    def between(self, items: Iterable[Item]) -> list[Item]:
        """All that lies on a path from one of `items` to another."""
        items = list(items)
        downstream = set(self.users(items))
        return [item for item in self.producers(items) if item in downstream]
