"""Attaches each `RUN`, `CHECK` and `expected-error` comment of a lit test to the op that it is about."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from ir.core import Op
from ir.dialects.traits import Trait
from ir.text.source import Source

_DIRECTIVE = r"(?:RUN|[A-Z][A-Z0-9_-]*(?:\{LITERAL\})?):|expected-(?:error|warning|remark|note)"
_NOT_DIRECTIVES = ("TODO", "NOTE", "FIXME", "COM:", "XXX")
_TARGET = re.compile(r"expected-[\w-]+\s*@([-+]\d{1,6}|above|below)")


def directives(source: Source, ops: Sequence[Op], comment_mark: str) -> dict[Op, list[str]]:
    """Returns each op's comments. `ops` starts with the module, which gets the `RUN` lines."""
    comments = list(re.finditer(rf"{comment_mark}\s*((?:{_DIRECTIVE})[^\n]*)", source.abridged.text))
    if not comments:
        return defaultdict(list)
    written = sorted((op for op in ops[1:] if op.is_written), key=lambda op: op.start)
    starts = [op.start for op in written]
    found: dict[Op, list[str]] = defaultdict(list)
    for comment in comments:
        text = comment[1].rstrip()
        if text.startswith("RUN:") or not written:
            found[ops[0]].append(text)
        elif not text.startswith(_NOT_DIRECTIVES):
            found[_subject(source, source.full_offset(comment.start()), text, written, starts)].append(text)
    return found


def _subject(source: Source, offset: int, text: str, ops: list[Op], starts: list[int]) -> Op:
    line, after = source.line_of(offset), bisect_left(starts, offset)
    before = ops[max(after - 1, 0)]
    if (target := _TARGET.match(text)) and target[1] != "below":
        if target[1] == "above":
            return before
        at = bisect_left(ops, line + int(target[1]), key=lambda op: source.line_of(op.start))
        is_there = at < len(ops) and source.line_of(ops[at].start) == line + int(target[1])
        return ops[at if is_there else max(at - 1, 0)]
    if after and source.line_of(before.start) == line:
        return before
    # It speaks of the next op, unless it comes after all the ops of a function, or after the function itself.
    around = [op for op in (before, *before.ancestors()) if op.is_written and not op.has_trait(Trait.MODULE)]
    holder = next((op for op in around if op.start < offset < op.end), None)
    following = ops[after] if after < len(ops) else None
    if holder and (following is None or following.start >= holder.end):
        return holder
    if following:
        return following
    return around[-1] if around else before
