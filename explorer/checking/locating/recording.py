"""Records a run's stages, with the values that a run has no name for."""

from collections import defaultdict
from collections.abc import Sequence

from ir.analysis.ordering import topological_sort
from ir.core import Op, Value
from kernels.definitions.memory import Buffer, MemRef
from kernels.definitions.values import TracedValue
from kernels.lowering.listener import Dispatch
from kernels.lowering.scope import Scope
from kernels.lowering.stages import StageOrigin, StageRecorder
from kernels.ops.linalg.bodies import noting_wholes
from kernels.primitives.regions import Region, open_regions
from kernels.primitives.tensor import Tensor


class InnerValueRecorder(StageRecorder):
    """An InnerValueRecorder also names what a loop nest leaves in a buffer, and the values in a structured op's body.

    Such a value is a tensor, which has the scalar of each iteration.
    """

    def __init__(self, is_strict: bool = False) -> None:
        super().__init__(is_strict)
        self._handles: dict[Buffer, tuple[Value, int]] = {}  # Each has its first memref, and the regions around that.
        self._changed = defaultdict[Region | None, dict[Buffer, None]](dict)  # A region's inner ones wrote these.
        self._scalars: dict[Tensor, tuple[Op, Value]] = {}
        self._wholes: dict[Tensor, Tensor] = {}

    def around_op(self, op: Op, operands: list[TracedValue], scope: Scope, dispatch: Dispatch) -> list[TracedValue]:
        self._note_buffers(op.operands, operands, depth=0)
        with noting_wholes(self._wholes):
            results = super().around_op(op, operands, scope, dispatch)
        self._note_buffers(op.results, results, depth=len(open_regions()))
        if scope.is_inlined:
            for value, x in zip((*op.operands, *op.results), (*operands, *results), strict=False):
                if isinstance(x, Tensor) and value.owner:
                    self._scalars.setdefault(x, (value.owner, value))
        return results

    def after_op(self, op: Op, scope: Scope, written: Sequence[tuple[Value, Tensor]], is_leaf: bool) -> None:
        regions: list[Region | None] = [None, *open_regions()]
        for handle, _ in written:
            if isinstance(memref := scope.values.get(handle), MemRef):
                buffer = memref.buffer.storage
                for region in regions[self._handles.get(buffer, (handle, 0))[1] : -1]:
                    self._changed[region][buffer] = None
        if not is_leaf:
            buffers = (buffer for buffer in self._changed.pop(regions[-1], ()) if buffer in self._handles)
            written = [*written, *((self._handles[buffer][0], buffer.contents) for buffer in buffers)]
        if self._wholes:
            self._stage_body([*map(scope.values.get, op.results), *(x for _, x in written)], scope)
        self._scalars.clear()
        super().after_op(op, scope, written, is_leaf=True)  # So an unrolled loop's results are named too.

    def _note_buffers(self, values: Sequence[Value], traced: Sequence[TracedValue], depth: int) -> None:
        for value, x in zip(values, traced, strict=False):
            if isinstance(x, MemRef):
                self._handles.setdefault(x.buffer.storage, (value, depth))

    def _stage_body(self, results: Sequence[TracedValue], scope: Scope) -> None:
        """Gives a stage to each value of a body that the op's results are made from."""
        regions = open_regions()
        builder = regions[-1] if regions else self.builder
        origins = self._in_regions.setdefault(builder.graph, []) if regions else self.origins
        sources = {whole: self._scalars[x] for x, whole in reversed(self._wholes.items()) if x in self._scalars}
        self._wholes.clear()
        roots = [x for x in results if isinstance(x, Tensor)]
        for x in topological_sort(roots, lambda x: () if builder.holds([x]) else x.operands):
            if x in sources and not builder.holds([x]):
                op, value = sources[x]
                builder.add_stage([x])
                origins.append(StageOrigin(op, scope.callers, (value,), scope.iterations))
