"""Records the graph of a run, with one stage for each op, so that times and faults can be attributed to ops."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from ir.analysis.effects import is_transitively_dead
from ir.analysis.subgraph import is_control
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.algebra.arrays import reduce_with
from kernels.definitions.values import Replicated, TracedValue
from kernels.lowering.errors import LoweringError
from kernels.lowering.limits import MAX_OPS, TOO_MANY_OPS
from kernels.lowering.listener import Dispatch
from kernels.lowering.scope import Iteration, Scope
from kernels.primitives.dtypes import ShapeError
from kernels.primitives.graph import Graph, GraphBuilder, nested_graphs
from kernels.primitives.regions import open_regions, refuse_to_roll, take_rolled
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import Trap, listening
from kernels.reference.concretize import concretize


class StageOrigin(NamedTuple):
    """A StageOrigin is the op that a stage of the graph was lowered from, with the calls and loops around it."""

    op: Op
    callers: tuple[Op, ...]
    values: tuple[Value, ...]  # There is one for each of the stage's results.
    iterations: tuple[Iteration, ...] = ()
    refusals: tuple[tuple[int, str], ...] = ()  # Each is a node that is true if the real op would fail, and the reason.


class StageRecorder:
    """A StageRecorder is the listener of a run. `origins[k]` describes the stage whose number is `k`."""

    def __init__(self) -> None:
        self.builder = GraphBuilder()
        self.origins: list[StageOrigin] = []
        self._in_regions: dict[Graph, list[StageOrigin]] = {}
        self._count = 0  # This counts the stages, those in regions too.
        self._conditions: list[Tensor] = []  # These are the conditions of the traps in all stages.
        self._traps: list[Trap] = []  # These are not in a stage yet.
        self._op: Op | None = None  # This is the op whose lowering was called last.
        self._is_in_callee = False

    def recording_traps(self) -> AbstractContextManager[None]:
        """Makes each op that its framework refuses on some inputs also compute whether these are such inputs."""
        return listening(self._on_trap)

    def finish(self, inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> Graph:
        """Returns the graph. The conditions of the traps follow its outputs."""
        graph = self.builder.finish(inputs, [*outputs, *self._conditions])
        self.number_regions(graph, self.origins)
        return graph

    def take(self) -> tuple[GraphBuilder, list[StageOrigin]]:
        """Returns the stages recorded so far, and starts a new graph."""
        recorded = self.builder, self.origins
        self.builder, self.origins, self._conditions, self._count = GraphBuilder(), [], [], 0
        return recorded

    def number_regions(self, graph: Graph, origins: list[StageOrigin]) -> None:
        """Numbers the stages in the regions of a finished graph, and appends their origins to those of its own."""
        for region in nested_graphs(graph) if self._in_regions else ():
            for position, origin in enumerate(self._in_regions.pop(region, ())):
                if len(origins) < len(graph.stages):  # The stage that only gives the outputs is of no op.
                    origins.append(origins[-1]._replace(values=(), refusals=()))
                region.stages[position] = region.stages[position]._replace(number=len(origins))
                origins.append(origin)

    def around_op(self, op: Op, operands: list[TracedValue], scope: Scope, dispatch: Dispatch) -> list[TracedValue]:
        if scope.callers and self._count > MAX_OPS:  # A recursion shows its size only as it is lowered.
            raise LoweringError(scope.callers[-1], TOO_MANY_OPS)
        self._op, self._is_in_callee = op, bool(scope.callers)
        return dispatch(op, operands)

    def after_op(self, op: Op, scope: Scope, written: Sequence[tuple[Value, Tensor]], is_leaf: bool) -> None:
        named: list[tuple[Value, Tensor]] = []
        copies: list[Tensor] = []
        for value in op.results:
            result = None if is_control(value) else scope.values[value]
            if isinstance(result, Tensor):
                named.append((value, result))
            elif isinstance(result, Replicated):
                copies += [copy for copy in result.copies if isinstance(copy, Tensor)]
        named += written
        tensors = [tensor for _, tensor in named]
        traps, self._traps = self._traps, []
        builder, origins = self.builder, self.origins
        if regions := open_regions():
            builder, origins = regions[-1], self._in_regions.setdefault(regions[-1].graph, [])
        copies += take_rolled()
        if not is_leaf and origins and not traps and builder.holds([*tensors, *copies]):
            return  # The stages of its body compute all that it gives.
        conditions = [trap.condition for trap in traps]
        builder.add_stage([*tensors, *copies, *conditions])
        self._conditions += conditions
        refusals = tuple([(builder.add([trap.condition])[0], trap.reason) for trap in traps])
        values = tuple([value for value, _ in named])
        origins.append(StageOrigin(op, scope.callers, values, scope.iterations, refusals))
        self._count += 1

    def _on_trap(self, build_condition: Callable[[], Tensor], reason: str) -> None:
        op = self._op
        if op is None or not op.has_trait(Trait.CHECKS_OPERANDS):
            return
        if self._is_in_callee and is_transitively_dead(op):  # TensorFlow prunes a function before it runs it.
            return
        condition = build_condition()
        condition = reduce_with("or", condition, range(condition.rank))
        if not condition.is_fixed:
            refuse_to_roll()
            self._traps.append(Trap(condition, reason))
        elif concretize(condition):
            raise ShapeError(reason.replace(op.name, "it", 1))
