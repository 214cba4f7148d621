"""Chooses values for a dispatch's push constants, which give its dynamic sizes and the offsets of its bindings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from explorer.normalizing import Op, Unsupported, Value
from iree_plugin.assumptions import Assumption, assumptions_of
from iree_plugin.bindings import is_binding, offset_of
from iree_plugin.shapes import INDEX

# Each row is the sizes of one case. Sizes that must agree do so in the last, and the second is past a usual tile.
_SIZES = ((5, 3, 7, 2), (67, 18, 9, 4), (17,))
_OFFSET_STEP = 1 << 16  # Offsets that nothing fixes are so many bytes apart.
_MOST_CASES = 8
# These ops pass a constant on. The halves of one of 64 bits are joined by a shift and an `ori`.
_CARRIERS = ("arith.extui", "arith.ori", "arith.index_cast", "arith.index_castui")


@dataclass
class Usage:
    """A Usage is what the versions of a dispatch do with one push constant."""

    is_index: bool = False
    is_offset: bool = False
    is_high_half: bool = False
    rows: list[Assumption] = field(default_factory=list)

    @property
    def is_size(self) -> bool:
        return self.is_index and not (self.is_offset or self.is_high_half)

    def follow(self, value: Value, trusts_assumptions: bool) -> None:
        self.is_index |= value.type == INDEX
        for user in value.users:
            if user.name in _CARRIERS or user.name == "iree_tensor_ext.dispatch.workload.ordinal":
                self.follow(user.results[0], trusts_assumptions)
            elif user.name == "arith.shli" and value.producer and value.producer.name == "arith.extui":
                self.is_high_half = True
            elif user.name == "util.assume.int" and not user.is_opaque:
                position = user.operands.index(value)
                if trusts_assumptions:
                    self.rows = self.rows or assumptions_of(user)[position]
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
    return dict(sorted(found.items()))


def choices(usages: Mapping[int, Usage]) -> list[dict[int, int]]:
    """Returns the values of each case. A constant that is plain data gets none, and stays an input."""
    callers = max((len(usage.rows) for usage in usages.values()), default=0)
    found: list[dict[int, int]] = []
    has_several_sizes = sum(usage.is_size for usage in usages.values()) > 1
    patterns = len(_SIZES) if has_several_sizes else len(_SIZES) - 1
    for case in range(min(max(callers, patterns), _MOST_CASES)):
        if (chosen := _choose(usages, case)) not in found:
            found.append(chosen)
    return found


def _choose(usages: Mapping[int, Usage], case: int) -> dict[int, int]:
    sizes = _SIZES[case % len(_SIZES)]
    chosen = {}
    size_count = offset_count = 0
    for ordinal, usage in usages.items():
        row = usage.rows[case % len(usage.rows)] if usage.rows else Assumption()
        if usage.is_high_half:
            chosen[ordinal] = 0
        elif usage.is_offset:
            chosen[ordinal] = row.nearest(_OFFSET_STEP * (offset_count + 1))
            offset_count += 1
        elif usage.is_index or usage.rows:
            chosen[ordinal] = row.nearest(sizes[size_count % len(sizes)])
            size_count += 1
    return chosen
