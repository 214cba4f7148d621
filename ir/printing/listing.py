"""Prints a module's present text: its source with a patch for each op that an edit added, erased or rewired."""

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from ir.core import Op, Value
from ir.module import Module

_HEADLINE = 120  # characters of a function or the like, where only its start is shown


class _Patch(NamedTuple):
    start: int
    end: int
    text: str
    op: Op


class Listing:
    """A Listing holds a module's present text, and knows where each op stands in it."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._original = module.source.text
        self._patches = self._find_patches()
        self._ends = [patch.end for patch in self._patches]
        self._shifts = list(accumulate((len(p.text) - (p.end - p.start) for p in self._patches), initial=0))
        self._spans: dict[Op, tuple[int, int]] = {}
        pieces, cursor = [], 0
        for (start, end, text, op), shift in zip(self._patches, self._shifts, strict=False):
            pieces += [self._original[cursor:start], text]
            cursor = end
            if start <= op.start and end >= op.end:
                span = (start + shift + len(text) - len(text.lstrip()), start + shift + len(text))
                self._spans.update(dict.fromkeys(op.walk(), span))
        self.text = "".join([*pieces, self._original[cursor:]])

    def span(self, op: Op) -> tuple[int, int]:
        """Returns where an op stands in `text`."""
        if op in self._spans:
            return self._spans[op]
        start = op.start + self._shifts[bisect_right(self._ends, op.start)]
        return start, max(start, op.end + self._shifts[bisect_right(self._ends, op.end - 1)])

    def _find_patches(self) -> list[_Patch]:
        module = self._module

        def is_in_the_source(op: Op) -> bool:
            """Says whether no op around it is new or erased."""
            return all(holder.is_linked and holder not in module.added for holder in op.ancestors())

        def is_kept(op: Op) -> bool:
            return op.is_linked and op not in module.added and is_in_the_source(op)

        added, erased = (set(filter(is_in_the_source, ops)) for ops in (module.added, module.erased))
        rewired = {op: was for op, was in module.written_operands.items() if op.operands != was and is_kept(op)}
        whole = {op for op, was in module.written_attributes.items() if op.attributes is not was and is_kept(op)}
        whole |= {holder for op in (*added, *erased, *rewired, *whole) if (holder := self._implying_holder(op))}
        patches = [self._reprinting(op) for op in whole]
        patches += [patch for op, was in rewired.items() if op not in whole for patch in self._rewiring(op, was)]
        patches += [self._erasure(op) for op in erased if op.is_written]
        starts = {op.end: op.start for op in (*erased, *(op.previous for op in added)) if op and op.is_written}
        # Added ops that share a place go in the order of their block.
        for op in added:
            if op.previous not in added:
                member: Op | None = op
                while member and member in added:
                    indent = _indent(self._original, starts.get(member.start, member.start - 1))
                    text = f"\n{indent}{module.syntax.print_op(member, indent)}"
                    patches.append(_Patch(member.start, member.start, text, member))
                    member = member.next
        patches.sort(key=lambda patch: (patch.start, patch.end > patch.start, -patch.end))
        # A patch that replaces an op's whole text covers the patches of the ops inside it.
        outermost: list[_Patch] = []
        for patch in patches:
            if not (outermost and patch.start < outermost[-1].end) and whole.isdisjoint(patch.op.ancestors()):
                outermost.append(patch)
        return outermost

    def _implying_holder(self, op: Op) -> Op | None:
        """Returns the op whose shorthand, such as `wraps`, implies the block of `op` and so cannot show an edit."""
        block = op.block
        if block is None or block.last is None or block.last.is_written or block.last in self._module.added:
            return None
        holder = block.region.parent
        has_braces = "{" in self._original[holder.start : min(child.start for child in (op, *block))]
        return None if has_braces and op is not block.last else holder

    def _rewiring(self, op: Op, before: list[Value]) -> list[_Patch]:
        renames = self._module.syntax.reprint_operands(op, before) if op.is_written else []
        return [self._reprinting(op)] if renames is None else [_Patch(*rename, op) for rename in renames]

    def _reprinting(self, op: Op) -> _Patch:
        return _Patch(op.start, op.end, self._module.syntax.print_op(op, _indent(self._original, op.start)), op)

    def _erasure(self, op: Op) -> _Patch:
        """Removes an op's text. One that has its lines to itself takes them with it."""
        text = self._original
        line_start = max(text.rfind("\n", 0, op.start), 0)
        is_alone = not text[line_start : op.start].strip() and text[op.end : op.end + 1] in ("\n", "")
        return _Patch(line_start if is_alone else op.start, op.end, "", op)


def text_of(module: Module, op: Op, is_whole: bool = True) -> str:
    """Returns one op's present text, indented as in the source. Edits inside its regions are not shown."""
    text = module.source.text
    indent = _indent(text, op.start if op.is_written else op.start - 1)
    before = module.written_operands.get(op, op.operands)
    is_rewired = op.is_written and before != op.operands
    renames = module.syntax.reprint_operands(op, before) if is_rewired else []
    has_new_attributes = op.attributes is not module.written_attributes.get(op, op.attributes)
    if not op.is_written or renames is None or has_new_attributes:
        printed = module.syntax.print_op(op, indent)
        return indent + (printed if is_whole else printed.partition("\n")[0])
    end = op.end if is_whole else min(op.end, op.start + _HEADLINE)
    pieces, cursor = [indent], op.start
    for start, stop, name in (rename for rename in renames if rename[1] <= end):
        pieces += [text[cursor:start], name]
        cursor = stop
    own = "".join([*pieces, text[cursor:end]])
    return own if is_whole else own.partition("\n")[0] + " …"


def _indent(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip())]
