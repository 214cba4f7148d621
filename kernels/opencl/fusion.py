"""Which nodes get a buffer. All others are computed inside the kernels that need them."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from kernels.opencl.code.loops.product import Form
from kernels.opencl.code.target import Target
from kernels.primitives.builders import row_major
from kernels.primitives.graph import Graph, Node

_ANCHORS = ("matmul", "reduce")  # whose kernel can go on to the element-wise work on their results
_OWN_KERNEL = ("concatenate", "keep", "put", *_ANCHORS)
_FREE = ("arange", "constant", "index", "reshape", "restride")
_SLOW = {"acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp"}
_SLOW |= {"expm1", "hypot", "lgamma", "log", "log1p", "power", "sin", "sinh", "tan", "tanh"}
_LARGEST_GROUP = 64  # nodes that compute
_MOST_REPEATED = 16  # cheap nodes in a row that are computed again, where they spare a kernel
_LIGHT = 1 << 19  # elements that a GPU computes several times over in less time than it takes to launch a kernel
_PACKED_ONCE = 512  # rows of a product up to which a CPU packs `b` about once, and so may compute it then


class _Use(NamedTuple):
    """One way in which a kernel reads a node."""

    kernel: int  # the position of its result
    path: object = None  # the views on the way; with none, it reads the element of the index that it writes
    repeats: int = 1  # how often it reads each element
    spent: int = 0  # the nodes on the way that are computed more than once
    needs_memory: bool = False


def _is_given(node: Node) -> bool:
    """Whether a node's buffer is filled before the run. A constant of one element goes into the source."""
    return node.primitive in ("input", "number") or (node.primitive == "constant" and node.params.size != 1)


def turn_products(graph: Graph) -> tuple[Graph, set[int]]:
    """A product that is only ever transposed gives its result that way round, as gradients of weights want it.

    Also gives the nodes that no longer hold what they did.
    """
    nodes, turned = list(graph.nodes), set[int]()
    users = Counter([*graph.outputs, *(k for node in nodes for k in node.operands)])
    for position, node in enumerate(graph.nodes):
        if node.primitive == "restride" and len(node.shape) > 1:
            (view,), (rows, columns) = node.operands, node.shape[-2:]
            source = nodes[view].operands[0] if nodes[view].primitive == "reshape" else view
            batch, product = math.prod(node.shape[:-2]), nodes[source]
            steps = (*row_major(node.shape)[:-2], 1, rows)
            is_swap = node.params == (tuple(step * (n > 1) for step, n in zip(steps, node.shape, strict=True)), 0)
            is_product = product.primitive == "matmul" and product.shape == (batch, columns, rows)
            if is_swap and is_product and users[view] == users[source] == 1:
                nodes[source] = product._replace(params=Form(is_turned=True), shape=(batch, rows, columns))
                nodes[position] = node._replace(primitive="reshape", params=None)
                turned.update((view, source))
    return replace(graph, nodes=nodes), turned


def buffered(graph: Graph, kept: Collection[int], target: Target) -> set[int]:
    """From the last node to the first, so that all the uses of each are known. What nothing uses gets none."""
    nodes, buffers = graph.nodes, set[int]()
    uses: list[set[_Use]] = [set() for _ in nodes]
    sizes: Counter[int] = Counter()
    anchored: set[int] = set()
    light = set[int]() if target.is_cpu else _lighter_than_a_launch(nodes, kept)
    for position in reversed(range(len(nodes))):
        node, own = nodes[position], uses[position]
        if not own and position not in kept:
            continue
        if position in kept or _is_given(node):
            passed = None
        elif node.primitive in _FREE:
            passed = own
        elif node.primitive in _OWN_KERNEL:
            first = next(iter(own))
            is_at_its_end = len(own) == 1 and first.path is None and nodes[first.kernel].primitive in ("keep", "map")
            passed = own if node.primitive in _ANCHORS and is_at_its_end and first.kernel not in anchored else None
            anchored.update([first.kernel] if passed else [])
        else:
            has_room = all(sizes[use.kernel] < _LARGEST_GROUP for use in own)
            passed = _taken_in(node, own, position in light) if has_room else None
            sizes.update(use.kernel for use in passed or ())
        if passed is None:
            buffers.add(position)
            passed = {_Use(position)}
        for number, operand in enumerate(node.operands):
            uses[operand].update(_onward(nodes, position, number, passed, target))
    if len(buffers) > target.most_buffers:
        _limit_arguments(nodes, [k for k, own in enumerate(uses) if own or k in buffers], buffers, target.most_buffers)
    return buffers


def _limit_arguments(nodes: list[Node], used: list[int], buffers: set[int], most: int) -> None:
    """Gives more nodes a buffer, until no kernel takes more than `most` buffers, its result's among them."""
    reads: dict[int, set[int]] = {}  # the buffers that a kernel takes in order to get each node's elements
    for position in used:
        operands = nodes[position].operands
        own = set[int]().union(*(reads[k] for k in operands))
        while len(own) >= most and len(reads[widest := max(operands, key=lambda k: len(reads[k]))]) > 1:
            views = [widest]
            while nodes[views[-1]].primitive in ("index", "reshape", "restride"):
                views.append(nodes[views[-1]].operands[0])
            buffers.add(views[-1])
            reads.update({view: {views[-1]} for view in views})
            own = set[int]().union(*(reads[k] for k in operands))
        reads[position] = {position} if position in buffers else own


def _lighter_than_a_launch(nodes: list[Node], kept: Collection[int]) -> set[int]:
    """The small element-wise nodes that would need a kernel of their own, as no product or reduction ends in them."""
    users = Counter([*kept, *(k for node in nodes for k in set(node.operands))])
    after_anchor: set[int] = set()
    for position, node in enumerate(nodes):
        is_only_reader = any(k in after_anchor and users[k] == 1 for k in node.operands)
        if node.primitive in _ANCHORS or (node.primitive in ("map", "reshape") and is_only_reader):
            after_anchor.add(position)
    small = {k for k, node in enumerate(nodes) if node.primitive == "map" and math.prod(node.shape) <= _LIGHT}
    return small - after_anchor


def _taken_in(node: Node, uses: set[_Use], is_light: bool) -> set[_Use] | None:
    """A node is computed in its one reader. If that costs less than a kernel of its own, it is computed in each."""
    if any(use.needs_memory for use in uses):
        return None
    if len({(use.kernel, use.path) for use in uses}) == 1 and (
        node.primitive == "pad" or all(u.repeats == 1 for u in uses)
    ):
        return uses
    is_cheap = node.primitive == "map" and node.params not in _SLOW and len(uses) < 8
    if is_cheap and all(use.repeats >= 8 and use.spent < _MOST_REPEATED for use in uses):
        return {use._replace(spent=use.spent + 1) for use in uses}
    if is_light and len(uses) <= 4 and all(use.repeats == 1 and use.spent < _MOST_REPEATED for use in uses):
        return {use._replace(spent=use.spent + 1) for use in uses}
    return None


def _onward(nodes: list[Node], position: int, number: int, uses: set[_Use], target: Target) -> set[_Use]:
    """How a node's uses reach one of its operands."""
    node = nodes[position]
    if node.primitive in ("index", "keep", "map", "reshape") or (node.primitive == "take" and number == 1):
        return uses
    size, own = (math.prod(shape) for shape in (node.shape, nodes[node.operands[number]].shape))
    repeats = -(-size // max(own, 1)) if node.primitive == "restride" else 2 if node.primitive == "take" else 1
    is_operand_of_product = node.primitive == "matmul" and not (
        target.is_cpu and number == (0 if node.params else 1) and node.shape[1] <= _PACKED_ONCE
    )
    return {
        _Use(
            use.kernel,
            (position, number, use.path),
            use.repeats * repeats,
            use.spent,
            use.needs_memory or is_operand_of_product,
        )
        for use in uses
    }
