"""Colours nodes by a property of their ops, such as the dialect or the device."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from explorer.graph.groups import GraphItem
from explorer.graph.outline import Outline
from ir.analysis.explanations import explain
from ir.core import Op

_MAX_COLOURS = 7  # Any further values share the last colour.
_OTHER = "other"


def _inherited_attribute(op: Op, *names: str) -> str:
    """Returns one of these attributes as text, from an op or else from its nearest ancestor that has one."""
    for owner in (op, *op.ancestors()):
        for name in names:
            if name in owner.attributes:
                if text := explain(owner, name) or owner.attributes[name].summary(40).strip('"'):
                    return text
    return ""


OP_PROPERTIES: dict[str, Callable[[Op], str]] = {
    "dialect": lambda op: op.dialect,
    "element type": lambda op: op.results[0].type.element.partition("<")[0] if op.results else "",
    "device": lambda op: _inherited_attribute(op, "device", "_mlir_device"),
    "sharding": lambda op: _inherited_attribute(op, "mhlo.sharding", "_XlaSharding", "sdy.sharding", "sharding"),
}
COLOUR_MODES = ("kind of op", *OP_PROPERTIES, "time")


class Colouring:
    """A Colouring gives each node an entry of its `legend`, which lists a property's values, commonest first."""

    def __init__(self, outline: Outline, mode: str) -> None:
        self._outline = outline
        self._values: dict[Op, str] = {}
        for op in outline.ops:
            if outline.nodes.get(op) is op and (value := OP_PROPERTIES[mode](op)):
                self._values[op] = value
        self.legend = [value for value, _ in Counter(self._values.values()).most_common()]
        if len(self.legend) > _MAX_COLOURS:
            self.legend[_MAX_COLOURS - 1 :] = [_OTHER]
        self.legend_index = lru_cache(maxsize=None)(self._legend_index)

    def _legend_index(self, item: GraphItem) -> int | None:
        """Returns the entry of the commonest value among an item's ops, or None if they have no value."""
        counts = Counter(self._values[op] for op in self._outline.ops_of(item) if op in self._values)
        if not counts:
            return None
        value = counts.most_common(1)[0][0]
        return self.legend.index(value if value in self.legend else _OTHER)
