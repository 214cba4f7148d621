"""Chooses which nodes get a buffer. All others are fused into the kernels that need them."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from kernels.opencl.codegen.group import TakeWithin
from kernels.opencl.codegen.loops.matmul import ScheduledMatmul, scheduled
from kernels.opencl.codegen.loops.work_items import ceil_div
from kernels.opencl.codegen.target import Target
from kernels.opencl.codegen.vectors import MOST_SPLICED
from kernels.primitives.dtypes import I64, row_major
from kernels.primitives.graph import Graph
from kernels.primitives.nodes import (
    RESHAPE,
    Arange,
    Case,
    Concatenate,
    Constant,
    Loop,
    Map,
    Materialize,
    Matmul,
    Node,
    Pad,
    Primitive,
    Reshape,
    Restride,
    Take,
)
from kernels.transforms.ranges import unaliased

SLOW = {"acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp"}
SLOW |= {"expm1", "hypot", "lgamma", "log", "log1p", "power", "sin", "sinh", "tan", "tanh"}
_LARGEST_GROUP = 64  # A kernel computes about this many nodes at most.
_MOST_RECOMPUTED = 16  # This many cheap nodes in a row may be recomputed, if that spares a kernel.
_LIGHT = 1 << 19  # A GPU computes this many elements several times over in less time than it takes to launch a kernel.
_PACKED_ONCE = 512  # Up to this many rows of a matmul, a CPU packs `b` about once, and so may compute it then.


class _Use(NamedTuple):
    """A _Use is one way in which a kernel reads a node."""

    kernel: int  # This is the position of the kernel's result.
    path: object = None  # This stands for the views on the way. With none, it reads at the index that it writes.
    repeats: int = 1  # It reads each element this many times.
    recomputed: int = 0  # This many nodes on the way are computed more than once.
    needs_memory: bool = False


def fold_transposes_into_matmuls(graph: Graph) -> tuple[Graph, set[int]]:
    """Folds a transpose into the matmul whose only use it is, as suits gradients of weights.

    Returns the new graph, and the nodes that no longer hold what they did.
    """
    nodes, transposed = list(graph.nodes), set[int]()
    users = Counter([*graph.outputs, *(k for node in nodes for k in node.operands)])
    for position, node in enumerate(graph.nodes):
        if not isinstance(node.primitive, Restride) or len(node.shape) < 2:
            continue
        (view,) = node.operands
        source = nodes[view].operands[0] if isinstance(nodes[view].primitive, Reshape) else view
        matmul = nodes[source]
        if not isinstance(matmul.primitive, Matmul) or users[view] != 1 or users[source] != 1:
            continue
        batch, (rows, columns) = math.prod(node.shape[:-2]), node.shape[-2:]
        swapped = (*row_major(node.shape)[:-2], 1, rows)
        strides = tuple(stride if size > 1 else 0 for stride, size in zip(swapped, node.shape, strict=True))
        if node.primitive == Restride(strides, 0) and matmul.shape == (batch, columns, rows):
            nodes[source] = matmul._replace(primitive=ScheduledMatmul(is_transposed=True), shape=(batch, rows, columns))
            nodes[position] = node._replace(primitive=RESHAPE)
            transposed.update((view, source))
    return replace(graph, nodes=nodes), transposed


def buffered(
    nodes: list[Node], kept: Collection[int], target: Target, deadlines: Mapping[int, int], is_region: bool
) -> set[int]:
    """Returns the nodes that get a buffer, which include those that are `kept`. A dead node gets none.

    A node in `deadlines` is fused only into the kernels that come before the node that it has there.
    """
    buffers, kept = set[int](), set(kept)
    uses: list[set[_Use]] = [set() for _ in nodes]
    sizes: Counter[int] = Counter()  # This counts the nodes that each kernel computes.
    anchored: set[int] = set()  # These kernels have a matmul or a reduction already.
    light = set[int]() if target.is_cpu else _lighter_than_a_launch(nodes, kept)
    offsets = affine_offsets(nodes) if is_region else set()
    for position in reversed(range(len(nodes))):  # Going backward, all the uses of a node are known at its visit.
        node, own = nodes[position], uses[position]
        if not own and position not in kept:
            continue
        primitive = node.primitive
        fused: set[_Use] | None = None  # If it is fused into its users, these are its uses there.
        if position in kept:
            pass  # It gets a buffer, whatever it is.
        elif position in deadlines and any(use.kernel >= deadlines[position] for use in own):
            pass
        elif position in offsets and not any(use.needs_memory for use in own):
            fused = own
        elif target.is_cpu and _is_slice(nodes, node, offsets) and all(_is_left_factor(nodes, use) for use in own):
            fused = {use._replace(needs_memory=False) for use in own}
        elif is_region and isinstance(primitive, Concatenate):
            if len(node.operands) <= MOST_SPLICED and len(own) == 1 and all(_is_elementwise(nodes, use) for use in own):
                fused = own
        elif isinstance(primitive, (Map, Pad, Take)):
            if all(sizes[use.kernel] < _LARGEST_GROUP for use in own):
                fused = _fused_uses(node, own, position in light)
            if fused:
                sizes.update(use.kernel for use in fused)
        elif _is_free(primitive):
            fused = own
        elif primitive.is_reduction and len(own) == 1:
            # The element-wise work on its result can be the epilogue of its kernel.
            (use,) = own
            is_epilogue = use.path is None and isinstance(nodes[use.kernel].primitive, (Map, Materialize))
            if is_epilogue and use.kernel not in anchored:
                fused = own
                anchored.add(use.kernel)
        if fused is None:
            buffers.add(position)
            fused = {_Use(position)}
            if isinstance(primitive, (Loop, Case)):  # A region reads what it captures from buffers.
                first = 2 + primitive.carried_count if isinstance(primitive, Loop) else 1
                kept.update(unaliased(nodes, k) for k in node.operands[first:])
        for number, operand in enumerate(node.operands):
            uses[operand].update(_operand_uses(nodes, position, number, fused, target))
    if len(buffers) > target.most_buffers:
        _limit_arguments(nodes, [k for k, own in enumerate(uses) if own or k in buffers], buffers, target.most_buffers)
    return buffers


def _is_elementwise(nodes: list[Node], use: _Use) -> bool:
    return use.path is None and use.repeats == 1 and isinstance(nodes[use.kernel].primitive, Map)


def _is_slice(nodes: list[Node], node: Node, offsets: set[int]) -> bool:
    """Says whether a node reads a buffer at affine offsets that need no clamping, which is as cheap as a view."""
    if not isinstance(node.primitive, TakeWithin):
        return False
    source, places = (unaliased(nodes, k) for k in node.operands)
    return nodes[source].is_input and places in offsets


def _is_left_factor(nodes: list[Node], use: _Use) -> bool:
    """Says whether a matmul reads the node an element at a time, through no view."""
    if not isinstance(use.path, tuple):
        return False
    user, number, _ = use.path
    return isinstance(nodes[user].primitive, Matmul) and number == 0 and not scheduled(nodes[user]).is_transposed


def affine_offsets(nodes: Sequence[Node]) -> set[int]:
    """Returns the tensors that are sums of scalars and aranges. Only inline do they show consecutive offsets."""
    sizes: dict[int, int] = {}  # Each has the number of functions that it takes.
    for position, node in enumerate(nodes):
        if node.dtype != I64:
            continue
        if isinstance(node.primitive, Arange) or math.prod(node.shape) == 1:
            sizes[position] = 0
        elif node.primitive.is_view or node.function in ("add", "subtract", "multiply"):
            size = sum(sizes.get(k, _MOST_RECOMPUTED + 1) for k in node.operands) + (1 if node.function else 0)
            if size <= _MOST_RECOMPUTED:
                sizes[position] = size
    return {position for position, size in sizes.items() if size and nodes[position].function}


def _is_free(primitive: Primitive) -> bool:
    """Says whether a kernel needs only index arithmetic for it. A constant of one element goes into the source."""
    if isinstance(primitive, Constant):
        return primitive.value.size == 1
    return primitive.is_view or isinstance(primitive, Arange)


def _limit_arguments(nodes: list[Node], used: list[int], buffers: set[int], most: int) -> None:
    """Gives more nodes a buffer, until no kernel takes more than `most` buffers, its result's among them."""
    reads: dict[int, set[int]] = {}  # A kernel takes these buffers in order to get each node's elements.
    for position in used:
        # A loop or a branch that takes too many is replayed, and each of its operands is copied on its own.
        operands = () if isinstance(nodes[position].primitive, (Loop, Case)) else nodes[position].operands
        own = set[int]().union(*(reads[k] for k in operands))
        while len(own) >= most:
            widest = max(operands, key=lambda k: len(reads[k]))
            if len(reads[widest]) <= 1:
                break
            views = [widest]
            while nodes[views[-1]].primitive.is_view:
                views.append(nodes[views[-1]].operands[0])
            buffers.add(views[-1])
            reads.update({view: {views[-1]} for view in views})
            own = set[int]().union(*(reads[k] for k in operands))
        reads[position] = {position} if position in buffers else own


def _lighter_than_a_launch(nodes: list[Node], kept: Collection[int]) -> set[int]:
    """Returns the small element-wise nodes that cannot be the epilogue of a matmul or a reduction."""
    users = Counter([*kept, *(k for node in nodes for k in set(node.operands))])
    epilogues: set[int] = set()
    for position, node in enumerate(nodes):
        is_only_reader = any(k in epilogues and users[k] == 1 for k in node.operands)
        if node.primitive.is_reduction or (is_only_reader and isinstance(node.primitive, (Map, Reshape))):
            epilogues.add(position)
    small = {k for k, node in enumerate(nodes) if isinstance(node.primitive, Map) and math.prod(node.shape) <= _LIGHT}
    return small - epilogues


def _fused_uses(node: Node, uses: set[_Use], is_light: bool) -> set[_Use] | None:
    """Returns a node's uses once it is fused into them, or None if it should get a buffer.

    A node is fused into its one reader. It is recomputed in several if that costs less than a kernel of its own.
    """
    if any(use.needs_memory for use in uses):
        return None
    has_one_reader = len({(use.kernel, use.path) for use in uses}) == 1
    if has_one_reader and (isinstance(node.primitive, Pad) or all(use.repeats == 1 for use in uses)):
        return uses
    if any(use.recomputed >= _MOST_RECOMPUTED for use in uses):
        return None
    is_cheap = isinstance(node.primitive, Map) and node.primitive.function not in SLOW
    is_cheap_broadcast = is_cheap and len(uses) < 8 and all(use.repeats >= 8 for use in uses)
    spares_launch = is_light and len(uses) <= 4 and all(use.repeats == 1 for use in uses)
    if is_cheap_broadcast or spares_launch:
        return {use._replace(recomputed=use.recomputed + 1) for use in uses}
    return None


def _operand_uses(nodes: list[Node], position: int, number: int, uses: set[_Use], target: Target) -> set[_Use]:
    """Returns the uses that an operand gets through the uses of its node."""
    node = nodes[position]
    primitive, repeats, needs_memory = node.primitive, 1, False
    if primitive.is_alias or isinstance(primitive, (Map, Materialize)):
        return uses
    match primitive:
        case Restride():
            repeats = ceil_div(math.prod(node.shape), max(math.prod(nodes[node.operands[number]].shape), 1))
        case Take() if number == 1:  # Each offset is read at the index of its result.
            return uses
        case Take():
            repeats = 2
        case Loop() | Case():
            needs_memory = True
        case Matmul():
            packed_operand = 0 if scheduled(node).is_transposed else 1
            needs_memory = not (target.is_cpu and number == packed_operand and node.shape[1] <= _PACKED_ONCE)
    return {
        _Use(
            use.kernel,
            (position, number, use.path),
            use.repeats * repeats,
            use.recomputed,
            use.needs_memory or needs_memory,
        )
        for use in uses
    }
