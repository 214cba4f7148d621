"""Marks the loops whose iterations can run at once.

Such a loop carries only buffers. Each goes through the body as a chain of versions, of which only the newest is ever
read or updated, and no iteration touches an element that another writes.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kernels.primitives.nodes import Case, Graph, Loop, Put, Restride, Result, Take, regions_of
from kernels.reference.operations import overwrites
from kernels.transforms.collisions import Offsets, may_collide
from kernels.transforms.forms import NO_FACTS, Form, strided
from kernels.transforms.induction import always_goes_on
from kernels.transforms.ranges import Ranges
from kernels.transforms.rebuild import with_regions

_MOST_PAIRS = 4096  # A buffer with more pairs of accesses is not analysed.


class _Access(NamedTuple):
    offsets: Offsets
    put: Put | None = None  # This is None for a read.


class _NotABuffer(Exception):
    """A value is used in a way that updates in place would spoil."""


def with_parallel_loops(graph: Graph, ranges: Ranges) -> Graph:
    nodes = list(graph.nodes)
    for position, node in enumerate(graph.nodes):
        if regions := regions_of(node.primitive):
            inside = ranges.inside(position)
            primitive = with_regions(node.primitive, list(map(with_parallel_loops, regions, inside)))
            if isinstance(primitive, Loop) and isinstance(node.primitive, Loop):
                starts = ranges.form(node.operands[1]).value == 1
                primitive = replace(primitive, is_parallel=starts and _is_parallel(node.primitive, inside[0]))
            nodes[position] = node._replace(primitive=primitive)
    return replace(graph, nodes=nodes)


def _is_parallel(loop: Loop, ranges: Ranges) -> bool:
    body = loop.body
    if not always_goes_on(body):
        return False
    for number in range(1, 1 + loop.carried_count):
        accesses: list[_Access] = []
        try:
            if _follow(body, ranges, body.inputs[number], accesses) != number:
                return False
        except _NotABuffer:
            return False
        if not _are_independent(accesses, loop, ranges):
            return False
    return True


def _are_independent(accesses: list[_Access], loop: Loop, ranges: Ranges) -> bool:
    if all(access.put and access.put.is_unordered for access in accesses):
        return True
    writes = [access for access in accesses if access.put]
    # An atomic update may collide in a loop that is declared parallel, and a store to a fixed place is sure to.
    is_credible = loop.is_declared_parallel and all(
        put and overwrites(put.body) and offsets.moves_in(ranges.depth) for offsets, put in writes
    )
    ((counter, _),) = ranges.form(loop.body.inputs[0]).terms
    written, touched = ({access.offsets.key: access.offsets for access in each}.values() for each in (writes, accesses))
    if len(written) * len(touched) > _MOST_PAIRS:
        return is_credible
    if is_credible:
        # A pass that overlooks an alias declares it wrongly, so only reads of what is stored are taken on trust.
        stored = {offsets.form for offsets in written}
        return not any(
            may_collide(a, b, counter) for b in touched if b.form.terms and b.form not in stored for a in written
        )
    return not any(may_collide(a, b, counter) for a in written for b in touched)


def _follow(graph: Graph, ranges: Ranges, start: int, accesses: list[_Access]) -> int | None:
    """Lists the accesses to the buffer at an input, and returns the number of the output that is its last version.

    If no output is, it returns None, and the graph only reads the buffer.
    """
    size = math.prod(graph.nodes[start].shape)
    newest, old, awaited = {start}, set[int](), (-1, -1)
    for position, (primitive, operands, shape, _) in enumerate(graph.nodes):
        if isinstance(primitive, Result) and (operands[0], primitive.number) == awaited:
            newest.add(position)
        elif not old.isdisjoint(operands):
            if not primitive.is_alias:
                raise _NotABuffer
            old.add(position)
        elif newest.isdisjoint(operands):
            continue
        elif primitive.is_alias:
            newest.add(position)
        elif isinstance(primitive, (Loop, Case)):
            uses = [index for index, k in enumerate(operands) if k in newest]
            number = _follow_inside(primitive, ranges.inside(position), uses, accesses)
            if number is not None:
                old, newest, awaited = old | newest, set(), (position, number)
        elif not newest.isdisjoint(operands[1:]):
            raise _NotABuffer
        elif isinstance(primitive, Put):
            form, where = ranges.at_least(operands[1], 0)
            accesses.append(_Access(Offsets(form, where.facts), primitive))
            old, newest = old | newest, {position}
        elif isinstance(primitive, Take):
            accesses += [_Access(Offsets(form, ranges.facts)) for form in _clamped(ranges, operands[1], size)]
        elif isinstance(primitive, Restride):
            accesses.append(_Access(Offsets(strided(primitive.offset, shape, primitive.strides), NO_FACTS)))
        else:
            raise _NotABuffer
    numbers = [number for number, k in enumerate(graph.outputs) if k in newest]
    if len(numbers) > 1 or not old.isdisjoint(graph.outputs) or (old and not numbers):
        raise _NotABuffer
    return numbers[0] if numbers else None


def _follow_inside(
    primitive: Loop | Case, inside: list[Ranges], uses: list[int], accesses: list[_Access]
) -> int | None:
    """Follows a buffer that is each of the operands `uses`, and returns the number of the result that replaces it."""
    is_loop = isinstance(primitive, Loop)
    if uses[0] < 1 + is_loop:
        raise _NotABuffer
    ends = {
        _follow(region, ranges, region.inputs[index - 1], accesses)
        for region, ranges in zip(regions_of(primitive), inside, strict=True)
        for index in uses
    }
    end = ends.pop()
    if ends or (end is not None and len(uses) > 1):
        raise _NotABuffer
    if not isinstance(primitive, Loop):
        return end
    is_carried = uses[0] < 2 + primitive.carried_count
    if end != (uses[0] - 1 if is_carried else None):
        raise _NotABuffer
    return uses[0] - 2 if is_carried else None


def _clamped(ranges: Ranges, offsets: int, size: int) -> Iterator[Form]:
    """Yields the places that a Take may read, which include an end of the buffer if the offsets may pass it."""
    form = ranges.form(offsets)
    low, high = ranges.bounds(form)
    yield form
    if low < 0:
        yield Form(0)
    if high >= size:
        yield Form(size - 1)
