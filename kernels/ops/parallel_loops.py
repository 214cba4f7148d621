"""Lowers the parallel loops of scf to nests of loops whose iterations may run in any order."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

from ir.analysis.ordering import topological_sort
from ir.analysis.reachability import reached
from ir.analysis.subgraph import uses
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.algebra.affine import as_tensor, mixed_indices
from kernels.algebra.arrays import full
from kernels.definitions.context import LoweringContext
from kernels.definitions.control_flow import range_loop
from kernels.definitions.memory import MemRef
from kernels.definitions.races import AccessLog, is_order_reversed, synchronized
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.ops.tensor import slice_of, write_slice
from kernels.primitives.builders import reshape
from kernels.primitives.dtypes import BOOL, ShapeError, Unsupported
from kernels.primitives.regions import is_rolling
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import is_run_listening, trap_where, undefined_where
from kernels.reference.concretize import concretize

# This lowers one iteration, given its induction variables and the totals of its reductions, and returns the next ones.
NestBody = Callable[[Sequence[Tensor], list[TracedValue]], list[TracedValue]]


class _SharedOutput(NamedTuple):
    """A _SharedOutput is what the iterations of a `scf.forall` insert into."""

    contents: MemRef
    is_inserted: MemRef | None  # This marks the elements inserted so far, to find races.


# This has the shared outputs of the innermost `scf.forall`, by their block arguments.
_shared_outputs: ContextVar[dict[Value, _SharedOutput]] = ContextVar("shared_outputs")


def parallel_nest(
    context: LoweringContext,
    starts: Sequence[Tensor],
    stops: Sequence[Tensor],
    steps: Sequence[Tensor],
    initial: Sequence[TracedValue],
    body: NestBody,
) -> list[TracedValue]:
    """Runs `body` at each point. Iterations that reduce or hold an atomic touch the same data, and run in order."""
    if not len(starts) == len(stops) == len(steps):
        raise ShapeError("it needs as many lower bounds, upper bounds and steps")
    for step in steps:
        trap_where(partial(step.__le__, 0), f"the step of {context.op.name} is not positive")
    members = reached([context.op], context.tracer.functions)
    is_parallel = not initial and not any(op.has_trait(Trait.ATOMIC) for op, _ in members)
    log = None if is_rolling() or is_run_listening() else AccessLog()

    def nest(point: Sequence[Tensor], totals: list[TracedValue]) -> list[TracedValue]:
        axis = len(point)
        if axis == len(starts):
            with log.next_iteration() if log else nullcontext():
                return body(point, totals)

        def inner(induction: Tensor, carried: list[TracedValue]) -> list[TracedValue]:
            if is_parallel and is_order_reversed():
                start, stop, step = starts[axis], stops[axis], steps[axis]
                induction = start + (stop - start - 1) / step * step - (induction - start)
            return nest([*point, induction], carried)

        return range_loop(context, starts[axis], stops[axis], steps[axis], totals, inner, is_parallel)

    results = nest([], list(initial))
    if log:
        log.trap_races(context.op.name)
    return results


@lowers("scf.parallel")
def parallel(*operands: Tensor, context: LoweringContext, operandSegmentSizes: Sequence[int]) -> list[TracedValue]:
    rank = operandSegmentSizes[0]
    starts, stops, steps = (operands[k * rank : (k + 1) * rank] for k in range(3))
    initial = operands[3 * rank :]
    terminator = context.op.body.last
    reductions = [region.blocks[0] for region in terminator.regions if region.blocks] if terminator else []

    def body(point: Sequence[Tensor], totals: list[TracedValue]) -> list[TracedValue]:
        terms = context.region(0, point)
        if not len(terms) == len(totals) == len(reductions):
            raise ShapeError(
                f"it has {len(totals)} initial values, but reduces {len(terms)} by {len(reductions)} regions"
            )
        pairs = zip(totals, terms, strict=True)
        return [context.tracer.run_region(block, pair)[0] for block, pair in zip(reductions, pairs, strict=True)]

    return parallel_nest(context, starts, stops, steps, initial, body)


@lowers("scf.forall", on_bits=True, reads="mapping")
def forall(
    *operands: Tensor,
    context: LoweringContext,
    staticLowerBound: Sequence[int],
    staticUpperBound: Sequence[int],
    staticStep: Sequence[int],
) -> list[Tensor]:
    """Has every iteration see the shared outputs as they were before the loop, and insert into copies of them."""
    bound_count = len(operands) - len(context.op.results)
    bounds = mixed_indices([staticLowerBound, staticUpperBound, staticStep], operands[:bound_count])
    starts, stops, steps = (list(map(as_tensor, numbers)) for numbers in bounds)
    outputs = operands[bound_count:]
    finds_races = not is_rolling() or _may_race(context.op, len(starts))  # The marks keep a rolled loop sequential.
    copies = [
        _SharedOutput(MemRef.of(output), MemRef.of(full(output.shape, False, BOOL)) if finds_races else None)
        for output in outputs
    ]

    def body(point: Sequence[Tensor], _: list[TracedValue]) -> list[TracedValue]:
        context.region(0, [*point, *outputs])
        return []

    token = _shared_outputs.set(dict(zip(context.op.body.arguments[len(starts) :], copies, strict=False)))
    try:
        parallel_nest(context, starts, stops, steps, [], body)
    finally:
        _shared_outputs.reset(token)
    return [copy.contents.read("scf.forall") for copy in copies]


def _may_race(loop: Op, rank: int) -> bool:
    """Says whether the place of some insertion ignores an induction variable, as it does if a reduction was tiled."""
    inductions, terminator = loop.body.arguments[:rank], loop.body.last
    for insertion in terminator.children() if terminator else ():
        placing = topological_sort(insertion.operands[2:], lambda value: uses(value.producer) if value.producer else ())
        if not set(placing).issuperset(inductions):
            return True
    return False


@lowers("scf.forall.in_parallel")
def in_parallel(*, context: LoweringContext) -> None:
    if context.op.regions and context.op.regions[0].blocks:
        context.region(0)


@lowers("tensor.parallel_insert_slice", on_bits=True, reads="static_offsets static_sizes static_strides")
def parallel_insert_slice(part: Tensor, _destination: Tensor, *numbers: Tensor, context: LoweringContext) -> None:
    output = _shared_outputs.get({}).get(context.op.operands[1])
    if output is None:
        raise Unsupported("it runs only as a part of the scf.forall whose shared output it inserts into")
    with synchronized():
        if output.is_inserted:
            marks = slice_of(output.is_inserted, numbers, context)
            part = _racing(part, slice_of(output.contents, numbers, context), marks, context.op.name)
        write_slice(part, output.contents, numbers, context)


def _racing(part: Tensor, view: MemRef, marks: MemRef, name: str) -> Tensor:
    """Marks a slice as inserted. Returns `part`, which is poison where another insertion gave another value."""
    overlaps = marks.read(name)
    marks.write(full(marks.shape, True, BOOL), name)
    if overlaps.size != part.size or (overlaps.is_fixed and not concretize(overlaps).any()):
        return part
    other = reshape(view.read(name), part.shape)
    are_both_nan = ~part.equals(part) & ~other.equals(other)
    races = reshape(overlaps, part.shape) & ~part.equals(other) & ~are_both_nan
    return undefined_where(lambda: races, part, "two iterations of scf.forall insert different values")
