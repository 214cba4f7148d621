"""Recognizes how a dispatch joins two push constants of 32 bits into one value of 64."""

from collections.abc import Iterator

from explorer.normalizing import Op, Value, constant_integer


def high_halves(low: Value) -> Iterator[Value | None]:
    """Yields, for each use of a value, the high half that is joined to it, or None if it is used alone."""
    for user in low.users:
        if user.name == "arith.extui":
            wide = user.results[0]
            yield from (_joined_to(wide, join) for join in wide.users)
        else:
            yield None


def _joined_to(wide: Value, join: Op) -> Value | None:
    if join.name != "arith.ori":
        return None
    shift = next((operand.producer for operand in join.operands if operand is not wide), None)
    if shift is None or shift.name != "arith.shli" or constant_integer(shift.operands[1]) != 32:
        return None
    extension = shift.operands[0].producer
    return extension.operands[0] if extension and extension.name == "arith.extui" else None
