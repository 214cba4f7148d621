"""Recognizes how a dispatch joins two push constants of 32 bits into one value of 64."""

from collections.abc import Iterator

from explorer.normalizing import Op, Value, constant_integer, replace


def high_halves(low: Value) -> Iterator[Value | None]:
    """Yields, for each use of a value, the high half that is joined to it, or None if it is used alone."""
    for user in low.users:
        if user.name == "arith.extui":
            wide = user.results[0]
            yield from (_joined_to(wide, join) for join in wide.users)
        else:
            yield None


def fold_high_halves(function: Op) -> None:
    """Folds each shift of a high half that is 0. A check takes a shift, which can give poison, for no constant."""
    for op in [op for op in function.walk() if op.name == "arith.shli" and op.results[0].type.text == "i64"]:
        if [constant_integer(operand) for operand in op.operands] == [0, 32]:
            replace(op, op.operands[:1])


def _joined_to(wide: Value, join: Op) -> Value | None:
    if join.name != "arith.ori":
        return None
    shift = next((operand.producer for operand in join.operands if operand is not wide), None)
    if shift is None or shift.name != "arith.shli" or constant_integer(shift.operands[1]) != 32:
        return None
    extension = shift.operands[0].producer
    return extension.operands[0] if extension and extension.name == "arith.extui" else None
