"""Lowers ops of the IR to a graph of primitives, by calling their definitions on tensors."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

import kernels.ops  # noqa: F401  (fills the registry)
from ir.analysis import subgraph
from ir.analysis.calls import library_function
from ir.analysis.constants import is_constant
from ir.analysis.effects import is_dead
from ir.analysis.frames import ENDLESS, MOST_ITERATIONS, Frame, grouped, is_back_edge
from ir.analysis.subgraph import origin
from ir.builtin.dense import ElidedError
from ir.builtin.types import Type
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait
from kernels.algebra import quantized
from kernels.algebra.arrays import fold, stack, unstack
from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import definition_of
from kernels.definitions.values import Dead, Replicated, TracedValue, Variable
from kernels.lowering.call_limits import MOST_OPS, TOO_MANY_OPS, CallLimits
from kernels.primitives.graph import Graph, GraphBuilder
from kernels.primitives.tensor import Array, ShapeError, Tensor, Unsupported
from kernels.primitives.undefined import Trap, listening
from kernels.reference.concretize import NeedsValues, concretize, concretizing

Feed = Callable[[Value, Type], Tensor]  # the input for a value, given its type or, for a variable, a guess at it
# A definition meets invalid IR as any Python function does: a short list, a missing key, a string for a number.
_CRASHES = (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError)
_MOST_UNROLLED = 5000  # stages, past which a loop runs in pieces


class LoweringError(Exception):
    """The op `is_invalid` if its operands do not suit it. `is_crash` means that its definition broke down."""

    def __init__(self, op: Op, reason: str, is_invalid: bool = False, is_crash: bool = False) -> None:
        super().__init__(f"{op.name} cannot run: {reason}")
        self.op, self.is_invalid, self.is_crash = op, is_invalid, is_crash
        self.outermost = op  # the op itself, or the call or loop that led to it


class Origin(NamedTuple):
    """The op behind a stage of the graph."""

    op: Op
    callers: tuple[Op, ...]
    values: tuple[Value, ...]  # one for each of the stage's results
    iterations: tuple[tuple[Op, int], ...] = ()  # of the loops around it, outermost first, counted from 0
    refusals: tuple[tuple[int, str], ...] = ()  # the nodes that are true if the real op would fail, and why it would


# Runs a piece of the graph, given the tensor behind each of its inputs, and gives its outputs.
Execute = Callable[[Graph, list[Tensor], list[Origin]], list[Array]]


class Tracer:
    """Without `execute`, it makes one graph, and raises `NeedsValues` if a branch or a shape depends on the inputs.

    With it, all that is pending runs whenever such a value is needed. Unless `is_whole`, the ops are a fragment on
    trial inputs: their stated types are not held to, and each handle is a variable of its own.
    """

    def __init__(
        self,
        functions: dict[str, Op],
        feed: Feed,
        is_whole: bool = True,
        execute: Execute | None = None,
        replicas: int = 1,
        arguments: Mapping[Value, Value] = {},
    ) -> None:
        self.origins: list[Origin] = []
        self.replicas = replicas
        self.draws = Counter[int]()
        self._builder = GraphBuilder()
        self._functions, self._feed, self._is_whole, self._execute = functions, feed, is_whole, execute
        self._items: dict[Value, TracedValue] = {}
        self._shared: dict[str, Variable] = {}
        self._callers: tuple[Op, ...] = ()
        self._orders: dict[Block, list[Op]] = {}
        self._dead: set[Op | str] = set()  # the ops on a path not taken, and their labels
        self._lowered = 0
        self._is_inlining = False
        self._arguments = arguments
        self._limits = CallLimits(functions)
        self._iterations: list[tuple[Op, int]] = []
        self._defining: Op | None = None  # the op whose definition was called last
        self._traps: list[Trap] = []  # of the op that is being lowered
        self._refusals: list[Tensor] = []

    def refusing(self) -> AbstractContextManager[None]:
        """Meanwhile, each op that its framework refuses on some inputs also computes whether these are such inputs."""
        return listening(self._note_trap)

    def run(self, ops: Iterable[Op]) -> None:
        ops = list(ops)
        unmade = {result for op in ops if not is_back_edge(op) for result in op.results}
        with concretizing(lambda tensor: self.flush([tensor])[0]):
            for op in grouped(ops):
                if isinstance(op, Frame):
                    self._loop(op)
                    unmade.difference_update(result for member in (*op.entries, *op.body) for result in member.results)
                    continue
                try:
                    if not unmade.isdisjoint(map(origin, op.operands)):
                        raise Unsupported("it is on a cycle")
                    self._lower(op)
                except LoweringError as error:
                    error.outermost = op
                    raise
                except Unsupported as error:
                    raise LoweringError(op, str(error)) from None
                except ValueError as error:
                    raise LoweringError(op, str(error), is_invalid=isinstance(error, ShapeError)) from None
                except _CRASHES as error:
                    reason = (
                        f"our definition of it raised {error!r}. If the op is valid, that is a fault in IR Explorer"
                    )
                    raise LoweringError(op, reason, is_crash=True) from None
                unmade.difference_update(op.results)

    def item(self, value: Value) -> TracedValue:
        value = origin(value)
        if value not in self._items:
            passed = self._arguments.get(value)
            self._items[value] = self.item(passed) if passed else self._input(value)
        return self._items[value]

    def tensors(self, value: Value) -> list[Tensor]:
        """A value as outputs: a tuple gives its members, and replicas are stacked."""
        return as_tensors(self.item(value))

    def graph(self, inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> Graph:
        """The conditions of the refusals follow the outputs."""
        return self._builder.finish(inputs, [*outputs, *self._refusals])

    def flush(self, wanted: Sequence[Tensor] = ()) -> list[Array]:
        """Run what is pending. Its results become inputs of what follows."""
        if self._execute is None:
            raise NeedsValues(wanted)
        builder, origins = self._builder, self.origins
        self._builder, self.origins, self._refusals = GraphBuilder(), [], []
        results = [builder.tensors[k] for stage in builder.graph.stages for k in stage.results]
        outputs = list(dict.fromkeys(t for t in (*results, *wanted) if not t.is_constant or t in wanted))
        graph = builder.finish([], outputs)
        inputs = [tensor for tensor in builder.tensors if tensor.is_input]
        graph.inputs = builder.add(inputs)
        arrays = dict(zip(outputs, self._execute(graph, inputs, origins), strict=True))
        for tensor, array in arrays.items():
            tensor.settle(array)
        return [arrays[tensor] for tensor in wanted]

    def pace(self) -> None:
        """A loop calls this on each turn, so that a long one is not held unrolled."""
        if len(self.origins) > _MOST_UNROLLED:
            self.flush()

    @contextmanager
    def iteration(self, loop: Op, number: int) -> Iterator[None]:
        """What is lowered meanwhile belongs to that iteration of the loop."""
        self._iterations.append((loop, number))
        try:
            yield
        finally:
            self._iterations.pop()

    def branch(self, op: Op, selector: Tensor, count: int) -> int:
        """Which of its `count` ways an op takes."""
        return way_of(concretize(selector), count)

    def draw(self, op: Op) -> int:
        """A seed that differs between ops, and between the turns of a loop."""
        self.draws[op.preorder] += 1
        return op.preorder << 20 | self.draws[op.preorder]

    def require(self, op: Op, condition: Tensor, failure: str) -> None:
        if not concretize(condition):
            raise Unsupported(failure)

    def body_of(self, name: str) -> Block:
        if name not in self._functions:
            raise Unsupported(f"the module has no body for @{name}")
        return self._functions[name].body

    def call(self, caller: Op, name: str, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        if len(self.origins) > MOST_OPS:  # A recursion shows its size only as it runs.
            raise LoweringError(caller, TOO_MANY_OPS)
        outer = self._items, self._callers, self._dead
        self._items, self._callers, self._dead = {}, (*self._callers, caller), set()
        try:
            with self._limits.calling(name, depth=len(self._callers)):
                return self.block(self.body_of(name), arguments)
        finally:
            self._items, self._callers, self._dead = outer

    def inline(self, block: Block, arguments: Sequence[Tensor]) -> list[Tensor]:
        """Lower a region as a part of the op that holds it, with no stages of its own."""
        outer = self._items, self._is_inlining
        used = (value for op in block for value in subgraph.uses(op))
        self._items, self._is_inlining = {value: self._items[value] for value in used if value in self._items}, True
        try:
            with listening(None):  # The body of a reduction may hold only arithmetic.
                return [tensor for item in self.block(block, arguments) for tensor in as_tensors(item)]
        finally:
            self._items, self._is_inlining = outer

    def block(self, block: Block, arguments: Sequence[TracedValue]) -> list[TracedValue]:
        """Runs a region from this block on, and gives what it returns."""
        visits: dict[Block, int] = {}
        for _ in range(MOST_ITERATIONS):
            if len(arguments) != len(block.arguments):
                raise ShapeError(f"the body takes {len(block.arguments)} arguments, but is given {len(arguments)}")
            self._items.update(zip(block.arguments, arguments, strict=True))
            if block not in self._orders:
                ops = [op for op in subgraph.unwrapped(block) if not op.successors]
                self._orders[block] = subgraph.in_order(set(ops), ops)
            visits[block] = visits.get(block, -1) + 1
            if visits[block] and block.last:
                with self.iteration(block.last, visits[block]):
                    self.run(self._orders[block])
            else:
                self.run(self._orders[block])
            if block.last is None or not block.last.successors:
                return [self.item(value) for value in subgraph.returned_by(block)]
            block, arguments = self._jump(block.last, block.region.blocks)
            self.pace()
        raise Unsupported(ENDLESS)

    def _jump(self, op: Op, blocks: list[Block]) -> tuple[Block, Sequence[TracedValue]]:
        """The definition of a branch gives the number of the successor to take, and then its arguments."""
        if reason := why_not(op):
            raise LoweringError(op, reason)
        taken, *arguments = self._results(op, op.operands, list(map(self.item, op.operands)))
        successor = next((block for block in blocks if block.label == op.successors[taken]), None)
        if successor is None:
            raise LoweringError(op, f"there is no block {op.successors[taken]}", is_invalid=True)
        return successor, arguments

    def _loop(self, frame: Frame) -> None:
        """Each turn, a `Merge` takes whichever of its entry and its back edge is alive."""
        carried = [(op if op.results else op.operands[0].producer or op).results[0] for op in frame.back_edges]
        for op in frame.entries:
            self._lower(op)
        self._items.update(dict.fromkeys(carried, Dead()))
        for number in range(MOST_ITERATIONS):
            with self.iteration(frame.entries[0], number):
                self.run(frame.body)
            sent = [self.item(op.operands[0 if op.results else 1]) for op in frame.back_edges]
            sent = [Dead() if self._awaits_dead(op) else item for op, item in zip(frame.back_edges, sent, strict=True)]
            self._items.update(zip(carried, sent, strict=True))
            if all(isinstance(item, Dead) for item in sent):
                return
            self._items.update((op.results[0], Dead()) for op in frame.entries if not op.get("is_constant"))
            self.pace()
        raise LoweringError(frame.entries[0], ENDLESS)

    def _awaits_dead(self, op: Op) -> bool:
        return bool(self._dead) and not self._dead.isdisjoint([*op.controls, *subgraph.awaited(op)])

    def _input(self, value: Value) -> TracedValue:
        if value.type.is_resource:
            variable = Variable(lambda hint: self._feed(value, hint))
            name = value.producer.get("shared_name") if value.producer and self._is_whole else None
            return self._shared.setdefault(name, variable) if name else variable
        if subgraph.is_control(value) or value.type.element.endswith("token") or value.type.text == "none":
            return None
        tensor = self._feed(value, value.type)
        is_stacked = self.replicas > 1 and value.type.shape is not None and tensor.rank > len(value.type.shape)
        return Replicated(tuple(unstack(tensor, 0))) if is_stacked else tensor

    def _is_given(self, op: Op) -> bool:
        return op.has_trait(Trait.GRAPH_INPUT) or op.has_trait(Trait.VARIABLE_HANDLE) or is_elided(op)

    def _lower(self, op: Op) -> None:
        if self._is_given(op):
            return  # an input, made when first used
        values = [value for value in op.operands if not subgraph.is_control(value)]
        operands = list(map(self.item, values))
        variables = [
            (v, item, item.writes) for v, item in zip(values, operands, strict=True) if isinstance(item, Variable)
        ]
        self._lowered += not self._is_inlining  # an inlined body is a part of the op that holds it
        before = self._lowered
        made = [value for value in op.results if not subgraph.is_control(value)]
        dead = [isinstance(item, Dead) for item in operands]
        if all(dead) if op.has_trait(Trait.MERGE) else any(dead) or self._awaits_dead(op):
            self._dead.update([op, op.label or op])
            self._items.update(dict.fromkeys(made, Dead()))
            return
        self._dead.difference_update([op, op.label])
        results = self._results(op, values, operands)
        if len(results) != len(made):
            raise ShapeError(f"it gives {len(results)} results, but has {len(made)}")
        for value, result in zip(made, results, strict=True):
            if self._is_whole and isinstance(result, Tensor) and not _fits(result, value.type):
                raise ShapeError(f"it gives {result}, but its type says {value.type}")
            self._items[value] = result
        if not self._is_inlining:
            self._add_stage(op, made, variables, is_leaf=self._lowered == before)

    def _add_stage(
        self, op: Op, made: list[Value], variables: list[tuple[Value, Variable, int]], is_leaf: bool
    ) -> None:
        """`variables` are those that the op took, each with the number of writes that it had had."""
        results = [self._items[value] for value in made]
        shown = [(value, item) for value, item in zip(made, results, strict=True) if isinstance(item, Tensor)]
        shown += [(origin(v), item.value) for v, item, writes in variables if item.value and item.writes > writes]
        others = [t for item in results if isinstance(item, Replicated) for t in item.copies if isinstance(t, Tensor)]
        traps, self._traps = self._traps, []
        is_leaf = is_leaf or not self.origins or bool(traps)
        if is_leaf or not self._builder.holds([tensor for _, tensor in shown]):  # or else its body's stages are its own
            conditions = [trap.condition for trap in traps]
            self._builder.add_stage([*(tensor for _, tensor in shown), *others, *conditions])
            self._refusals += conditions
            refusals = tuple((self._builder.add([trap.condition])[0], trap.reason) for trap in traps)
            values = tuple(value for value, _ in shown)
            self.origins.append(Origin(op, self._callers, values, tuple(self._iterations), refusals))

    def _note_trap(self, build: Callable[[], Tensor], reason: str) -> None:
        if self._defining and self._defining.has_trait(Trait.CHECKS_OPERANDS):
            if self._callers and is_dead(self._defining):  # TensorFlow prunes a function before it runs it.
                return
            condition = build()
            condition = fold("or", condition, range(condition.rank))
            if not condition.is_fixed:
                self._traps.append(Trap(condition, reason))
            elif concretize(condition):
                raise ShapeError(reason.replace(self._defining.name, "it", 1))

    def _results(self, op: Op, values: list[Value], operands: list[TracedValue]) -> list[TracedValue]:
        definition, self._defining = definition_of(op.name), op
        if definition is None and (name := library_function(op)) in self._functions:
            return self.call(op, name, operands)
        if definition is None or op.is_opaque:
            raise Unsupported(why_not(op))
        if definition.is_raw:
            return definition.apply(LoweringContext(op, self), operands)
        if counts := [len(item.copies) for item in operands if isinstance(item, Replicated)]:
            each = (
                [item.copies[k] if isinstance(item, Replicated) else item for item in operands]
                for k in range(counts[0])
            )
            return [
                Replicated(copies) for copies in zip(*(self._results(op, values, own) for own in each), strict=True)
            ]
        if definition.is_on_bits:
            return definition.apply(LoweringContext(op, self), operands)
        # A quantized op means what it does on the real numbers that its operands stand for.
        operands = [quantized.expressed(item, value.type) for value, item in zip(values, operands, strict=True)]
        results = definition.apply(LoweringContext(op, self), operands)
        types = [value.type for value in op.results] + [Type.of("none")] * len(results)
        return [quantized.stored(item, type, op.dialect) for item, type in zip(results, types, strict=False)]


def way_of(selector: Array, count: int) -> int:
    """A selector out of range takes the last way, so that of two ways any true value takes the second."""
    number = selector.item()
    return next((way for way in range(count - 1) if number == way), count - 1)


def why_not(op: Op) -> str:
    """Why an op cannot run whatever its operands, or nothing if it may."""
    if (
        op.has_trait(Trait.GRAPH_INPUT)
        or is_back_edge(op)
        or op.has_trait(Trait.VARIABLE_HANDLE)
        or (definition_of(op.name) and not op.is_opaque)
    ):
        return ""
    return "its custom syntax is not one that we know" if definition_of(op.name) else "we have no definition of it"


def as_tensors(item: TracedValue) -> list[Tensor]:
    if isinstance(item, tuple):
        return [tensor for member in item for tensor in as_tensors(member)]
    if isinstance(item, Replicated):
        return [stack(column, 0) for column in zip(*map(as_tensors, item.copies), strict=True)]
    if isinstance(item, Dead):
        raise Unsupported("an output is on a branch that these inputs do not take")
    if isinstance(item, Variable):
        return [item.read(Type.tensor(None, "f32"))]
    return [item] if isinstance(item, Tensor) else []


def _fits(tensor: Tensor, type: Type) -> bool:
    return "unknown" in type.element or (
        type.admits(tensor.shape) and type.dtype is not None and type.dtype == tensor.dtype
    )


def is_elided(op: Op) -> bool:
    """Whether it is a constant whose values the file leaves out."""
    try:
        if is_constant(op):
            op.get("value")
    except ElidedError:
        return True
    return False
