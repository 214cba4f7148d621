"""Colouring nodes by a property of their ops."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from explorer.graph.groups import Item
from explorer.graph.outline import Outline
from ir.analysis.explanations import explain
from ir.core import Op

MOST_COLOURS = 7  # any further values share the last colour
OTHER = "other"


def _attribute(*names: str) -> Callable[[Op], str]:
    def key(op: Op) -> str:
        """An op with none takes that of the nearest op around it, as in a `tf_device.launch`."""
        for holder in (op, *op.ancestors()):
            for name in names:
                if name in holder.attributes and (
                    text := explain(holder, name) or holder.attributes[name].summary(40).strip('"')
                ):
                    return text
        return ""

    return key


KEYS: dict[str, Callable[[Op], str]] = {
    "dialect": lambda op: op.dialect,
    "element type": lambda op: op.results[0].type.element.partition("<")[0] if op.results else "",
    "device": _attribute("device", "_mlir_device"),
    "sharding": _attribute("mhlo.sharding", "_XlaSharding", "sdy.sharding", "sharding"),
}
MODES = ("kind of op", *KEYS, "time")


class Colouring:
    """`legend` lists the values, commonest first. A group takes the commonest among its ops."""

    def __init__(self, outline: Outline, mode: str) -> None:
        self._outline = outline
        self._values = {op: value for op in outline.ops if outline.nodes.get(op) is op and (value := KEYS[mode](op))}
        ranked = [value for value, _ in Counter(self._values.values()).most_common()]
        self.legend = ranked if len(ranked) <= MOST_COLOURS else [*ranked[: MOST_COLOURS - 1], OTHER]
        self.number = lru_cache(maxsize=None)(self._number)

    def _number(self, item: Item) -> int | None:
        counts = Counter(self._values[op] for op in self._outline.ops_of(item) if op in self._values)
        value = counts.most_common(1)[0][0] if counts else None
        return None if value is None else self.legend.index(value if value in self.legend else OTHER)
