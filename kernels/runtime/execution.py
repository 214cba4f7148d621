"""Declares what any back end gives for loading a graph and for running it, and counts the work that nodes take."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from kernels.primitives.dtypes import Array, is_float
from kernels.primitives.nodes import Map, Matmul, Node, Put, Reduce
from kernels.runtime.preview import Preview


class StageFacts(NamedTuple):
    """StageFacts say where a stage runs, and how much work it does."""

    where: str  # It is "device", "host", "view" if no data moves, or "fused" if another stage's kernels do the work.
    source: str = ""  # This is the OpenCL C of its kernels.
    flops: int = 0
    bytes: int = 0  # Each byte that is read or written counts once.
    fused: tuple[int, ...] = ()  # Its kernels also do the work of these stages.


class Execution(NamedTuple):
    """An Execution is the outcome of one run. Its dictionaries go by the number of a stage."""

    outputs: list[Array]
    spans: dict[int, tuple[float, float]]  # Each stage that took time has its start and its duration, in seconds.
    previews: dict[int, list[Preview]]  # If they were asked for, each stage has one for each result.
    values: dict[int, list[Array]]  # The stages that were to be kept have their results here.
    transfer_seconds: float = 0.0  # Bringing the outputs back took this long.
    repeats: Mapping[int, int] = {}  # Each stage in a loop or a branch ran so many times, which its duration sums.


class Executable(Protocol):
    """An Executable is a graph that is loaded on a device, with its inputs."""

    inputs: list[Array]
    facts: list[StageFacts]
    build_seconds: float
    transfer_seconds: float  # Placing the inputs took this long.

    def run(self, previews: bool = False, kept: Collection[int] = ()) -> Execution: ...


class Roofline(NamedTuple):
    """A Roofline holds a device's peak f32 operations and its peak bytes of memory traffic, each for one second."""

    flops: float
    bytes: float


def flops_of(nodes: Sequence[Node], positions: Iterable[int]) -> int:
    """Counts any function of floats as one operation, and a matmul's multiply-add as two."""
    total = 0
    for position in positions:
        node = nodes[position]
        match node.primitive:
            case Map() | Reduce() if is_float(node.dtype):
                total += math.prod(nodes[node.operands[0]].shape)
            case Put() if is_float(node.dtype):
                total += math.prod(nodes[node.operands[-1]].shape)
            case Matmul():
                total += 2 * math.prod(node.shape) * nodes[node.operands[0]].shape[2]
    return total


def bytes_of(nodes: Sequence[Node], reads: Iterable[int], computed: Sequence[int], writes: Iterable[int]) -> int:
    """Counts memory traffic. A gather or a slice reads no more than it gives, and a scatter writes only its updates."""
    most_read = max((_elements_touched(nodes, nodes[k]) for k in computed), default=0)
    total = sum(min(math.prod(nodes[k].shape), most_read) * nodes[k].dtype.itemsize for k in reads)
    for k in writes:
        total += min(math.prod(nodes[k].shape), _elements_touched(nodes, nodes[k])) * nodes[k].dtype.itemsize
    return total


def _elements_touched(nodes: Sequence[Node], node: Node) -> int:
    """Returns the most elements that a node touches in any one tensor."""
    if isinstance(node.primitive, Put):
        return math.prod(nodes[node.operands[-1]].shape)
    if node.primitive.is_reduction:
        return max(math.prod(node.shape), *(math.prod(nodes[k].shape) for k in node.operands))
    return math.prod(node.shape)
