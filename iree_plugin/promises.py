"""Refuses a pass that makes a new promise about a binding, which only the dispatch's callers can keep."""

import math
from collections.abc import Iterator, Sequence

from explorer.normalizing import Op, Unsupported, Value
from iree_plugin.bindings import Span
from iree_plugin.shapes import access_of

_READ_ONLY = 1  # This is a bit of a subspan's flags.


def refuse_new_promises(functions: Sequence[Op], spans: Sequence[Sequence[Span]]) -> None:
    for span in spans[-1]:
        earlier = [old for old in spans[0] if (old.binding, old.offset) == (span.binding, span.offset)]
        if earlier and (added := _limits(span).difference(*map(_limits, earlier))):
            raise Unsupported(f"binding {span.binding} is now {min(added)}, which only its callers can make right")
        stated = [_base_alignment(old) for old in spans[0] if old.binding == span.binding]
        if any(stated) and _base_alignment(span) > max(stated):
            raise Unsupported(f"binding {span.binding} is now more aligned, which only its callers can make true")
    old = list(_unproved_alignments(functions[0], spans[0]))
    for place, alignment, value in _unproved_alignments(functions[-1], spans[-1]):
        if not any(place == other and alignment <= assumed for other, assumed, _ in old):
            raise Unsupported(
                f"it now assumes that {value.name} is aligned to {alignment} bytes, which no binding says"
            )


def _limits(span: Span) -> set[str]:
    """Returns which of "readonly" and "writeonly" a span's type or its flags state."""
    limits: set[str] = {limit for limit in ("readonly", "writeonly") if limit == access_of(span.value.type)}
    op = span.value.producer
    if op and op.get("descriptor_flags", 0) & _READ_ONLY:
        limits.add("readonly")
    return limits


def _base_alignment(span: Span) -> int:
    """Returns the alignment that a subspan states of its binding, or 0."""
    return span.value.producer.get("alignment", 0) if span.value.producer else 0


def _unproved_alignments(function: Op, spans: Sequence[Span]) -> Iterator[tuple[tuple[int, int] | None, int, Value]]:
    """Yields each assumed alignment that no subspan implies, after the binding and the offset if those are known."""
    for op in function.walk():
        if op.name != "memref.assume_alignment":
            continue
        value, alignment = op.operands[0], op.get("alignment")
        span = next((span for span in spans if span.value is value), None)
        if span is None:
            yield None, alignment, value
            continue
        size = span.type.item_size or 1
        if math.gcd(_base_alignment(span) or size, span.offset * size) % alignment:
            yield (span.binding, span.offset * size), alignment, value
