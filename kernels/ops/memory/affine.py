"""Lowers the affine dialect's arithmetic on indices, and its loops and branches."""

from collections.abc import Sequence
from functools import partial, reduce

from kernels.algebra.affine import (
    Index,
    add,
    apply_map,
    as_tensor,
    evaluate,
    floor_divide,
    folded,
    mixed_indices,
    modulo,
    multiply,
)
from kernels.definitions.context import LoweringContext
from kernels.definitions.control_flow import branch, range_loop
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.ops import atomic_kinds
from kernels.ops.parallel_loops import parallel_nest
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import I64, Array, ShapeError
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import poison_where, trap_where


def _extreme(function: str, indices: Sequence[Index]) -> Tensor:
    """Returns the `minimum` or the `maximum` of a map's results."""
    if not indices:
        raise ShapeError("its map has no results")
    known = [index for index in indices if isinstance(index, int)]
    folded_part = [min(known) if function == "minimum" else max(known)] if known else []
    unknown = [index for index in indices if isinstance(index, Tensor)]
    return reduce(partial(apply, function), [*unknown, *map(as_tensor, folded_part)])


@lowers("affine.apply", reads="map")
def apply_op(*operands: Tensor, context: LoweringContext) -> list[Tensor]:
    return list(map(as_tensor, apply_map(context.affine_map("map"), operands)))


@lowers("affine.min affine.max", reads="map")
def extreme(*operands: Tensor, context: LoweringContext) -> Tensor:
    function = "minimum" if context.mnemonic == "min" else "maximum"
    return _extreme(function, apply_map(context.affine_map("map"), operands))


def _inner_basis(operands: Sequence[Tensor], static_basis: Sequence[int], count: int, name: str) -> list[Index]:
    """Returns the sizes of all but the outermost of `count` indices. The size of that one may be left out."""
    (basis,) = mixed_indices([static_basis], operands)
    if len(basis) not in (count - 1, count):
        raise ShapeError(f"a basis of {len(basis)} sizes does not suit {count} indices")
    inner = basis[len(basis) - count + 1 :]
    for size in inner:
        if isinstance(size, Tensor) or size <= 0:
            trap_where(partial(as_tensor(size).__le__, 0), f"{name} has a basis that is not positive")
    return inner


@lowers("affine.delinearize_index")
def delinearize_index(
    index: Tensor, *operands: Tensor, context: LoweringContext, static_basis: Sequence[int]
) -> list[Tensor]:
    rest, digits = folded(index), []
    for size in reversed(_inner_basis(operands, static_basis, len(context.op.results), context.op.name)):
        digits.append(modulo(rest, size))
        rest = floor_divide(rest, size)
    return [as_tensor(digit) for digit in reversed([*digits, rest])]


@lowers("affine.linearize_index")
def linearize_index(
    *operands: Tensor,
    context: LoweringContext,
    static_basis: Sequence[int],
    operandSegmentSizes: Sequence[int],
    disjoint: bool = False,
) -> Tensor:
    count = operandSegmentSizes[0]
    if not count:
        return constant(0, I64)
    total, *digits = map(folded, operands[:count])
    sizes = _inner_basis(operands[count:], static_basis, count, context.op.name)
    for digit, size in zip(digits, sizes, strict=True):
        total = add(multiply(total, size), digit)
    if not disjoint or not digits:
        return as_tensor(total)

    def overlaps() -> Tensor:
        pairs = zip(map(as_tensor, digits), sizes, strict=True)
        return reduce(Tensor.__or__, ((digit < 0) | (digit >= size) for digit, size in pairs))

    return poison_where(overlaps, as_tensor(total), "a disjoint affine.linearize_index has an index outside its basis")


def _step(step: int) -> Tensor:
    if step <= 0:
        raise ShapeError(f"its step must be positive, not {step}")
    return constant(step, I64)


@lowers("affine.for", reads="lowerBoundMap upperBoundMap")
def for_op(*operands: TracedValue, context: LoweringContext, step: int) -> list[TracedValue]:
    start, rest = _bound_operands(context, "lowerBoundMap", operands)
    stop, initial = _bound_operands(context, "upperBoundMap", rest)

    def body(induction: Tensor, carried: list[TracedValue]) -> list[TracedValue]:
        return context.region(0, [induction, *carried])

    return range_loop(context, _extreme("maximum", start), _extreme("minimum", stop), _step(step), initial, body)


def _bound_operands(
    context: LoweringContext, attribute: str, operands: Sequence[TracedValue]
) -> tuple[list[Index], Sequence[TracedValue]]:
    """Applies a map to the first operands. Returns its results, and the operands that are left."""
    map = context.affine_map(attribute)
    count = map.dim_count + map.symbol_count
    return apply_map(map, operands[:count]), operands[count:]


@lowers("affine.if", reads="condition")
def if_op(*operands: Tensor, context: LoweringContext) -> list[TracedValue]:
    condition = context.op.attributes["condition"].integer_set if "condition" in context.op.attributes else None
    if condition is None or len(operands) != condition.dim_count + condition.symbol_count:
        raise ShapeError(f"it needs an integer set that takes its {len(operands)} operands")
    known = list(map(folded, operands))
    holds = []
    for constraint in condition.constraints:
        value = as_tensor(evaluate(constraint.expression, known[: condition.dim_count], known[condition.dim_count :]))
        holds.append(value.equals(0) if constraint.is_equality else value >= 0)

    def arm(number: int) -> list[TracedValue]:
        return context.region(number) if context.op.regions[number].blocks else []

    return branch(context, reduce(Tensor.__and__, holds or [constant(True)]), [partial(arm, 1), partial(arm, 0)])


def _grouped(function: str, results: Sequence[Index], counts: Array) -> list[Tensor]:
    """Returns one bound for each group of a map's results."""
    if counts.sum() != len(results):
        raise ShapeError(f"groups of {counts.tolist()} do not divide {len(results)} bounds")
    pending = iter(results)
    return [_extreme(function, [next(pending) for _ in range(count)]) for count in counts.tolist()]


@lowers("affine.parallel", reads="lowerBoundsMap upperBoundsMap")
def parallel(
    *operands: Tensor,
    context: LoweringContext,
    lowerBoundsGroups: Array,
    upperBoundsGroups: Array,
    steps: Sequence[int],
    reductions: Sequence[int],
) -> list[TracedValue]:
    lower, rest = _bound_operands(context, "lowerBoundsMap", operands)
    upper, _ = _bound_operands(context, "upperBoundsMap", rest)
    if len(reductions) != len(context.op.results):
        raise ShapeError(f"it has {len(context.op.results)} results, but {len(reductions)} reductions")
    initial = [atomic_kinds.identity(kind, context.shape(k), context.dtype(k)) for k, kind in enumerate(reductions)]

    def body(point: Sequence[Tensor], totals: list[TracedValue]) -> list[TracedValue]:
        terms = context.region(0, point)
        return [atomic_kinds.combine(*each) for each in zip(reductions, totals, terms, strict=True)]

    starts, stops = _grouped("maximum", lower, lowerBoundsGroups), _grouped("minimum", upper, upperBoundsGroups)
    return parallel_nest(context, starts, stops, list(map(_step, steps)), initial, body)
