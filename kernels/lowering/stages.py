"""Records the graph of a run, with one stage for each op, so that times and faults can be attributed to ops."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from ir.analysis.effects import is_transitively_dead
from ir.analysis.subgraph import is_control
from ir.core import Op, Value
from ir.dialects.traits import Trait
from kernels.definitions.dialects import semantics_of
from kernels.definitions.values import Replicated, TracedValue
from kernels.lowering.errors import LoweringError
from kernels.lowering.faults import Digit, FaultLog, Record, Site, first_detail
from kernels.lowering.limits import MAX_OPS, TOO_MANY_OPS
from kernels.lowering.listener import Dispatch
from kernels.lowering.scope import Iteration, Scope
from kernels.primitives.dtypes import ShapeError, Unsupported
from kernels.primitives.graph import Graph, GraphBuilder, nested_graphs
from kernels.primitives.regions import Cell, Region, open_regions, take_rolled
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import Build, LocatedReason, LoopGuard, listening
from kernels.reference.concretize import concretize


class StageOrigin(NamedTuple):
    """A StageOrigin is the op that a stage of the graph was lowered from, with the calls and loops around it."""

    op: Op
    callers: tuple[Op, ...]
    values: tuple[Value, ...]  # There is one for each of the stage's results.
    iterations: tuple[Iteration, ...] = ()
    refusals: tuple[tuple[int, Record], ...] = ()  # Each is a node that holds faults, and how to read it.


class StageRecorder:
    """A StageRecorder is the listener of a run. `origins[k]` describes the stage whose number is `k`."""

    def __init__(self, is_strict: bool = False) -> None:
        """If it `is_strict`, every trap is recorded and all poison is marked, as a check needs."""
        self._is_strict = is_strict
        self.builder = GraphBuilder()
        self.origins: list[StageOrigin] = []
        self._in_regions: dict[Graph, list[StageOrigin]] = {}
        self._count = 0  # This counts the stages, those in regions too.
        self._log = FaultLog()
        self._records: dict[Record, Tensor] = {}  # Each that some stage writes has its last value.
        self._unstaged: dict[Record, Tensor] = {}  # These are in no stage yet.
        self._written: dict[Region, dict[Cell, None]] = {}  # Traps have written these since the region's last stage.
        self._active: list[tuple[Op, Scope]] = []  # These ops are being lowered, the outermost first.
        self._last: tuple[Op, Scope] | None = None
        self._depths: dict[Op, int] = {}  # Each op was last lowered in so many unrolled loops.

    @property
    def op(self) -> Op | None:
        """Returns the op that is being lowered. The outputs are read after the last."""
        return self._present()[0] if self._last else None

    def _present(self) -> tuple[Op, Scope]:
        assert self._last
        return self._active[-1] if self._active else self._last

    def recording_traps(self) -> AbstractContextManager[None]:
        """Makes accesses, and the ops that their framework refuses on some inputs, also compute whether they fail."""
        return listening(self._on_trap, marks_poison=self._is_strict, run=self)

    def guarding(self) -> AbstractContextManager[LoopGuard]:
        return self._log.guarding()

    def finish(self, inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> Graph:
        """Returns the graph. The records of faults follow its outputs."""
        self._stage_traps()
        graph = self.builder.finish(inputs, [*outputs, *self._records.values()])
        self.number_regions(graph, self.origins)
        return graph

    def take(self) -> tuple[GraphBuilder, list[StageOrigin]]:
        """Returns the stages recorded so far, and starts a new graph."""
        self._stage_traps()
        recorded = self.builder, self.origins
        self.builder, self.origins, self._records, self._count = GraphBuilder(), [], {}, 0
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
        self._last = op, scope
        self._active.append(self._last)
        self._depths[op] = len(scope.iterations)
        try:
            return dispatch(op, operands)
        finally:
            self._active.pop()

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
        builder, origins, records = self.builder, self.origins, {}
        if regions := open_regions():
            builder, origins = regions[-1], self._in_regions.setdefault(regions[-1].graph, [])
            copies += [cell.read() for cell in self._written.pop(regions[-1], ())]
        else:
            records = self._take_records()
        copies += take_rolled()
        if not is_leaf and origins and not records and builder.holds([*tensors, *copies]):
            return  # The stages of its body compute all that it gives.
        builder.add_stage([*tensors, *copies, *(words for words in records.values() if words not in copies)])
        values = tuple([value for value, _ in named])
        origins.append(StageOrigin(op, scope.callers, values, scope.iterations, self._placed(records)))
        self._count += 1

    def _take_records(self) -> dict[Record, Tensor]:
        records, self._unstaged = self._unstaged, {}
        return records if open_regions() else records | self._log.take_changed()

    def _placed(self, records: dict[Record, Tensor]) -> tuple[tuple[int, Record], ...]:
        """Returns the nodes of the records that the last stage writes."""
        self._records |= records
        return tuple(zip(self.builder.add(records.values()), records, strict=True)) if records else ()

    def _stage_traps(self) -> None:
        """Gives a stage to the traps that no op has come after."""
        if records := self._take_records():
            op, scope = self._present()
            self.builder.add_stage(records.values())
            self.origins.append(StageOrigin(op, scope.callers, (), scope.iterations, self._placed(records)))

    def require(self, op: Op, condition: Tensor, failure: str) -> None:
        """Makes an assertion a trap."""
        fails = ~condition
        if fails.is_fixed and not open_regions() and concretize(fails):
            raise Unsupported(failure)
        if self._may_hold(fails):
            self._log.note_assertion(fails)
            self._record(self._site(op, f"{op.name} cannot run: {failure}", is_assertion=True), fails, None)

    def _on_trap(self, build_condition: Build, reason: str, build_detail: Build | None) -> None:
        assert isinstance(reason, LocatedReason)
        op = reason.op
        if op is None or not (
            self._is_strict
            or build_detail
            or op.has_trait(Trait.CHECKS_OPERANDS)
            or semantics_of(op.name).reports_traps
        ):
            return
        is_prunable = op.has_trait(Trait.CHECKS_OPERANDS) and self._present()[1].callers
        if is_prunable and is_transitively_dead(op):  # TensorFlow prunes a function before it runs it.
            return
        condition = build_condition()
        if not self._may_hold(condition):
            return
        detail = build_detail() if build_detail else None
        site = self._site(op, str(reason), reason.noun if detail else "")
        if condition.is_fixed and (detail is None or detail.is_fixed) and not open_regions():
            (fault,) = Record([site]).faults(concretize(first_detail(condition, detail)))
            raise ShapeError(fault.describe().replace(op.name, "it", op is self.op))
        self._record(site, condition, detail)

    def _may_hold(self, condition: Tensor) -> bool:
        return bool(concretize(condition).any()) if condition.is_fixed else condition.size > 0

    def _site(self, op: Op, reason: str, noun: str = "", is_assertion: bool = False) -> Site:
        unrolled = self._present()[1].iterations
        loops: list[Iteration | Digit] = list(unrolled)
        for region, digit in reversed(self._log.digits().items()):
            depth = self._depths.get(region.owner, len(unrolled)) if isinstance(region.owner, Op) else len(unrolled)
            loops.insert(depth, digit)
        return Site(op, reason, noun, is_assertion, tuple(loops), self._log.key())

    def _record(self, site: Site, condition: Tensor, detail: Tensor | None) -> None:
        if regions := open_regions():
            cells = self._log.write(site, condition, detail)
            self._written.setdefault(regions[-1], {}).update(dict.fromkeys(cells))
        else:
            self._unstaged[Record([site])] = first_detail(condition, detail)
