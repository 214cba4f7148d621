"""Recognizes the accumulations that may go in any order, and lowers them to reductions and matmuls."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ir.core import Op
from kernels.algebra import arrays
from kernels.algebra.arrays import identity_of, reduce_with
from kernels.algebra.contraction import contract
from kernels.definitions.context import LoweringContext
from kernels.definitions.precision import are_partial_sums_rounded
from kernels.definitions.registry import built_in_lowering
from kernels.ops.linalg.spaces import IterationSpace
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import DType, is_float, is_signed
from kernels.primitives.nodes import Constant, Map
from kernels.primitives.tensor import Tensor

_ASSOCIATIVE = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")
# These lower to several primitives. Each has its identity.
_ON_FLOATS = {"arith.maxnumf": math.nan, "arith.minnumf": math.nan}
_ON_INTEGERS = {"arith.maxui": 0, "arith.minui": -1}


class Monoid(NamedTuple):
    """A Monoid is associative and commutative, but for rounding. If it is one scalar function, it has that `name`."""

    combine: Callable[[Tensor, Tensor], Tensor]
    identity: Tensor
    name: str = ""


class Accumulation(NamedTuple):
    """An Accumulation combines the accumulator with a `term`, which depends on no accumulator."""

    monoid: Monoid
    term: Tensor


def match_accumulation(
    result: Tensor, accumulator: Tensor, is_term: Callable[[Tensor], bool], context: LoweringContext
) -> Accumulation | None:
    """Finds out whether a scalar that a body yields is an accumulation."""
    function = _function_of(result)
    function = "add" if function == "subtract" else function
    is_narrow = is_float(result.dtype) and result.dtype.itemsize < 4
    if function in ("add", "multiply") and is_narrow and are_partial_sums_rounded():
        return None
    if function in _ASSOCIATIVE and (term := _total_term(function, result, accumulator, is_term)):
        return Accumulation(Monoid(partial(apply, function), _identity(function, result.dtype), function), term)
    for monoid in _compound_monoids(result.dtype, context):
        a, b = (constant(0, result.dtype) for _ in range(2))
        bound: dict[Tensor, Tensor | None] = {a: None, b: None}
        if _unify(monoid.combine(a, b), result, bound):
            for own, other in ((bound[a], bound[b]), (bound[b], bound[a])):
                if own is accumulator and other and is_term(other):
                    return Accumulation(monoid, other)
    return None


def _function_of(x: Tensor) -> str:
    return x.primitive.function if isinstance(x.primitive, Map) else ""


def _total_term(function: str, x: Tensor, accumulator: Tensor, is_term: Callable[[Tensor], bool]) -> Tensor | None:
    """Returns `a + b` for `(accumulator + a) + b`, and likewise for any chain of one function."""
    total = None
    while x is not accumulator:
        if function == "add" and _function_of(x) == "subtract" and is_term(x.operands[1]):
            x, term = x.operands[0], -x.operands[1]
        elif _function_of(x) == function and any(map(is_term, x.operands)):
            x, term = x.operands if is_term(x.operands[1]) else reversed(x.operands)
        else:
            return None
        total = term if total is None else apply(function, term, total)
    return total


def _identity(function: str, dtype: DType) -> Tensor:
    if function in ("and", "xor"):
        return constant(-1 if function == "and" else 0, dtype)
    return identity_of(function, dtype)


def _compound_monoids(dtype: DType, context: LoweringContext) -> Iterator[Monoid]:
    def combine(name: str, a: Tensor, b: Tensor) -> Tensor:
        lowering = built_in_lowering(name)
        assert lowering
        result: Tensor = lowering.apply(LoweringContext(Op(name), context.tracer), [a, b])[0]
        return result

    has_nan = is_float(dtype) and dtype.itemsize > 1
    for name, identity in (_ON_FLOATS if has_nan else _ON_INTEGERS if is_signed(dtype) else {}).items():
        yield Monoid(partial(combine, name), constant(identity, dtype))


def _unify(pattern: Tensor, x: Tensor, bound: dict[Tensor, Tensor | None]) -> bool:
    """Says whether `x` is computed as `pattern` is, and binds the pattern's variables: the keys of `bound`."""
    if pattern in bound:
        bound[pattern] = bound[pattern] or x
        return bound[pattern] is x
    if pattern.primitive != x.primitive or pattern.dtype != x.dtype:
        return False
    return all(_unify(a, b, bound) for a, b in zip(pattern.operands, x.operands, strict=True))


class Factor(NamedTuple):
    """A Factor is one side of a sum of products, over the space."""

    elements: Tensor
    is_window: bool = False  # It slides over its operand, and so repeats that one's elements.


def factors_of(accumulation: Accumulation) -> Sequence[Tensor]:
    """Returns the two factors of a sum of products, and nothing for any other accumulation."""
    is_sum_of_products = accumulation.monoid.name == "add" and _function_of(accumulation.term) == "multiply"
    return accumulation.term.operands if is_sum_of_products else ()


def reduce_terms(
    space: IterationSpace, monoid: Monoid, terms: Tensor, kept: Sequence[int], reduced: Sequence[int]
) -> Tensor:
    """Combines terms over the space along the loops that are `reduced`. The result's axes run along `kept`."""
    terms = space.arrange(terms, [*kept, *reduced])
    axes = range(len(kept), terms.rank)
    if monoid.name in ("add", "multiply", "maximum", "minimum"):
        return reduce_with(monoid.name, terms, axes)
    return arrays.reduce([terms], [monoid.identity], axes, monoid.combine)[0]


def contract_factors(
    space: IterationSpace, factors: Sequence[Factor], kept: Sequence[int], reduced: Sequence[int]
) -> Tensor | None:
    """Sums products as `reduce_terms` does, by a matmul. Returns None if a factor has no loop of its own to reuse."""
    a, b = (space.over_space(factor.elements) for factor in factors)
    batch = [loop for loop in kept if a.shape[loop] > 1 and b.shape[loop] > 1]
    rows, columns = ([loop for loop in kept if x.shape[loop] > 1 and loop not in batch] for x in (a, b))
    if not rows or not columns:
        return None
    # A matmul reads its right side by vectors, which a window seldom allows. Otherwise it follows the output's layout.
    if (factors[1].is_window, -kept.index(columns[-1])) > (factors[0].is_window, -kept.index(rows[-1])):
        a, b, rows, columns = b, a, columns, rows
    lhs = space.arrange(a, [*batch, *rows, *reduced])
    rhs = space.arrange(b, [*batch, *reduced, *columns])
    contracting = range(len(batch) + len(rows), lhs.rank), range(len(batch), len(batch) + len(reduced))
    product = contract(lhs, rhs, contracting, batching=(range(len(batch)), range(len(batch))))
    return space.arrange(product, kept, [*batch, *rows, *columns])


def with_initial(monoid: Monoid, initial: Tensor, total: Tensor) -> Tensor:
    """Combines a reduction's result with the output's initial value, unless that is filled with the identity."""
    source = initial
    while source.primitive.is_view:
        (source,) = source.operands
    is_splat = isinstance(source.primitive, Constant) and source.size == 1
    if is_splat and source.primitive == monoid.identity.primitive:
        return total
    return monoid.combine(initial, total)
