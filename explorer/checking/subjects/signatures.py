"""Pairs the arguments and results of two versions of a function, whose calling conventions may differ."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

from explorer.formatting import listed
from ir.analysis import subgraph
from ir.analysis.effects import is_pure
from ir.analysis.memory import is_memref
from ir.builtin.types import Type
from ir.core import Block, Value
from kernels.primitives.dtypes import Unsupported, bit_width, is_integer

_MOST_CONSIDERED = 4096  # So many ways to choose among the results are looked at.


class Signature(NamedTuple):
    arguments: Sequence[Value]
    results: Sequence[Value]  # These are the operands of one of its returns.

    @staticmethod
    def of(entry: Block) -> "Signature":
        exits = (values for block in entry.region.blocks if (values := subgraph.returned_by(block)))
        return Signature(entry.arguments, next(exits, ()))


class Pairing(NamedTuple):
    """A Pairing says where the new version takes and gives what the old one did."""

    arguments: dict[Value, Value]  # This maps each old argument to the new one.
    destinations: Mapping[int, Value] = {}  # These old results, by position, are now left in arguments.
    is_guess: bool = False  # A result may as well have been dropped.

    def described(self) -> str:
        moves = [f"result {number} is now left in {value.name}" for number, value in self.destinations.items()]
        return listed(moves)


def pairings(old: Signature, new: Signature) -> Iterator[Pairing]:
    """Yields each pairing that the types allow, the likeliest first. It raises `Unsupported` if there is none."""
    added, dropped = len(new.arguments) - len(old.arguments), len(old.results) - len(new.results)
    if not added and not dropped:
        if not all(map(_may_become, old.arguments, new.arguments)):
            raise Unsupported("its arguments have changed")
        if not all(map(_may_become, old.results, new.results)):
            raise Unsupported("its results are of another number or kind")
        yield Pairing(dict(zip(old.arguments, new.arguments, strict=True)))
        return
    is_paired = False
    for start in (0, added) if added else (0,):  # Out-parameters come last in MLIR, and first in some C interfaces.
        kept = new.arguments[start : start + len(old.arguments)]
        if 0 <= added <= dropped and all(map(_holds_same, old.arguments, kept)):
            for pairing in _with_results_moved(old, new, dict(zip(old.arguments, kept, strict=True))):
                is_paired = True
                yield pairing
    if not is_paired:
        raise Unsupported("its arguments have changed" if added else "its results are of another number or kind")


def _with_results_moved(old: Signature, new: Signature, arguments: dict[Value, Value]) -> Iterator[Pairing]:
    taken = set(arguments.values())
    outs = [value for value in new.arguments if value not in taken]
    if not all(map(is_memref, outs)):
        return
    for in_place, is_guess in _updates_in_place(old, arguments, len(old.results) - len(new.results) - len(outs)):
        rest = [number for number in range(len(old.results)) if number not in in_place]
        shaped = [number for number in rest if old.results[number].type.container]
        for moved in islice(combinations(shaped, len(outs)), _MOST_CONSIDERED):
            order = [*moved, *(number for number in rest if number not in moved)]
            if all(map(_holds_same, (old.results[number] for number in order), [*outs, *new.results])):
                yield Pairing(arguments, in_place | dict(zip(moved, outs, strict=True)), is_guess)


def _updates_in_place(
    old: Signature, arguments: dict[Value, Value], count: int
) -> Iterator[tuple[dict[int, Value], bool]]:
    """Yields ways in which so many results may be arguments, and whether each is a guess."""
    origins = {number: _updated(value) for number, value in enumerate(old.results)}
    returned = {
        number: arguments[origin]
        for number, origin in origins.items()
        if origin in arguments and (is_memref(origin) or origin is old.results[number])
    }
    if count in (0, len(returned)):
        yield (returned if count else {}), False
        return
    homes = {
        number: [ours for ours, theirs in arguments.items() if is_memref(theirs) and _holds_same(value, theirs)]
        for number, value in enumerate(old.results)
    }
    for number, candidates in homes.items():
        candidates.sort(key=lambda argument: argument is not origins[number])
    likeliest = sorted(filter(homes.get, homes), key=lambda number: origins[number] not in arguments)
    choices = (
        dict(zip(numbers, map(arguments.__getitem__, chosen), strict=True))
        for numbers in combinations(likeliest, count)
        for chosen in product(*(homes[number] for number in numbers))
    )
    yield from ((choice, True) for choice in islice(choices, _MOST_CONSIDERED))


def _updated(value: Value) -> Value:
    """Follows a memref back through its casts, and a tensor through the operands that look like destinations."""
    while op := value.producer:
        alike = [
            operand for operand in op.operands if operand.type.container and operand.type.is_compatible(value.type)
        ]
        if not alike or (is_memref(value) and not (is_pure(op) and len(op.operands) == 1)):
            break
        later = sum(result.type.is_compatible(value.type) for result in op.results[op.results.index(value) :])
        if later > len(alike) or ((alike[-later].producer or op).preorder > op.preorder or alike[-later] in op.results):
            break
        value = alike[-later]
    return value


def _may_become(old: Value, new: Value) -> bool:
    """Says whether two values can be compared. Types of one kind always can, and may then be found to differ."""
    return old.type.container == new.type.container or _holds_same(old, new)


def _holds_same(old: Value, new: Value) -> bool:
    """Says whether the new value can hold the old one's elements. A memref must stay one, as it may be written."""
    if is_memref(old):
        return is_memref(new) and old.type.is_compatible(new.type)
    return old.type.is_compatible(new.type) or is_reinterpreted(old.type, new.type)


def is_reinterpreted(old: Type, new: Type) -> bool:
    """Says whether two types have the same bits, but differ in signedness or in the rank of a lone element."""
    if old.dtype is None or new.dtype is None or old.quantization or new.quantization or old.is_compatible(new):
        return False
    are_integers = is_integer(old.dtype) and is_integer(new.dtype) and bit_width(old.dtype) == bit_width(new.dtype)
    are_lone = all(type.is_static and math.prod(type.constant_shape()) == 1 for type in (old, new))
    is_unwrapped = are_lone and old.container != new.container
    return (are_integers or old.element == new.element) and (old.admits(new.shape) or is_unwrapped)
