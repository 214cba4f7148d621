"""Does value numbering up to shape, so that nodes with the same elements in the same order are in one class."""

import math
from collections.abc import Hashable
from hashlib import blake2b

import numpy as np

from explorer.checking.tracing.numbering import COMMUTATIVE, Numbering
from explorer.checking.tracing.trial import Trial
from kernels.primitives.dtypes import Shape
from kernels.primitives.nodes import Constant, Map, Pad, Poison, Reduce, Restride, Take

_MOST_FOLDED = 1 << 18  # A value of up to so many elements that follows from constants is known by its bits.


class Classes:
    """Classes name each class by its leader, which is the first node that was added to it."""

    def __init__(self, numbering: Numbering) -> None:
        self.numbering = numbering
        self.leaders: dict[int, int] = {}
        self._by_key: dict[Hashable, int] = {}
        self._constants = Trial(numbering, np.zeros, "ordinary")  # It is never asked for an input.

    def add(self, number: int) -> int:
        """Adds a node after its operands, and returns its leader."""
        node = self.numbering.nodes[number]
        operands = [self.leaders[k] for k in node.operands]
        if node.primitive.is_alias:
            self.leaders[number] = operands[0]
        elif number in self.numbering.fixed and math.prod(node.shape) <= _MOST_FOLDED:
            bits = node.dtype, blake2b(self._constants[number].tobytes()).digest()
            self.leaders[number] = self._by_key.setdefault(bits, number)
        else:
            key = self._kind(number), *(sorted(operands) if node.function in COMMUTATIVE else operands)
            self.leaders[number] = self.leaders.get(self._by_key.setdefault(key, number), number)
        return self.leaders[number]

    def merge(self, number: int, leader: int) -> None:
        """Puts the node that was added last into another class."""
        self.leaders[number] = leader

    def _kind(self, number: int) -> Hashable:
        nodes = self.numbering.nodes
        primitive, operands, shape, dtype = nodes[number]
        if isinstance(primitive, Constant):  # Equal ones have one number, and a folded one has a stale kind.
            return number
        if isinstance(primitive, Restride):
            return _coalesced(shape, primitive.strides), primitive.offset
        if isinstance(primitive, Pad):
            axes = zip(nodes[operands[0]].shape, primitive.paddings, strict=True)
            return Pad, *((size, padding) for size, padding in axes if size != 1 or any(padding))
        if isinstance(primitive, (Map, Poison, Reduce, Take)):  # These treat their operands as flat.
            return primitive, math.prod(shape), dtype
        return self.numbering.kinds[number], *(nodes[k].shape for k in operands)


def _coalesced(shape: Shape, strides: Shape) -> tuple[tuple[int, int], ...]:
    """Returns the size and the stride of each axis of a view, in as few axes as can give its elements in order."""
    axes: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides, strict=True):
        if axes and axes[-1][1] == size * stride:
            axes[-1] = axes[-1][0] * size, stride
        elif size != 1:
            axes.append((size, stride))
    return tuple(axes)
