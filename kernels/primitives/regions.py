"""Traces the body of a loop, or a branch, into a graph of its own. A loop that is lowered so is rolled, not unrolled.

Lowerings are plain Python, and may use any tensor or mutable `Cell` that they can reach. A region finds out which, so
that its Loop or Case can take them as operands.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from kernels.primitives.dtypes import BOOL, I64
from kernels.primitives.graph import Graph, GraphBuilder
from kernels.primitives.nodes import PLACEHOLDER, Arange, Case, Constant, Loop, Poison, Primitive, Result
from kernels.primitives.tensor import Tensor, next_serial

# This has the results of the Loops and Cases that are in no stage yet. It is None where loops are unrolled.
_unstaged: ContextVar[list[Tensor] | None] = ContextVar("unstaged", default=None)
_innermost: ContextVar[Region | None] = ContextVar("innermost", default=None)


class CannotRoll(Exception):
    """The body of `region` cannot be lowered once for all the ways in which it runs."""

    def __init__(self, region: Region, parameters: Collection[Tensor] = (), cuts: Sequence[int] = ()) -> None:
        self.region = region
        self.parameters = parameters  # It could be, if these parameters had the same values in every iteration.
        self.cuts = cuts  # It could be, if the loop were split before these iterations.


@contextmanager
def rolling(is_on: bool = True) -> Iterator[None]:
    """Has loops and branches lowered to primitives. Only a run does so, since a check follows one path at a time."""
    token = _unstaged.set([] if is_on else None)
    try:
        yield
    finally:
        _unstaged.reset(token)


def is_rolling() -> bool:
    return _unstaged.get() is not None


def take_rolled() -> list[Tensor]:
    """Returns the results of the Loops and Cases that were made in the present region since the last call."""
    unstaged = _unstaged.get() or []
    taken = list(unstaged)
    unstaged.clear()
    return taken


def open_regions() -> list[Region]:
    """Returns the regions that are being traced, the outermost first."""
    region = _innermost.get()
    return list(region.nest) if region else []


def refuse_to_roll() -> None:
    """Has the host follow all the loops and branches around the present op, which does what no region can hold."""
    if regions := open_regions():
        raise CannotRoll(regions[0])


class Region(GraphBuilder):
    """A Region is a loop's body or a branch. What is made inside its `with` block belongs to its graph."""

    def __init__(self, is_loop: bool, owner: object = None, trip_count: int | None = None) -> None:
        super().__init__()
        self.nest: tuple[Region, ...] = (*open_regions(), self)
        self.is_loop = is_loop
        self.owner = owner  # This is the op that it is lowered from, if it is a region of the IR.
        self.trip_count = trip_count  # This is None unless it is known.
        self.is_parallel = False  # The program says that its iterations may run in any order.
        self.first_number = 0  # Reports add this to the counter, as a part of the loop may have run before it.
        self.parameters: dict[Tensor, None] = {}
        self.entered: dict[Cell, tuple[Tensor, Tensor]] = {}  # Each cell has its value outside, and its first inside.
        self.written: dict[Cell, Tensor] = {}  # Each cell that it changes has its last value, once the region ends.
        self._start = next_serial()
        self.counter = self.parameter_like(Tensor(PLACEHOLDER, (), (), I64))

    def __enter__(self) -> Region:
        self._tokens = _innermost.set(self), _unstaged.set([])
        return self

    def __exit__(self, *exception: object) -> None:
        _innermost.reset(self._tokens[0])
        _unstaged.reset(self._tokens[1])
        for cell, (outside, first) in self.entered.items():
            if (last := cell.leave(outside)) is not first:
                self.written[cell] = last

    def parameter_like(self, x: Tensor) -> Tensor:
        """Makes the tensor that stands for a value which may differ in each iteration."""
        parameter = Tensor(PLACEHOLDER, (), x.shape, x.dtype)
        self.parameters[parameter] = None
        return parameter

    def is_captured(self, tensor: Tensor) -> bool:
        if tensor.primitive.is_data:
            return tensor not in self.parameters and not _is_literal(tensor)
        return tensor.serial < self._start and not _is_literal(tensor)

    def captures(self, outputs: Sequence[Tensor]) -> list[Tensor]:
        """Adds the outputs, and returns the tensors from outside that the graph uses."""
        self.finish([], outputs)
        return [
            tensor
            for tensor, node in zip(self.tensors, self.graph.nodes, strict=True)
            if node.is_input and tensor not in self.parameters
        ]

    def _next_number(self) -> None:
        return None


def _is_literal(tensor: Tensor) -> bool:
    """Says whether a kernel can write the tensor's elements in its source, so that each region may have a copy."""
    while tensor.primitive.is_view or isinstance(tensor.primitive, Poison):
        tensor = tensor.operands[0]
    return isinstance(tensor.primitive, Arange) or (isinstance(tensor.primitive, Constant) and tensor.size <= 1)


class Cell:
    """A Cell is mutable state that holds a tensor. A loop carries each cell that its body writes.

    It belongs to the region that it is made in, unless it `is_global`, or `home` counts the regions around it. If it
    `is_steady`, a loop sees the very tensor that it held before, and so cannot write it.
    """

    def __init__(
        self, value: Tensor, is_global: bool = False, is_steady: bool = False, home: int | None = None
    ) -> None:
        self._value = value
        self._is_steady = is_steady
        if home is None:
            home = 0 if is_global else len(open_regions())
        self._home = home
        self._depth = home  # So many of the open regions have their own value.

    def read(self) -> Tensor:
        for region in open_regions()[self._depth :]:
            outside = self._value
            if region.is_loop and not self._is_steady:
                self._value = region.parameter_like(outside)
            region.entered[self] = outside, self._value
            self._depth += 1
        return self._value

    def write(self, value: Tensor) -> None:
        old = self.read()
        for region in open_regions()[self._home :]:
            if (self._is_steady and region.is_loop) or (value.shape, value.dtype) != (old.shape, old.dtype):
                raise CannotRoll(region)
        self._value = value

    def leave(self, outside: Tensor) -> Tensor:
        """Goes back to its value outside the innermost region, and returns its last value inside."""
        last, self._value = self._value, outside
        self._depth -= 1
        return last


def make_loop(
    body: Region,
    count: Tensor,
    go: tuple[Tensor, Tensor],
    carried: Sequence[tuple[Tensor, Tensor, Tensor]],
    is_declared_parallel: bool = False,
) -> list[Tensor]:
    """Makes the Loop of a traced body, updates the cells that it writes, and returns the last carried values.

    `go` has its first and its next value. Each of `carried` has a first value, its parameter and its next value.
    """
    cells = [(outside, first, body.written.get(cell, first)) for cell, (outside, first) in body.entered.items()]
    states = [state for state in (*carried, *cells) if state[1] in body.parameters]
    if any((first.shape, first.dtype) != (last.shape, last.dtype) for first, _, last in states):
        raise CannotRoll(body)
    changing = [(first, parameter, last) for first, parameter, last in states if last is not parameter]
    invariant = {parameter: first for first, parameter, last in states if last is parameter}
    parameters = [parameter for _, parameter, _ in changing]
    captured = body.captures([go[1], *(last for _, _, last in changing)])
    body.graph.inputs = body.add([body.counter, *parameters, *invariant, *captured])
    firsts = [first for first, _, _ in changing]
    operands = [count, go[0], *firsts, *invariant.values(), *captured]
    results = _results(Loop(body.graph, is_declared_parallel), operands, firsts)
    finals = invariant | dict(zip(parameters, results, strict=True))
    for cell in body.written:
        cell.write(finals[body.entered[cell][1]])
    return [finals[parameter] for _, parameter, _ in carried]


def make_case(number: Tensor, branches: Sequence[tuple[Region, Sequence[Tensor]]]) -> list[Tensor]:
    """Makes the Case of traced branches and their results, updates the cells that they write, and returns its results.

    `number` is an i64 that is sure to be that of a branch.
    """
    cells = list(dict.fromkeys(cell for region, _ in branches for cell in region.written))
    rows = [[*results, *(region.written.get(cell) or cell.read() for cell in cells)] for region, results in branches]
    if len({tuple((x.shape, x.dtype) for x in row) for row in rows}) > 1:
        raise CannotRoll(branches[0][0])
    regions = [region for region, _ in branches]
    captured = list(dict.fromkeys(x for region, row in zip(regions, rows, strict=True) for x in region.captures(row)))
    graphs: list[Graph] = []
    for region in regions:
        used = {x for x, node in zip(region.tensors, region.graph.nodes, strict=True) if node.is_input}
        region.graph.inputs = region.add(x if x in used else region.parameter_like(x) for x in captured)
        graphs.append(region.graph)
    results = _results(Case(tuple(graphs)), [number, *captured], rows[0])
    own = len(results) - len(cells)
    for cell, result in zip(cells, results[own:], strict=True):
        cell.write(result)
    return results[:own]


def _results(primitive: Primitive, operands: Sequence[Tensor], like: Sequence[Tensor]) -> list[Tensor]:
    whole = Tensor(primitive, tuple(operands), (0,), BOOL)
    results = [Tensor(Result(number), (whole,), x.shape, x.dtype) for number, x in enumerate(like)]
    if (unstaged := _unstaged.get()) is not None:
        unstaged += results
    return results
