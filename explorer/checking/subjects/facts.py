"""Reads from a subject's ops the sizes and counts that they state, and the names of their variables."""

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import zip_longest

import numpy as np

from explorer.checking.tracing.inputs import SharedName
from explorer.checking.tracing.paths import Counts
from explorer.normalizing.constants import constant_integer
from ir.core import Op
from ir.dialects.meanings import MAX_DEPTH
from ir.dialects.traits import Trait

_LONGEST_AXIS = 1 << 16
_FIRST_ROUNDED = {"bf16": 257, "f16": 2049}  # Each is the least whole number that its type cannot hold.


def stated_shapes(ops: Sequence[Op]) -> list[tuple[int, ...]]:
    """Returns the static sizes of each type, those of the last ops first."""
    types = dict.fromkeys(value.type for op in reversed(ops) for value in (*op.results, *op.operands))
    return list(dict.fromkeys(tuple(filter(None, type.shape or ())) for type in types))


def counts(old: Sequence[Op], new: Sequence[Op]) -> Counts:
    """Collects the numbers that sizes and trip counts should be tried around, those that changed first."""
    old, new = _with_lowerings(old), _with_lowerings(new)
    in_old, in_new = _stated_counts(old), _stated_counts(new)
    olds, news = [*in_old, *_narrow_limits(old)], [*in_new, *_narrow_limits(new)]
    one_sided = set(olds) ^ set(news)
    changed = [n for n in (*news, *olds) if n in one_sided]
    # Small sizes are tried anyway, so the largest number that a size can reach goes second.
    largest = max((n for n in changed if n <= _LONGEST_AXIS), default=None)
    changed = list(dict.fromkeys([*changed[:1], largest, *changed])) if largest else changed
    stated = dict.fromkeys([*changed[:4], *in_old, *in_new, *changed])
    meanings = dict.fromkeys(op.definition.meaning for op in (*new, *old) if op.definition.meaning)
    functions = [meaning for meaning in meanings if not meaning.is_lowering]
    # They take turns, so that one with many numbers does not crowd out the others.
    turns = zip_longest(*(meaning.counts for meaning in functions))
    in_code = list(dict.fromkeys(count for turn in turns for count in turn if count))
    reads_sizes = bool(functions) or any(op.has_trait(Trait.READS_SIZES) for op in (*old, *new))
    return Counts(list(stated | dict.fromkeys(in_code)), changed, reads_sizes, in_code, bool(functions))


def _with_lowerings(ops: Sequence[Op]) -> list[Op]:
    """Adds the ops that users' patterns lower some of them to."""
    found, level = dict.fromkeys(ops), ops
    for _ in range(MAX_DEPTH):
        lowered = (new for op in level if (meaning := op.definition.meaning) for new in meaning.lowered_to(op))
        level = [op for op in dict.fromkeys(lowered) if op not in found]
        found |= dict.fromkeys(level)
    return list(found)


def _narrow_limits(ops: Sequence[Op]) -> list[int]:
    """Returns the numbers at which a size or a count would wrap or be rounded, if it were kept in a narrow type."""
    elements = {value.type.element for op in ops for value in op.results}
    widths = [width for width in (8, 16) if f"i{width}" in elements or f"ui{width}" in elements]
    counting = (op for op in ops if len(op.operands) == 1 and (op.operands[0].type.element or "").startswith("i"))
    floats = {value.type.element for op in counting for value in op.results}
    rounded = [first for element, first in _FIRST_ROUNDED.items() if element in floats]
    return [*(1 << bits for width in widths for bits in (width - 1, width)), *rounded]


def _stated_counts(ops: Sequence[Op]) -> list[int]:
    """Returns the magnitudes of the integers in short attributes, as a size or a trip count may hinge on one."""
    counts: dict[int, None] = {}
    short = {
        attribute.text: attribute
        for op in ops
        for attribute in op.attributes.values()
        if len(attribute.summary(121)) <= 120
    }
    for attribute in short.values():
        with suppress(ValueError, TypeError, OverflowError):  # Most attributes are no numbers.
            if attribute.text.startswith(("affine_map<", "affine_set<")):
                terms = map(int, re.findall(r"\b\d+\b", attribute.text))
                counts.update((term, None) for term in terms if term > 1)
            elif not isinstance(attribute.value, str) and (numbers := np.asarray(attribute.value)).dtype.kind in "iuf":
                magnitudes = [abs(number) for number in numbers.flat[:8].tolist()]
                counts.update((int(size), None) for size in magnitudes if size > 1 and size == int(size))
    shifts = (op for op in ops if op.has_trait(Trait.SHIFT) and op.operands and op.operands[0].type.text == "index")
    amounts = (constant_integer(op.operands[-1]) for op in shifts)
    return list(counts | {1 << amount: None for amount in amounts if amount and 0 < amount <= 16})


def shared_name(handle: Op) -> Hashable:
    """Returns the name that all handles of one variable share, or None if a handle makes a variable of its own."""
    name = handle.get("shared_name")
    is_anonymous = not name or name == "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's mark for one
    return None if is_anonymous else SharedName(handle.get("container", ""), name)
