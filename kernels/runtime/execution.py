"""What loading a graph and running it give, on any back end."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from kernels.primitives.graph import Node
from kernels.primitives.tensor import Array, is_float
from kernels.runtime.preview import Preview


class StageFacts(NamedTuple):
    where: str  # "device", "host", "view" if no data moved, or "fused" if another stage's kernels do its work
    source: str = ""  # of its OpenCL kernels
    flops: int = 0
    bytes: int = 0  # read and written, each once
    fused: tuple[int, ...] = ()  # the other stages whose work its kernels do


class Execution(NamedTuple):
    outputs: list[Array]
    spans: dict[int, tuple[float, float]]  # of each stage that took time: when it started, and for how many seconds
    previews: dict[int, list[Preview]]  # of each stage's results, if asked for
    values: dict[int, list[Array]]  # the results themselves of the stages that were to be kept
    transfer_seconds: float = 0.0  # of bringing the outputs back


class Executable(Protocol):
    inputs: list[Array]  # as it holds them
    facts: list[StageFacts]
    build_seconds: float
    transfer_seconds: float  # of placing the inputs

    def run(self, previews: bool = False, kept: Collection[int] = ()) -> Execution: ...


class Roofline(NamedTuple):
    flops: float  # each second, in f32
    bytes: float  # each second, to and from memory


def flops_of(nodes: Sequence[Node], positions: Iterable[int]) -> int:
    """Any function of floats counts as one operation, and a product's multiply-add as two."""
    total = 0
    for node in map(nodes.__getitem__, positions):
        if node.primitive == "matmul":
            total += 2 * math.prod(node.shape) * nodes[node.operands[0]].shape[2]
        elif node.primitive in ("map", "put", "reduce") and is_float(node.dtype):
            total += math.prod(nodes[node.operands[-1 if node.primitive == "put" else 0]].shape)
    return total


def bytes_of(nodes: Sequence[Node], reads: Iterable[int], computed: Sequence[int], writes: Iterable[int]) -> int:
    """A gather or a slice reads no more of its operand than it gives, and a scatter writes only its updates."""
    widest = max((_span(nodes, nodes[k]) for k in computed), default=0)
    read = sum(min(math.prod(nodes[k].shape), widest) * nodes[k].dtype.itemsize for k in reads)
    return read + sum(min(math.prod(nodes[k].shape), _span(nodes, nodes[k])) * nodes[k].dtype.itemsize for k in writes)


def _span(nodes: Sequence[Node], node: Node) -> int:
    is_whole = node.primitive in ("matmul", "reduce")
    seen = [nodes[node.operands[-1]]] if node.primitive == "put" else [node]
    return max(math.prod(each.shape) for each in seen + [nodes[k] for k in node.operands if is_whole])
