"""Evaluates affine maps, and other arithmetic on indices that may or may not be known while lowering."""

from collections.abc import Sequence

from ir.builtin.affine import AffineConstantExpr, AffineDimExpr, AffineExpr, AffineMap, AffineOperator, AffineSymbolExpr
from kernels.algebra.arrays import concrete_int, convert, where
from kernels.primitives.builders import apply, constant
from kernels.primitives.dtypes import I64, ShapeError
from kernels.primitives.tensor import Tensor

Index = int | Tensor  # A tensor holds i64s.
_DYNAMIC = -(2**63)  # In a list of static numbers, it stands for the next operand.


def folded(index: Index) -> Index:
    """Returns a scalar as an int if it follows from constants, and anything else as an i64 tensor."""
    if not isinstance(index, Tensor):
        return int(index)
    return concrete_int(index) if index.is_fixed and not index.shape else convert(index, I64)


def as_tensor(index: Index) -> Tensor:
    return convert(index, I64) if isinstance(index, Tensor) else constant(index, I64)


def static(index: Index) -> int:
    """Concretizes a scalar, such as a size, that the primitives must know."""
    return concrete_int(index) if isinstance(index, Tensor) else int(index)


def mixed_indices(lists: Sequence[Sequence[int]], operands: Sequence[Tensor]) -> list[list[Index]]:
    """Returns lists such as an op's static offsets and sizes, with the next operand for each dynamic entry."""
    wanted = sum(number == _DYNAMIC for numbers in lists for number in numbers)
    if wanted != len(operands):
        raise ShapeError(f"it has {len(operands)} operands for {wanted} dynamic numbers")
    pending = map(folded, operands)
    return [[next(pending) if number == _DYNAMIC else number for number in numbers] for numbers in lists]


def add(a: Index, b: Index) -> Index:
    if isinstance(a, int) and a == 0:
        return b
    return a if isinstance(b, int) and b == 0 else _wrapped(a + b)


def multiply(a: Index, b: Index) -> Index:
    for factor, other in ((a, b), (b, a)):
        if isinstance(factor, int) and factor in (0, 1):
            return other if factor else 0
    return _wrapped(a * b)


def linear(indices: Sequence[Index], strides: Sequence[Index], offset: Index = 0) -> Index:
    """Returns `offset + indices·strides`."""
    for index, stride in zip(indices, strides, strict=True):
        offset = add(offset, multiply(index, stride))
    return offset


def modulo(a: Index, b: Index) -> Index:
    """Returns the remainder that is never negative, for a positive `b`."""
    if isinstance(b, int) and b <= 0:
        raise ShapeError(f"an index is divided by {b}")
    if isinstance(a, int) and isinstance(b, int):
        return a % b
    remainder = apply("remainder", as_tensor(a), b)
    return where(remainder < 0, remainder + b, remainder)


def floor_divide(a: Index, b: Index) -> Index:
    rest = modulo(a, b)
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    return a if isinstance(b, int) and b == 1 else (as_tensor(a) - rest) / b


def ceil_divide(a: Index, b: Index) -> Index:
    return -floor_divide(-a, b)


_OPERATORS = {
    AffineOperator.ADD: add,
    AffineOperator.MUL: multiply,
    AffineOperator.MOD: modulo,
    AffineOperator.FLOOR_DIV: floor_divide,
    AffineOperator.CEIL_DIV: ceil_divide,
}


def evaluate(expression: AffineExpr, dims: Sequence[Index], symbols: Sequence[Index] = ()) -> Index:
    match expression:
        case AffineConstantExpr(value):
            return value
        case AffineDimExpr(position):
            return dims[position]
        case AffineSymbolExpr(position):
            return symbols[position]
    lhs, rhs = (evaluate(side, dims, symbols) for side in (expression.lhs, expression.rhs))
    return _OPERATORS[expression.operator](lhs, rhs)


def apply_map(map: AffineMap, operands: Sequence[Index]) -> list[Index]:
    """Returns each result of a map, whose operands are its dimensions and then its symbols."""
    if len(operands) != map.dim_count + map.symbol_count:
        raise ShapeError(f"{map} takes {map.dim_count + map.symbol_count} operands, not {len(operands)}")
    known = [folded(operand) for operand in operands]
    return [evaluate(result, known[: map.dim_count], known[map.dim_count :]) for result in map.results]


def _wrapped(index: Index) -> Index:
    return (index + 2**63) % 2**64 - 2**63 if isinstance(index, int) else index
