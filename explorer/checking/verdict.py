"""The verdict on one change: a step, or a pass."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from explorer.checking.comparison import Difference, compare
from explorer.checking.shrinking import simplify
from explorer.checking.sides import InvalidReplacement, Setting, Sides, Subject, pins, trace_sides
from explorer.checking.trials import Trial, trials
from explorer.formatting import array_text, element_text
from ir.core import Value
from kernels.tensor import Array, Unsupported, describe
from kernels.tracer import LoweringError

MAX_ELEMENTS = 1 << 28  # over all the values of one side
_QUICK = 1 << 21
_SHORT = (11, 13, 17, 19, 23, 29)
_FAILURES = (InvalidReplacement, LoweringError, Unsupported, MemoryError)
_EDGE = "differs only on NaN, infinity, signed zero, overflow or outside an op's domain"

Finding = tuple[Trial, Difference]


@dataclass(frozen=True)
class Example:
    """An input on which the two sides part, and what each gives for the value named `output`."""

    inputs: dict[str, Array]
    output: str
    element: tuple[int, ...]
    before: Array
    after: Array
    values: dict[Value, Array] = field(repr=False)  # `inputs`, by value

    def rows(self) -> list[tuple[str, str]]:
        results = {f"{self.output} before": self.before, f"{self.output} after": self.after}
        return [(name, array_text(array)) for name, array in (*self.inputs.items(), *results.items())]


@dataclass(frozen=True)
class Check:
    verdict: str  # "same", "edge", "differs" or "unchecked"
    reason: str
    example: Example | None = None


NOT_ASKED = Check("unchecked", "checking is off")


def check(subject: Subject) -> Check:
    """Open sizes and ranks are tried until the ops run and give the types that the IR states."""
    sizes = dict.fromkeys([3, 2, 1, *(size for shape in subject.shapes for size in shape)][:9])
    failures: list[Exception] = []
    misfits: list[tuple[Setting, Sides]] = []
    tried: set[object] = set()
    for rank, size in ((rank, size) for rank in (1, 2, 3, 4, 0) for size in sizes):
        fitting: list[tuple[Setting, Sides]] = []
        for pin in pins(subject.shapes):
            setting = Setting(size, rank, pin)
            try:
                sides = trace_sides(subject, setting)
            except _FAILURES as error:
                failures.append(error)
            else:
                if (values := _outline(sides)) not in tried:
                    tried.add(values)
                    (misfits if sides.old_misfit else fitting).append((setting, sides))
            if not pin.is_used:
                break
        if fitting:
            return _worst(subject, fitting)
    if misfits:  # a rule that trusted a wrong type is not to blame
        found = _worst(subject, misfits[:1])
        return Check("unchecked", misfits[0][1].old_misfit) if found.verdict == "differs" else found
    if invalid := next((error for error in failures if isinstance(error, InvalidReplacement)), None):
        return Check("differs", f"the replacement is not valid: {invalid}")
    return Check("unchecked", str(failures[0]) or "there is not enough memory")


def _outline(sides: Sides) -> object:
    shapes = tuple(sides.before.nodes[k].shape for k in sides.before.inputs)
    return shapes, tuple((array.shape, array.tobytes()) for array in sides.pinned.values())


def _worst(subject: Subject, cases: list[tuple[Setting, Sides]]) -> Check:
    count, edge = 0, None
    for setting, sides in cases:
        if mismatch := _type_mismatch(sides) or (
            sides.new_misfit and f"the replacement is not valid: {sides.new_misfit}"
        ):
            return Check("differs", mismatch)
        if _cost(sides) > _QUICK and (passed := _in_small(subject, setting, sides)):
            return passed
        if _cost(sides) > MAX_ELEMENTS:
            return Check("unchecked", f"its values have more than {MAX_ELEMENTS:,} elements, which is the limit")
        try:
            tried, finding = _search(sides)
        except MemoryError:
            return Check("unchecked", "there is not enough memory")
        count += tried
        if finding and finding[1].is_fault:
            sides, finding = _on_smaller_shapes(subject, setting, sides, finding)
            finding = simplify(sides, *finding)
            return Check("differs", _headline(sides, *finding), _example(sides, *finding))
        edge = edge or (finding and Check("edge", f"{_EDGE}: {_headline(sides, *finding)}", _example(sides, *finding)))
    return edge or Check(
        "same", f"equal on {count} generated inputs" if cases[0][1].inputs or count > 1 else "equal on its constants"
    )


def _cost(sides: Sides) -> int:
    return max(sum(math.prod(node.shape) for node in graph.nodes) for graph in (sides.before, sides.after))


def _in_small(subject: Subject, setting: Setting, sides: Sides) -> Check | None:
    """The same ops, on long axes cut short. A fault there may be of the cutting, so only a pass counts."""
    long = sorted({size for k in sides.before.inputs for size in sides.before.nodes[k].shape if size > _SHORT[-1]})
    small = sides
    for old, new in zip(long[::-1], _SHORT, strict=False):  # a size that a constant or an attribute repeats must stay
        attempt = setting._replace(resized={**setting.resized, old: new})
        with suppress(*_FAILURES):
            if not _type_mismatch(smaller := trace_sides(subject, attempt)):
                setting, small = attempt, smaller
    if sides.pinned or _cost(small) * 4 > _cost(sides):
        return None
    count, finding = _search(small)
    if finding is None:
        return Check("same", f"equal on {count} generated inputs, with long axes cut short")
    return (
        None
        if finding[1].is_fault
        else Check("edge", f"{_EDGE}: {_headline(small, *finding)}", _example(small, *finding))
    )


def _search(sides: Sides) -> tuple[int, Finding | None]:
    """How many inputs were tried, and the first fault or else the first edge."""
    count, edge = 0, None
    for count, trial in enumerate(trials(sides) if sides.inputs else [Trial([])], 1):
        if difference := compare(sides, trial):
            if difference.is_fault:
                return count, (trial, difference)
            edge = edge or (trial, difference)
    return count, edge


def _on_smaller_shapes(subject: Subject, setting: Setting, sides: Sides, finding: Finding) -> tuple[Sides, Finding]:
    """Only if the rule fits any shape, or else a smaller input would not be one that it fires on."""
    sizes = {n for k in sides.before.inputs for n in sides.before.nodes[k].shape} if subject.fits_any_shape else set()
    for old in sorted(sizes, reverse=True):
        for new in range(1, min(old, 5)):
            attempt = setting._replace(resized={**setting.resized, old: new})
            try:
                smaller = trace_sides(subject, attempt)
            except _FAILURES:
                continue
            if not _type_mismatch(smaller) and (found := _search(smaller)[1]) and found[1].is_fault:
                setting, sides, finding = attempt, smaller, found
                break
    return sides, finding


def _type_mismatch(sides: Sides) -> str:
    for value, old, new in zip(sides.outputs, sides.before.outputs, sides.after.outputs, strict=True):
        before, after = (describe(node.dtype, node.shape) for node in (sides.before.nodes[old], sides.after.nodes[new]))
        if before != after:
            return f"{value.name} was {before} and is now {after}"
    return ""


def _example(sides: Sides, trial: Trial, difference: Difference) -> Example:
    values = dict(zip(sides.inputs, trial.inputs, strict=True)) | sides.pinned
    inputs = {value.name: array for value, array in values.items()}
    return Example(inputs, sides.outputs[difference.output].name, *difference[2:], values)


def _headline(sides: Sides, trial: Trial, difference: Difference) -> str:
    _, output, element, before, after = difference
    place = f"{sides.outputs[output].name}{list(element) if element else ''}"
    headline = f"{place} was {element_text(before[element])} and is now {element_text(after[element])}"
    for value, array, domain in zip(sides.inputs, trial.inputs, sides.domains, strict=True):
        if domain.bounds is not None and array.size and difference.is_fault:
            vectors = array.reshape(-1, domain.bounds.size)
            if len(np.unique(vectors, axis=0)) < len(vectors):
                return f"{headline}, with a repeated index in {value.name}"
    return headline
