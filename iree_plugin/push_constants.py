"""Finds how a dispatch uses its push constants, which give its dynamic sizes and the offsets of its bindings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from explorer.normalizing import Op, Unsupported, Value
from iree_plugin.assumptions import Assumption, assumptions_of
from iree_plugin.bindings import is_binding, offset_of
from iree_plugin.halves import high_halves
from iree_plugin.shapes import INDEX
from iree_plugin.workgroups import ORDINAL

# These ops pass a constant on. The halves of one of 64 bits are joined by a shift and an `ori`.
_CARRIERS = ("arith.extui", "arith.ori", "arith.index_cast", "arith.index_castui")


@dataclass
class Usage:
    """A Usage is what the versions of a dispatch do with one push constant."""

    is_index: bool = False
    is_offset: bool = False
    is_high_half: bool = False
    rows: list[Assumption] = field(default_factory=list)  # These are the first version's, one for each caller.
    later_rows: list[list[Assumption]] = field(default_factory=list)

    def row(self, caller: int) -> Assumption:
        return self.rows[caller % len(self.rows)] if self.rows else Assumption()

    @property
    def is_size(self) -> bool:
        return self.is_index and not (self.is_offset or self.is_high_half)

    def follow(self, value: Value, trusts_assumptions: bool) -> None:
        self.is_index |= value.type == INDEX
        for user in value.users:
            if user.name in _CARRIERS or user.name == ORDINAL:
                self.follow(user.results[0], trusts_assumptions)
            elif user.name == "util.assume.int" and not user.is_opaque:
                position = user.operands.index(value)
                if trusts_assumptions:
                    self.rows = self.rows or assumptions_of(user)[position]
                else:
                    self.later_rows.append(assumptions_of(user)[position])
                self.follow(user.results[position], trusts_assumptions)
            elif offset_of(user) is value:
                self.is_offset = True


def push_constants(function: Op) -> Iterator[tuple[int, Value]]:
    """Yields each push constant with its ordinal. Before the HAL's interface is made, they are arguments."""
    yield from enumerate(value for value in function.body.arguments if not is_binding(value))
    for op in function.walk():
        if op.name == "hal.interface.constant.load" and not op.is_opaque:
            if "values" in op.attributes or "alignment" in op.attributes:
                raise Unsupported("we read what is promised of a push constant only from util.assume.int")
            yield op.get("ordinal"), op.results[0]


def usages(versions: Sequence[Op]) -> dict[int, Usage]:
    """Returns the usage of each ordinal. Only the first version's assumptions limit the values."""
    found: dict[int, Usage] = {}
    for function in versions:
        for ordinal, value in push_constants(function):
            found.setdefault(ordinal, Usage()).follow(value, trusts_assumptions=function is versions[0])
    for ordinal, usage in found.items():
        for rows in usage.later_rows:
            if not all(any(old.implies(new) for new in rows) for old in usage.rows or [Assumption()]):
                raise Unsupported(
                    f"it now assumes of push constant {ordinal} what only its callers can show to be true"
                )
    _find_high_halves(versions, found)
    return dict(sorted(found.items()))


def _find_high_halves(versions: Sequence[Op], found: dict[int, Usage]) -> None:
    """Marks the high halves of sizes and offsets. No run can make one nonzero, so the versions must join it alike."""
    old, new = _joins(versions[0]), _joins(versions[-1])
    for low, highs in old.items():
        usage = found[low]
        if not (usage.is_index or usage.rows):
            continue
        for high in highs:
            if high is not None:
                found[high].is_high_half = True
        fits_low_half = bool(usage.rows) and all(row.umax < 1 << 32 for row in usage.rows)
        if not fits_low_half and not new.get(low, set()) <= highs:
            raise Unsupported(f"push constant {low} has another high half, which no run is large enough to show")


def _joins(function: Op) -> dict[int, set[int | None]]:
    """Returns the ordinal of the high half at each use of each push constant, or None where it is used alone."""
    ordinals = {value: ordinal for ordinal, value in push_constants(function)}
    joins: dict[int, set[int | None]] = {}
    for value, ordinal in ordinals.items():
        joins.setdefault(ordinal, set()).update(ordinals.get(half) if half else None for half in high_halves(value))
    return joins
