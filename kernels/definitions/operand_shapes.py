"""Holds an op's operands to the shapes that `operands.shapes` gives for it, before its definition sees them."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from kernels.definitions.values import TracedValue
from kernels.primitives.tensor import Shape, ShapeError, Tensor

Bindings = dict[str, Shape]  # the size or the run of sizes that each letter stands for


def check_operands(name: str, operands: Sequence[TracedValue]) -> None:
    if (patterns := _patterns_of(name)) is None:
        return
    shapes = tuple([item.shape if isinstance(item, Tensor) else None for item in operands])
    if not _all_fit(patterns, shapes):
        given = ", ".join(str(item) for item in operands if isinstance(item, Tensor))
        raise ShapeError(f"its operands must have the shapes {' '.join(patterns)}, but are {given}")


@cache
def table() -> dict[str, tuple[str, ...]]:
    rows = {}
    for line in Path(__file__).with_name("operands.shapes").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            names, _, patterns = line.partition(":")
            rows.update(dict.fromkeys(names.split(), tuple(patterns.split())))
    return rows


@cache
def _patterns_of(name: str) -> tuple[str, ...] | None:
    name = re.sub(r"^(?:stable|m|v)hlo\.(\w+?)(?:_v\d+)?$", r"hlo.\1", name)
    return table().get(name) or table().get(name.partition(".")[0] + ".*")


@lru_cache(maxsize=4096)
def _all_fit(patterns: tuple[str, ...], shapes: tuple[Shape | None, ...]) -> bool:
    if patterns[-1] == "...":
        patterns = patterns[:-1] + patterns[-2:-1] * len(shapes)
    pairs = [(pattern, shape) for pattern, shape in zip(patterns, shapes, strict=False) if shape is not None]
    bindings: Bindings = {"r": (len(shapes[0] or ()),)} if shapes else {}
    # A pattern with a choice in it waits until the plainer ones have bound its letters.
    for pattern, shape in sorted(pairs, key=lambda pair: len(re.findall(r"[A-Z*|]", pair[0]))):
        matches = (_matched(choice, shape, bindings) for choice in pattern.split("|"))
        found = next((match for match in matches if match is not None), None)
        if found is None:
            return False
        bindings = found
    return True


def _matched(pattern: str, shape: Shape, bindings: Bindings) -> Bindings | None:
    """Gives `bindings` with this pattern's new letters, or None if the shape does not fit."""
    terms, bindings = re.findall(r"[\w?*]+", pattern), dict(bindings)
    lengths = [
        len(bindings[term]) if term in bindings else None if term.isupper() or term == "*" else 1 for term in terms
    ]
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
