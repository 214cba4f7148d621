"""The body of one kernel: any element of any node of a fused group, computed from the group's buffers."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import numpy as np

from kernels.opencl.code import scalars, storage
from kernels.opencl.code.group import Body, Group
from kernels.opencl.code.index import LANE, Index
from kernels.opencl.code.storage import STORAGE, c_type
from kernels.primitives.graph import Node
from kernels.primitives.tensor import I32


class KernelWriter:
    """Each input among `nodes` is a buffer, whose number is its `params`. The last node is the kernel's result."""

    def __init__(self, nodes: Group) -> None:
        self.nodes, self.root = nodes, len(nodes) - 1
        self._lines: list[str] = []
        self._depth = 1
        self._known: dict[tuple[object, ...], str] = {}
        self._held: dict[int, tuple[str, Index]] = {}
        self._count = 0

    def source(self) -> str:
        """The kernel's text from its opening parenthesis on."""
        buffers = (node for node in self.nodes if node.primitive == "input")
        parameters = [f"global const {STORAGE[node.dtype.name]} *in{node.params}" for node in buffers]
        parameters.append(f"global {STORAGE[self.nodes[-1].dtype.name]} *restrict out")
        return f"({', '.join(parameters)}) {{\n" + "\n".join(self._lines) + "\n}\n"

    def line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    def let(self, type: str, expression: str, is_mutable: bool = False) -> str:
        self._count += 1
        self.line(f"{'' if is_mutable else 'const '}{type} v{self._count} = {expression};")
        return f"v{self._count}"

    def number(self, expression: object, limit: int) -> Index:
        """An integer from 0 to below `limit`, worked out here."""
        return Index.variable(self.let("int", str(expression)), limit) if limit > 1 else Index()

    def array(self, type: str, size: int, space: str = "") -> str:
        """It is aligned for the widest vector that is read from it, which in local memory is a `double4`."""
        self._count += 1
        self.line(f"{space} {type} v{self._count}[{size}] __attribute__((aligned({32 if space else 64})));".lstrip())
        return f"v{self._count}"

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        outer = dict(self._known)
        self.line(f"{header} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")
        self._known = outer

    @contextmanager
    def loop(
        self, count: int, stop: object = None, start: object = 0, step: int = 1, unrolls: bool | None = None
    ) -> Iterator[Index]:
        """Its variable stays below `count`, and below `stop` too if there is one."""
        if count == 1 and start == 0 and stop is None:
            yield Index()
            return
        name = f"k{self._depth}"
        if unrolls is not None:
            self.line("#pragma unroll" + " 1" * (not unrolls))
        with self.block(f"for (int {name} = {start}; {name} < {count if stop is None else stop}; {name} += {step})"):
            yield Index.variable(name, count)

    def hold(self, position: int, array: str, at: Index) -> None:
        """From here on, the element of a node that the kernel is working on is in a private array."""
        self._held[position] = array, at

    def through_views(self, position: int, index: Index) -> tuple[int, Index]:
        while (node := self.nodes[position]).primitive in ("keep", "reshape", "restride"):
            index = Index.combine(index.coordinates(node.shape), *node.params) if node.params else index
            position = node.operands[0]
        return position, index

    def element(self, position: int, index: Index) -> str:
        """The name of a variable that holds one element of a node."""
        position, index = self.through_views(position, index)
        if (position, index) not in self._known:
            node = self.nodes[position]
            held = self._held.get(position)
            made = (
                storage.rounded(f"{held[0]}[{held[1]}]", node.dtype)
                if held
                else getattr(self, f"_{node.primitive}")(node, index)
            )
            self._known[position, index] = self.let(c_type(node.dtype), made)
        return self._known[position, index]

    def combine(self, body: Body, arguments: Sequence[str]) -> list[str]:
        names = dict(zip(body.inputs, arguments, strict=True))
        for position, node in enumerate(body.nodes):
            if node.primitive == "constant":
                names[position] = self.let(c_type(node.dtype), self._constant(node, Index()))
            elif node.primitive == "map":
                operands, source = [names[k] for k in node.operands], body.nodes[node.operands[-1]].dtype
                names[position] = self.let(
                    c_type(node.dtype), scalars.expression(node.params, operands, source, node.dtype)
                )
        return [names[position] for position in body.outputs]

    # One method for each primitive that is computed element by element

    def _input(self, node: Node, index: Index) -> str:
        return storage.loaded(f"in{node.params}[{index}]", node.dtype)

    def _constant(self, node: Node, index: Index) -> str:
        return storage.literal(np.frombuffer(node.params, node.dtype).reshape(()))

    def _arange(self, node: Node, index: Index) -> str:
        return scalars.expression("convert", [self.let("int", str(index))], I32, node.dtype)

    def _map(self, node: Node, index: Index) -> str:
        operands = [self.element(operand, index) for operand in node.operands]
        return scalars.expression(node.params, operands, self.nodes[node.operands[-1]].dtype, node.dtype)

    def _take(self, node: Node, index: Index) -> str:
        x, offsets = node.operands
        size = math.prod(self.nodes[x].shape)
        offset = self.let("int", f"clamp({self.element(offsets, index)}, 0L, {size - 1}L)")
        return self.element(x, Index.variable(offset, size))

    def _pad(self, node: Node, index: Index) -> str:
        is_inside, inner = self._unpadded(node, index.coordinates(node.shape), is_wide=False)
        return f"{is_inside} ? {self.element(node.operands[0], inner)} : {self.element(node.operands[1], Index())}"

    def _unpadded(self, node: Node, coordinates: list[Index], is_wide: bool) -> tuple[str, Index]:
        """A test that a place, or all of a wide vector, is not padding, and the nearest index that is not."""
        shape, tests, inner = self.nodes[node.operands[0]].shape, [], []
        for coordinate, size, padding in zip(coordinates, shape, node.params, strict=True):
            if any(padding):
                step = padding.interior + 1
                lanes = Index(tuple(term for term in coordinate.terms if term.variable == LANE and is_wide))
                reach = sum(term.factor * (term.limit - 1) for term in lanes.terms)
                shifted = self.let("int", f"{coordinate.first_lane if reach else coordinate} + {-padding.low}")
                nearest = self.let("int", f"clamp({shifted} / {step}, 0, {size - 1 - reach})")
                tests.append(f"{nearest} * {step} == {shifted}")
                coordinate = Index.variable(nearest, size - reach).scaled(1, lanes)
            inner.append(coordinate)
        return " && ".join(tests), Index.at(inner, shape)

    def _concatenate(self, node: Node, index: Index) -> str:
        return self._part_at(node, index.coordinates(node.shape), c_type(node.dtype), self.element)

    def _part_at(
        self, node: Node, coordinates: list[Index], type: str, read: Callable[[int, Index], str], lanes: int = 1
    ) -> str:
        """With `lanes`, whole vectors lie along the axis, and none of them across two parts."""
        axis, shapes = node.params, [self.nodes[part].shape for part in node.operands]
        along, result = (
            self.let("int", str(coordinates[axis].first_lane if lanes > 1 else coordinates[axis])),
            self.let(type, "0", is_mutable=True),
        )
        for part, shape, end in zip(node.operands, shapes, accumulate(s[axis] for s in shapes), strict=True):
            start = end - shape[axis]
            with self.block(f"if ({along} >= {start} && {along} < {end})"):
                within = Index.variable(f"(({along} - {start}) / {lanes})", shape[axis] // lanes)
                coordinates[axis] = within.scaled(lanes, Index.variable(LANE, lanes))
                self.line(f"{result} = {read(part, Index.at(coordinates, shape))};")
        return result
