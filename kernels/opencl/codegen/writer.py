"""Writes the body of one kernel, which can compute any element of a fusion group from the group's buffers."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import assert_never

from kernels.opencl.codegen import scalars, storage
from kernels.opencl.codegen.group import FusionGroup, TakeWithin, buffer_name
from kernels.opencl.codegen.index import LANE, Index
from kernels.opencl.codegen.storage import STORAGE, c_type
from kernels.primitives.dtypes import I32
from kernels.primitives.nodes import (
    Arange,
    AsIndex,
    Body,
    Case,
    Concatenate,
    Constant,
    Loop,
    Map,
    Materialize,
    Matmul,
    Node,
    Pad,
    Placeholder,
    Poison,
    Put,
    Reduce,
    Reshape,
    Restride,
    Result,
    RuntimeScalar,
    Take,
)


class KernelWriter:
    """A KernelWriter collects lines of scalar code, and reuses each element that is already in scope."""

    def __init__(self, nodes: FusionGroup) -> None:
        self.nodes, self.root = nodes, len(nodes) - 1
        self._lines: list[str] = []
        self._depth = 1
        self._known: dict[tuple[object, ...], str] = {}
        self._held: dict[int, tuple[str, Index]] = {}
        self._count = 0

    def source(self) -> str:
        """Returns the kernel's text from its opening parenthesis on."""
        buffers = (node for node in self.nodes if node.is_input)
        parameters = [f"global const {STORAGE[node.dtype.name]} *{buffer_name(node)}" for node in buffers]
        parameters.append(f"global {STORAGE[self.nodes[-1].dtype.name]} *restrict out")
        return f"({', '.join(parameters)}) {{\n" + "\n".join(self._lines) + "\n}\n"

    def line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    def let(self, type: str, expression: str, is_mutable: bool = False) -> str:
        self._count += 1
        self.line(f"{'' if is_mutable else 'const '}{type} v{self._count} = {expression};")
        return f"v{self._count}"

    def number(self, expression: object, limit: int) -> Index:
        """Declares an integer that is at least 0 and below `limit`, and returns it as an index."""
        return Index.variable(self.let("int", str(expression)), limit) if limit > 1 else Index()

    def array(self, type: str, size: int, space: str = "") -> str:
        """Declares an array, aligned for the widest vector that is read from it. In local memory that is `double4`."""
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
        """Writes a loop and yields its variable, which stays below `count`, and below any `stop`."""
        if count == 1 and start == 0 and stop is None:
            yield Index()
            return
        name = f"k{self._depth}"
        if unrolls is not None:
            self.line("#pragma unroll" if unrolls else "#pragma unroll 1")
        with self.block(f"for (int {name} = {start}; {name} < {count if stop is None else stop}; {name} += {step})"):
            yield Index.variable(name, count)

    def hold(self, position: int, array: str, at: Index) -> None:
        """Notes that from here on, the current element of a node is in a private array."""
        self._held[position] = array, at

    def through_views(self, position: int, index: Index) -> tuple[int, Index]:
        """Returns the first node behind any views of this one, and the index of the same element in it."""
        while True:
            node = self.nodes[position]
            if isinstance(node.primitive, Restride):
                index = Index.combine(index.coordinates(node.shape), node.primitive.strides, node.primitive.offset)
            elif not isinstance(node.primitive, (Reshape, Materialize)):
                return position, index
            position = node.operands[0]

    def element(self, position: int, index: Index) -> str:
        """Returns the name of a variable that holds one element of a node."""
        position, index = self.through_views(position, index)
        if (position, index) not in self._known:
            node = self.nodes[position]
            if position in self._held:
                array, at = self._held[position]
                expression = storage.rounded(f"{array}[{at}]", node.dtype)
            else:
                expression = self._expression(node, index)
            self._known[position, index] = self.let(c_type(node.dtype), expression)
        return self._known[position, index]

    def combine(self, body: Body, arguments: Sequence[str]) -> list[str]:
        """Inlines the body of a reduction or a scatter, and returns the variables that hold its results."""
        names = dict(zip(body.inputs, arguments, strict=True))
        for position, node in enumerate(body.nodes):
            match node.primitive:
                case Constant(value):
                    names[position] = self.let(c_type(node.dtype), storage.literal(value))
                case Map(function):
                    operands, source = [names[k] for k in node.operands], body.nodes[node.operands[-1]].dtype
                    expression = scalars.expression(function, operands, source, node.dtype)
                    names[position] = self.let(c_type(node.dtype), expression)
        return [names[position] for position in body.outputs]

    def _expression(self, node: Node, index: Index) -> str:
        """Returns the C for one element of a node, after writing any statements that it needs."""
        primitive = node.primitive
        match primitive:
            case Placeholder():
                return storage.loaded(f"{buffer_name(node)}[{index}]", node.dtype)
            case Map():
                operands = [self.element(operand, index) for operand in node.operands]
                return scalars.expression(primitive.function, operands, self.nodes[node.operands[-1]].dtype, node.dtype)
            case Constant():
                return storage.literal(primitive.value.reshape(()))
            case Arange():
                return scalars.expression("convert", [self.let("int", str(index))], I32, node.dtype)
            case Take():
                return self._take(node, index)
            case Pad():
                x, fill = node.operands
                is_inside, inner = self._unpadded(node, primitive, index.coordinates(node.shape), is_vector=False)
                return f"{is_inside} ? {self.element(x, inner)} : {self.element(fill, Index())}"
            case Concatenate():
                coordinates = index.coordinates(node.shape)
                return self._part_at(node, primitive.axis, coordinates, c_type(node.dtype), self.element)
            case (
                Reshape()
                | Restride()
                | Materialize()
                | AsIndex()
                | RuntimeScalar()
                | Matmul()
                | Put()
                | Reduce()
                | Poison()
                | Loop()
                | Case()
                | Result()
            ):
                # A view is looked through, a step number has a buffer, an anchor is held, and no run has poison.
                raise TypeError(f"a kernel has no expression for {type(primitive).__name__}")
            case _:
                assert_never(primitive)

    def _take(self, node: Node, index: Index) -> str:
        x, offsets = node.operands
        size = math.prod(self.nodes[x].shape)
        offset = self.element(offsets, index)
        if not isinstance(node.primitive, TakeWithin):
            offset = self.let("int", f"clamp({offset}, 0L, {size - 1}L)")
        return self.element(x, Index.variable(offset, size))

    def _unpadded(self, node: Node, pad: Pad, coordinates: list[Index], is_vector: bool) -> tuple[str, Index]:
        """Returns a test that an element, or all of a vector, is not padding, and the nearest index that is not."""
        shape, tests, inner = self.nodes[node.operands[0]].shape, [], []
        for coordinate, size, padding in zip(coordinates, shape, pad.paddings, strict=True):
            if any(padding):
                step = padding.interior + 1
                lanes = Index(tuple(term for term in coordinate.terms if term.variable == LANE and is_vector))
                reach = sum(term.factor * (term.limit - 1) for term in lanes.terms)
                shifted = self.let("int", f"{coordinate.first_lane if reach else coordinate} + {-padding.low}")
                nearest = self.let("int", f"clamp({shifted} / {step}, 0, {size - 1 - reach})")
                tests.append(f"{nearest} * {step} == {shifted}")
                coordinate = Index.variable(nearest, size - reach).scaled(1, lanes)
            inner.append(coordinate)
        return " && ".join(tests), Index.at(inner, shape)

    def _part_at(
        self,
        node: Node,
        axis: int,
        coordinates: list[Index],
        type: str,
        read: Callable[[int, Index], str],
        lanes: int = 1,
    ) -> str:
        """Reads from the right operand of a concatenation. With `lanes`, no vector may lie across two operands."""
        shapes = [self.nodes[part].shape for part in node.operands]
        along = self.let("int", str(coordinates[axis].first_lane if lanes > 1 else coordinates[axis]))
        result = self.let(type, "0", is_mutable=True)
        for part, shape, end in zip(node.operands, shapes, accumulate(s[axis] for s in shapes), strict=True):
            start = end - shape[axis]
            with self.block(f"if ({along} >= {start} && {along} < {end})"):
                within = Index.variable(f"(({along} - {start}) / {lanes})", shape[axis] // lanes)
                coordinates[axis] = within.scaled(lanes, Index.variable(LANE, lanes))
                self.line(f"{result} = {read(part, Index.at(coordinates, shape))};")
        return result
