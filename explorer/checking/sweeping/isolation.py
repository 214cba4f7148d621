"""Checks a region alone, on free inputs."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from explorer.checking import refinement
from explorer.checking.judging.agreement import LOOSE, are_apart
from explorer.checking.sweeping.regions import Region
from explorer.checking.tracing.observer import ChangeSide, Observer
from explorer.checking.tracing.paths import NEW, OLD, Subject
from explorer.checking.tracing.uninterpreted import Binding
from explorer.checking.verdict import Check
from ir.builtin.types import Type, element_of
from ir.core import Op, Value
from kernels.primitives.dtypes import Array
from kernels.primitives.nodes import Node, Placeholder, Poison
from kernels.primitives.tensor import Tensor
from kernels.reference import interpreter

EFFORT = 0.25
_LANES = 32  # A region of scalars is simulated on so many inputs.


def passes_simulation(region: Region) -> bool:
    """Says whether a pair agrees on a random input, which rules out most pairs that do not stand for each other."""
    random, values = np.random.default_rng(0), list[Array]()
    inputs: dict[Node, Array] = {}
    is_scalar = not any(node.shape for node in region.nodes)
    with np.errstate(all="ignore"):
        for node in region.nodes:
            node = node._replace(shape=(_LANES,)) if is_scalar else node
            operands = [values[k] for k in node.operands]
            if node.is_input:
                numbers = random.random(node.shape, np.float32) * 4 - 1
                value = inputs.setdefault(node, (numbers > 1 if node.dtype.kind == "b" else numbers).astype(node.dtype))
            else:
                value = operands[0] if isinstance(node.primitive, Poison) else interpreter.compute(node, operands)
            values.append(np.broadcast_to(value, node.shape))
        return not are_apart(values[region.outputs[OLD]], values[region.outputs[NEW]], LOOSE).any()


def searched(region: Region, whole: Subject) -> Check:
    old, new = (_RegionSide(region, output, whole.sides[OLD]) for output in region.outputs)
    return refinement.check(replace(whole, sides=(old, new), replicas=1, fits_any_shape=False, effort=EFFORT))


class _RegionSide:
    """A _RegionSide is a side of a change that is in primitives already."""

    is_whole = False
    given = frozenset[Op]()
    reached: Sequence[Op] = ()

    def __init__(self, region: Region, output: int, whole: ChangeSide) -> None:
        self.module, self.functions = whole.module, whole.functions
        self._region, self._output = region, output

    def run(self, observer: Observer) -> list[Binding]:
        tensors: list[Tensor] = []
        for primitive, operands, shape, dtype in self._region.nodes:
            if isinstance(primitive, Placeholder):
                value = Value(Type.tensor(shape, element_of(dtype)), f"input {len(observer.inputs.by_role)}")
                tensors.append(observer.inputs.tensor(primitive.key, value, value.type))
            else:
                tensors.append(Tensor(primitive, tuple(tensors[k] for k in operands), shape, dtype))
        observer.exact += [tensors[k] for k in self._region.exact]
        observer.contractible += [tensors[k] for k in self._region.contractible]
        result = tensors[self._output]
        return [(Value(Type.tensor(result.shape, element_of(result.dtype)), "an inner value"), result)]

    def role(self, value: Value) -> Hashable:
        return value
