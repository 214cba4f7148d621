"""Where control flow or a shape depends on the inputs, a run is split into segments, each a graph of its own."""

from collections.abc import Callable, Sequence

from ir.analysis.ordering import topological_sort
from ir.core import Op
from kernels.algebra.affine import Index, as_tensor, folded
from kernels.lowering.stages import StageOrigin, StageRecorder
from kernels.primitives.dtypes import Array, Unsupported
from kernels.primitives.graph import Graph
from kernels.primitives.regions import Cell
from kernels.primitives.tensor import Tensor
from kernels.primitives.undefined import is_run_listening
from kernels.reference.concretize import NeedsValues, compute_on_host, concretize

_MAX_UNROLLED_STAGES = 5000  # Past this, a loop is run in segments.

# This runs a segment, given the tensor behind each of its inputs, and returns its outputs.
Execute = Callable[[Graph, list[Tensor], list[StageOrigin]], list[Array]]


class SegmentRunner:
    """A SegmentRunner is the host of a run. It executes the pending stages whenever a lowering needs a value.

    Without `execute` it raises `NeedsValues` instead, so that the ops are lowered to one graph or not at all.
    """

    def __init__(self, recorder: StageRecorder, execute: Execute | None = None) -> None:
        self._recorder = recorder
        self._execute = execute
        self._seeds: dict[int, Cell] = {}  # Each random op has its last seed, which a rolled loop carries.

    @property
    def is_random(self) -> bool:
        """Says whether some op has drawn random numbers."""
        return bool(self._seeds)

    def flush(self, wanted: Sequence[Tensor] = ()) -> list[Array]:
        """Executes the pending stages and returns the values of `wanted`. All results become inputs of what follows."""
        if self._execute is None:
            raise NeedsValues(wanted)
        builder, origins = self._recorder.take()
        results = [builder.tensors[node] for stage in builder.graph.stages for node in stage.results]
        needed = (tensor for tensor in (*results, *wanted) if not tensor.is_constant or tensor in wanted)
        outputs = list(dict.fromkeys(needed))
        graph = builder.finish([], outputs)
        inputs = [tensor for tensor in builder.tensors if tensor.is_input]
        graph.inputs = builder.add(inputs)
        self._recorder.number_regions(graph, origins)
        arrays = dict(zip(outputs, self._execute(graph, inputs, origins), strict=True))
        for tensor, array in arrays.items():
            tensor.settle(array)
        return [arrays[tensor] for tensor in wanted]

    def evaluate(self, tensor: Tensor) -> Array:
        # A shape that is stored in a new buffer is not fixed, though it needs no input.
        sources = topological_sort([tensor], lambda each: () if each.is_fixed else each.operands)
        if not any(each.is_input and not each.is_fixed for each in sources):
            return compute_on_host(tensor)
        return self.flush([tensor])[0]

    def select_branch(self, op: Op, selector: Tensor, count: int) -> int:
        return branch_index(concretize(selector), count)

    def require(self, op: Op, condition: Tensor, failure: str) -> None:
        if is_run_listening():
            self._recorder.require(op, condition, failure)
        elif not concretize(condition):
            raise Unsupported(failure)

    def random_seed(self, op: Op) -> Index:
        last = self._seeds.setdefault(op.preorder, Cell(as_tensor(op.preorder << 20), is_global=True))
        seed = folded(last.read() + 1)
        last.write(as_tensor(seed))
        return seed

    def end_iteration(self) -> None:
        if len(self._recorder.origins) > _MAX_UNROLLED_STAGES:
            self.flush()


def branch_index(selector: Array, count: int) -> int:
    """Returns the branch that a scalar selects. One out of range selects the last, so any true value selects 1 of 2."""
    number = selector.item()
    for index in range(count - 1):
        if number == index:
            return index
    return count - 1
