"""Decides whether the new side of a subject refines the old: searches at several sizes, then accounts for the rest."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from explorer.checking.searching import shapes
from explorer.checking.searching.coverage import Coverage
from explorer.checking.searching.search import Search, Witness
from explorer.checking.searching.shrinking import on_smaller_shapes, simplified
from explorer.checking.tracing.paths import Subject, TooSlow, TracedPath
from explorer.checking.verdict import EDGE, Check, Example, worst
from explorer.formatting import counted
from ir.core import Value
from kernels.primitives.dtypes import Array, describe
from kernels.primitives.nodes import Put

_MOST_FORCED = 48  # So many branches that no input took are forced.
_LARGE_INPUT = 1 << 20  # Open sizes are not raised past so many elements.


class Budget(NamedTuple):
    """A Budget bounds the first trial at each size, for a caller that has another way to check the subject."""

    seconds: float = math.inf
    unrolled: float = math.inf  # Unrolling may add so many ops to a side.


_UNBOUNDED = Budget()


def check(subject: Subject, budget: Budget = _UNBOUNDED) -> Check:
    """Raises `TooSlow` if there is no proof, and a search would go past the budget."""
    try:
        return _checked(subject, budget)
    except MemoryError:
        return Check("unchecked", "there is not enough memory")


def _checked(subject: Subject, budget: Budget) -> Check:
    coverage = Coverage()
    first, path = _first_valid(subject, coverage, budget)
    if path.invalid:
        return Check("unchecked", path.invalid, is_crash=path.is_crash)
    if not (path.is_identical or path.mismatch) and first.judge_of(path).change.seconds > budget.seconds:
        raise TooSlow((first.paths, path))
    first.run(subject.effort)
    first.run_long_loops()
    if path.type_error and first.has_fault:  # A rule that trusted a wrong type is not to blame.
        return Check("unchecked", path.type_error)
    searches = [first]
    if not (first.has_fault or path.type_error):
        searches += _at_other_sizes(first, coverage, budget)
    witnesses = [search.worst for search in searches if search.worst]
    if fault := next((witness for witness in witnesses if witness.finding.verdict == "differs"), None):
        return _verdict_of(simplified(on_smaller_shapes(fault)))
    return worst([*islice(_misses(searches, coverage), 1), *map(_verdict_of, witnesses), _same(searches)])


def _first_valid(subject: Subject, coverage: Coverage, budget: Budget) -> tuple[Search, TracedPath]:
    """Tries open sizes and ranks until the original runs, and gives the types that the IR states."""
    probe = Search(subject, shapes.FIRST, coverage)
    attempts = [(probe, probe.start(budget.unrolled))]
    tried = {shapes.shapes_at(shapes.FIRST, probe.paths.inputs)}
    for sizes in shapes.starting_sizes(subject, probe.paths.inputs):
        search, path = attempts[-1]
        if not (path.invalid or path.type_error) or sum(search.spent for search, _ in attempts) > 20 * subject.effort:
            break
        outline = shapes.shapes_at(sizes, search.paths.inputs)
        if outline not in tried and search.paths.inputs.is_open:
            tried.add(outline)
            search = Search(subject, sizes, coverage)
            attempts.append((search, search.start(budget.unrolled)))
    return min(
        attempts, key=lambda attempt: (bool(attempt[1].invalid), bool(attempt[1].type_error), attempt[1].is_crash)
    )


def _at_other_sizes(first: Search, coverage: Coverage, budget: Budget) -> Iterator[Search]:
    subject, inputs = first.paths.subject, first.paths.inputs
    if not inputs.is_open:
        return
    outline = shapes.shapes_at(inputs.sizes, inputs)
    tried = {outline}
    largest = max(_LARGE_INPUT, 4 * sum(map(math.prod, outline)))
    spent = 0.0
    for sizes in shapes.variations(subject, inputs):
        outline = shapes.shapes_at(sizes, inputs)
        if outline in tried or sum(map(math.prod, outline)) > largest:
            continue
        if spent > 4 * subject.effort and len(tried) > 2:
            return
        tried.add(outline)
        search = Search(subject, sizes, coverage)
        path = search.start(budget.unrolled)
        if not (path.invalid or path.type_error):
            search.run(subject.effort / 50, fewest=5)
            yield search
        spent += search.spent
        if search.has_fault:
            return


def _misses(searches: list[Search], coverage: Coverage) -> Iterator[Check]:
    """Yields the reasons why finding no difference is not enough."""
    for path in (path for search in searches for path in search.misses):
        yield Check("unchecked", path.unchecked_reason, is_crash=path.is_crash)
    if not any(search.count or search.is_proved for search in searches):
        yield Check("unchecked", "the original fails, or is undefined, on every input that was tried")
    for name in dict.fromkeys(name for search in searches for name in search.compared):
        if not any(search.compared.get(name) for search in searches):
            yield Check("unchecked", f"on every input that was tried, {name} is undefined or lost in rounding")
    if reason := coverage.lone_assertion():
        yield Check("unchecked", reason)
    search_of = {search.paths: search for search in searches}
    for number, gap in enumerate(coverage.gaps()):
        if number >= _MOST_FORCED:
            yield Check("unchecked", str(gap))
            continue
        # Both sides are forced that way. If they then agree, it does not matter whether any input leads there.
        forced = {**gap.forced, gap.paths.key_of(gap.decision): gap.way}
        search = search_of[gap.paths]
        for trial in [gap.trial, *map(search.sampler.trial, (0, 1, 2, 4, 6))]:
            path, finding = search.attempt(trial, forced)
            if (
                path.unchecked_reason
                or (finding and finding.verdict != "edge")
                or (path.invalid and trial is gap.trial)
            ):
                reason = path.unchecked_reason or path.invalid or "the two sides diverge there"
                yield Check("unchecked", f"{gap}, and {reason}", is_crash=path.is_crash)
            if path.is_identical and trial is gap.trial:
                break


def _same(searches: list[Search]) -> Check:
    inputs, where = searches[0].paths.inputs, ""
    if inputs.is_open:
        sizes = [size for search in searches for size in search.paths.inputs.open_sizes]
        where = f" at {counted(len(searches), 'choice')} of its open sizes, up to {max(sizes, default=1):,}"
    is_proved = all(search.is_proved for search in searches)
    if is_proved and inputs.is_open and searches[0].paths.subject.counts.has_code:
        return Check("same", f"equal{where}; a Python meaning may do otherwise at a size that was not tried")
    if is_proved:
        return Check("same", f"proved{where}: both sides lower to the same primitives")
    if not inputs.by_role:
        return Check("same", "equal on its constants")
    if searches[0].paths.has_cut_loop:
        where += f", with loops of at most {searches[0].paths.max_iterations:,} iterations"
    return Check("same", f"equal on {counted(sum(search.count for search in searches), 'generated input')}{where}")


def _verdict_of(witness: Witness) -> Check:
    finding, search, trial = witness
    if finding.verdict == "unchecked":  # Its numbers may rest on values that we made up.
        return Check("unchecked", finding.headline)
    paths, values, headline = search.paths, dict[Value, Array](), finding.headline
    for value, tensor, is_token, _ in paths.inputs.by_role.values():
        number = paths.numbering.number(tensor, {})
        if not is_token:  # An input that played no part is still needed to run the example.
            values[value] = trial.inputs.get(number, np.zeros(tensor.shape, tensor.dtype))
            wants_cause = finding.verdict == "differs" and headline == finding.headline
            if wants_cause and _repeats(search, number, values[value]):
                headline += f", with a repeated index in {value.name}"
    if paths.inputs.is_open and not finding.values:
        shown = (f"{value.name} is {describe(x.dtype, x.shape)}" for value, x in islice(values.items(), 4))
        headline += f", where {' and '.join(shown)}"
    example = None
    if values or finding.values:
        inputs = {value.name: x for value, x in values.items()}
        before, after = finding.values or (None, None)
        example = Example(inputs, finding.output, finding.element, before, after, values)
    return Check(finding.verdict, f"{EDGE}: {headline}" if finding.verdict == "edge" else headline, example)


def _repeats(search: Search, number: int, indices: Array) -> bool:
    """Says whether the input holds the same index twice, and something is scattered by it."""
    bounds, numbering = search.sampler.domain(number).bounds, search.paths.numbering
    if bounds is None or not indices.size:
        return False
    vectors = indices.reshape(-1, bounds.size)
    offsets = [node.operands[1] for node in numbering.nodes if isinstance(node.primitive, Put)]
    return len(np.unique(vectors, axis=0)) < len(vectors) and number in numbering.backward_slice(offsets)
