"""Holds an op's operands to the shapes that `operands.shapes` gives for it, before its lowering sees them."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from kernels.definitions import aliases
from kernels.definitions.values import TracedValue
from kernels.primitives.dtypes import Shape, ShapeError
from kernels.primitives.tensor import Tensor

Bindings = dict[str, Shape]  # This maps each letter to the size or sizes that it stands for.


def check_operands(name: str, operands: Sequence[TracedValue]) -> None:
    """Raises `ShapeError` if the table has a row for the op, and the operands do not match it."""
    patterns = _patterns_of(name)
    if patterns is None:
        return
    shapes = tuple([operand.shape if isinstance(operand, Tensor) else None for operand in operands])
    if not _all_match(patterns, shapes):
        given = ", ".join(str(operand) for operand in operands if isinstance(operand, Tensor))
        raise ShapeError(f"its operands must have the shapes {' '.join(patterns)}, but are {given}")


@cache
def table() -> dict[str, tuple[str, ...]]:
    """Reads the shape patterns of each op's operands."""
    rows = {}
    for line in Path(__file__).with_name("operands.shapes").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            names, _, patterns = line.partition(":")
            rows.update(dict.fromkeys(names.split(), tuple(patterns.split())))
    return rows


@cache
def _patterns_of(name: str) -> tuple[str, ...] | None:
    name = aliases.table_name(name)
    return table().get(name) or table().get(name.partition(".")[0] + ".*")


@lru_cache(maxsize=4096)
def _all_match(patterns: tuple[str, ...], shapes: tuple[Shape | None, ...]) -> bool:
    if patterns[-1] == "...":
        patterns = patterns[:-1] + patterns[-2:-1] * len(shapes)
    pairs = [(pattern, shape) for pattern, shape in zip(patterns, shapes, strict=False) if shape is not None]
    bindings: Bindings = {"r": (len(shapes[0] or ()),)} if shapes else {}
    # A pattern with a choice in it waits until the plainer ones have bound its letters.
    for pattern, shape in sorted(pairs, key=lambda pair: len(re.findall(r"[A-Z*|]", pair[0]))):
        matches = (_match(choice, shape, bindings) for choice in pattern.split("|"))
        found = next((match for match in matches if match is not None), None)
        if found is None:
            return False
        bindings = found
    return True


def _match(pattern: str, shape: Shape, bindings: Bindings) -> Bindings | None:
    """Returns `bindings` with this pattern's new letters, or None if the shape does not match."""
    terms, bindings = re.findall(r"[\w?*]+", pattern), dict(bindings)
    lengths = [_axis_count(term, bindings) for term in terms]
    spare = len(shape) - sum(length or 0 for length in lengths)
    if spare < 0 or (spare and None not in lengths):
        return None
    for term, length in zip(terms, lengths, strict=True):
        count = spare if length is None else length
        sizes, shape = shape[:count], shape[count:]
        if term.isdigit() and sizes != (int(term),):
            return None
        if term.isalpha() and bindings.setdefault(term, sizes) != sizes:
            return None
    return bindings


def _axis_count(term: str, bindings: Bindings) -> int | None:
    """Returns how many axes a term of a pattern covers, or None if it takes as many as are left."""
    if term in bindings:
        return len(bindings[term])
    return None if term.isupper() or term == "*" else 1
