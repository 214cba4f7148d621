"""Decides what a node says, how much room that takes, and which family of ops it is coloured as."""

import re
from functools import lru_cache
from typing import NamedTuple

from explorer.formatting import counted, mnemonic, shortened, type_text
from explorer.graph.groups import GraphItem, Group
from explorer.graph.inlining import small_literal
from explorer.graph.leaves import single_body_op
from explorer.graph.outline import Outline
from ir.analysis.constants import is_constant, literal_of
from ir.core import Op, Value
from ir.dialects.traits import Trait

TITLE_SIZE, LINE_SIZE = 13.0, 11.0
TITLE_HEIGHT, LINE_HEIGHT, MARGIN = 26.0, 16.0, 10.0
BOLD_WIDENING = 1.08
_MIN_WIDTH, _TRIANGLE_WIDTH = 56, 16
_MAX_LINES = 4  # It limits the inlined operands, and the expected diagnostics.
_DEFAULT_DIALECT = "func"  # MLIR prints its `return` with no prefix.
_CHARACTER_WIDTHS = {
    **dict.fromkeys("iljI.,:;'[]()/ |", 0.32),
    **dict.fromkeys("ftr-", 0.42),
    **dict.fromkeys("mwMW@%×", 0.92),
}
# A family only picks a colour. It is guessed from words in an op's name, so that an unknown dialect gets colours too.
_FAMILIES = {
    "contraction": r"conv(?!ert)|dot|matmul|einsum|fully_connected",
    "state": r"variable|resource|varhandle|tensorarray|tensorlist",
    "reduction": r"reduce|pool|mean|sum|^(max|min|prod|all|any)$|argm|softmax|norm|sort",
    "activation": r"relu|elu|tanh|sigmoid|logistic|softplus",
    "data movement": (
        r"shape|transpose|broadcast|slice|gather|scatter|concat|pad|squeeze|expand|pack|split|tile|reverse"
    ),
    "control flow": r"call|while|^if|case|cond|switch|merge|^br$",
}
_NOTABLE_FAMILIES = ("contraction", "reduction", "activation")  # A closed group names an op of the first that it has.
_NOTABLE_ATTRIBUTES = ("callee", "f", "comparison_direction", "call_target_name", "shared_name")


class Label(NamedTuple):
    """A Label is a node's text: a title, and smaller lines below it."""

    title: str
    lines: tuple[str, ...]
    family: str  # It is a key of `Theme.families`.

    @property
    def size(self) -> tuple[float, float]:
        """Returns the node's width, which is even, and its height."""
        title_width = text_width(self.title, TITLE_SIZE) * BOLD_WIDENING
        if self.family == "group":
            title_width += _TRIANGLE_WIDTH
        width = max([title_width, *(text_width(line, LINE_SIZE) for line in self.lines)]) + 2 * MARGIN
        lines_height = len(self.lines) * LINE_HEIGHT + 5 if self.lines else 0
        return 2 * round(max(width, _MIN_WIDTH) / 2), TITLE_HEIGHT + lines_height


@lru_cache(maxsize=1 << 14)
def text_width(text: str, size: float) -> float:
    """Estimates a text's width in the usual sans-serif faces, so that layout needs no GUI toolkit."""
    return size * sum(_CHARACTER_WIDTHS.get(char, 0.7 if char.isupper() else 0.62) for char in text)


@lru_cache(maxsize=1 << 12)
def _family(name: str) -> str:
    return next((family for family, pattern in _FAMILIES.items() if re.search(pattern, name.lower())), "plain")


def label_of(item: GraphItem, outline: Outline) -> Label:
    if isinstance(item, Group):
        return _group_label(item)
    if isinstance(item, Value):
        name = outline.module.syntax.scope_path(item) or item.name or "argument"
        return Label(shortened(name, 32), (), "boundary")
    return _op_label(item, outline)


def _op_label(op: Op, outline: Outline) -> Label:
    short_name = mnemonic(op.name) or op.name
    is_return = op.has_trait(Trait.RETURN_LIKE)
    is_boundary = is_return or op.has_trait(Trait.GRAPH_INPUT) or is_constant(op)
    title = op.name if is_return and op.dialect != _DEFAULT_DIALECT else short_name
    lines = (*_detail_lines(op, outline), *_inlined_operand_lines(op, outline), *_diagnostic_lines(op, outline))
    return Label(shortened(title, 36), lines, "boundary" if is_boundary else _family(short_name))


def _detail_lines(op: Op, outline: Outline) -> list[str]:
    """Returns what best tells an op from others of its name, such as its reducer, its callee or its value."""
    if body_op := single_body_op(op):
        return [mnemonic(body_op.name)]
    if op.has_trait(Trait.GRAPH_INPUT) and op.label:
        return [shortened(op.label, 28)]
    for name in _NOTABLE_ATTRIBUTES:
        if name in op.attributes and (text := op.attributes[name].summary(200).strip('"')):
            return [shortened(text.removesuffix(">").rpartition(" ")[2], 28)]
    if is_constant(op) and op.results:
        literal, type = small_literal(literal_of(op)), type_text(op.results[0].type)
        return [literal, type] if literal else [type]
    return [shortened(outline.scope_names[op], 30)] if op in outline.scope_names else []


def _inlined_operand_lines(op: Op, outline: Outline) -> list[str]:
    operands = outline.inlined_operands.get(op, [])
    if len(operands) <= _MAX_LINES:
        return [outline.inlined.text(value) for value in operands]
    lines = [outline.inlined.text(value) for value in operands[: _MAX_LINES - 1]]
    return [*lines, f"and {len(operands) - len(lines)} more"]


def _diagnostic_lines(op: Op, outline: Outline) -> list[str]:
    """Abridges a lit test's `expected-error` lines. The inspector has them whole, with the `CHECK` lines."""
    expected = [line for line in outline.directives.get(op, ()) if line.startswith("expected-")]
    return [
        shortened(re.sub(r"expected-(\w+).*?\{\{(.*)\}\}", r"⚠ \1: \2", line), 48) for line in expected[:_MAX_LINES]
    ]


def _group_label(group: Group) -> Label:
    counts = group.op_counts
    summary = counted(counts.total(), "op")
    for family in _NOTABLE_FAMILIES:
        if names := [name for name in counts if _family(mnemonic(name)) == family]:
            commonest = max(names, key=counts.__getitem__)
            summary += f" · {counts[commonest]} {mnemonic(commonest)}"
            break
    return Label(shortened(group.label, 44), (summary,), "group")
