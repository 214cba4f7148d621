"""What a node says, how much room that takes, and which family of ops it belongs to."""

import re
from functools import lru_cache
from typing import NamedTuple

from explorer.formatting import counted, shortened, type_text
from explorer.graph.groups import Group, Item
from explorer.graph.outline import Outline
from explorer.graph.stubs import small_literal, sole_op
from ir.analysis.constants import is_constant
from ir.core import Op, Value
from ir.dialects.traits import Trait

TITLE_SIZE, LINE_SIZE = 13.0, 11.0
TITLE_HEIGHT, LINE_HEIGHT, MARGIN = 26.0, 16.0, 10.0
_MOST_ROWS = 4
_CHARACTER_WIDTHS = {
    char: width for chars, width in (("iljI.,:;'[]()/ |", 0.32), ("ftr-", 0.42), ("mwMW@%×", 0.92)) for char in chars
}
_FAMILIES = {
    "product": r"conv(?!ert)|dot|matmul|einsum|fully_connected",
    "state": r"variable|resource|varhandle|tensorarray|tensorlist",
    "reduction": r"reduce|pool|mean|sum|^(max|min|prod|all|any)$|argm|softmax|norm|sort",
    "activation": r"relu|elu|tanh|sigmoid|logistic|softplus",
    "movement": r"shape|transpose|broadcast|slice|gather|scatter|concat|pad|squeeze|expand|pack|split|tile|reverse",
    "flow": r"call|while|^if|case|cond|switch|merge|^br$",
}


class Label(NamedTuple):
    title: str
    lines: tuple[str, ...]
    family: str

    @property
    def size(self) -> tuple[float, float]:
        widths = [text_width(self.title, TITLE_SIZE) * 1.08 + (16 if self.family == "group" else 0)]
        width = max(widths + [text_width(line, LINE_SIZE) for line in self.lines]) + 2 * MARGIN
        return 2 * round(max(width, 56) / 2), TITLE_HEIGHT + (len(self.lines) * LINE_HEIGHT + 5 if self.lines else 0)


@lru_cache(maxsize=1 << 14)
def text_width(text: str, size: float) -> float:
    """An estimate that suits the usual sans-serif faces, so that layout needs no toolkit."""
    return size * sum(_CHARACTER_WIDTHS.get(char, 0.7 if char.isupper() else 0.62) for char in text)


@lru_cache(maxsize=1 << 12)
def _family(name: str) -> str:
    return next((family for family, pattern in _FAMILIES.items() if re.search(pattern, name.lower())), "plain")


def label_of(item: Item, outline: Outline) -> Label:
    if isinstance(item, Group):
        return _of_group(item)
    if isinstance(item, Value):
        name = outline.module.syntax.scope_path(item) or item.name or "argument"
        return Label(shortened(name, 32), (), "boundary")
    mnemonic = item.name.partition(".")[2] or item.name
    family = (
        "boundary"
        if item.has_trait(Trait.RETURN_LIKE) or item.has_trait(Trait.GRAPH_INPUT) or is_constant(item)
        else _family(mnemonic)
    )
    stubs = [outline.stubs.text(value) for value in outline.rows.get(item, [])[: _MOST_ROWS + 1]]
    if len(stubs) > _MOST_ROWS:
        stubs[_MOST_ROWS - 1 :] = [f"and {len(outline.rows[item]) - _MOST_ROWS + 1} more"]
    title = item.name if item.has_trait(Trait.RETURN_LIKE) and item.dialect != "func" else mnemonic
    return Label(shortened(title, 36), (*_details(item, outline), *stubs, *_expectations(item, outline)), family)


def _details(op: Op, outline: Outline) -> list[str]:
    if inner := sole_op(op):
        return [inner.name.partition(".")[2]]
    if op.has_trait(Trait.GRAPH_INPUT) and op.label:
        return [shortened(op.label, 28)]
    for name in ("callee", "f", "comparison_direction", "call_target_name", "shared_name"):
        if name in op.attributes and (text := op.attributes[name].summary(200).strip('"')):
            return [shortened(text.removesuffix(">").rpartition(" ")[2], 28)]
    if is_constant(op) and op.results:
        return [*filter(None, [small_literal(op.attributes.get("value"))]), type_text(op.results[0].type)]
    return [shortened(outline.scopes[op], 30)] if op in outline.scopes else []


def _expectations(op: Op, outline: Outline) -> list[str]:
    """A lit test's `expected-error` lines. The inspector has them whole, with the `CHECK` lines."""
    expected = (line for line in outline.directives.get(op, ()) if line.startswith("expected-"))
    return [shortened(re.sub(r"expected-(\w+).*?\{\{(.*)\}\}", r"⚠ \1: \2", line), 48) for line in expected][
        :_MOST_ROWS
    ]


def _of_group(group: Group) -> Label:
    counts = group.op_counts
    notable = sorted(
        counts, key=lambda name: ([*_FAMILIES, "plain"].index(_family(name.partition(".")[2])), -counts[name])
    )
    leading = [name for name in notable if _family(name.partition(".")[2]) in ("product", "reduction", "activation")][
        :1
    ]
    summary = "".join(f" · {counts[name]} {name.partition('.')[2]}" for name in leading)
    return Label(shortened(group.label, 44), (counted(counts.total(), "op") + summary,), "group")
