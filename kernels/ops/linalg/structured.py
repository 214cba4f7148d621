"""Lowers `linalg.generic`, and the ops that differ from it only in how they give their indexing maps."""

from collections.abc import Sequence
from contextvars import ContextVar

from ir.analysis.subgraph import returned_by
from ir.core import Block
from ir.dialects import linalg
from kernels.algebra.windows import per_dimension
from kernels.definitions.context import LoweringContext
from kernels.definitions.memory import MemRef
from kernels.definitions.registry import lowers
from kernels.definitions.unread_attributes import ignore_attributes
from kernels.ops.linalg.nests import LoopNest, Shaped, check_shaped
from kernels.ops.linalg.spaces import parse_indexings
from kernels.primitives.dtypes import ShapeError, Unsupported
from kernels.primitives.tensor import Tensor

Ints = Sequence[int]

_indices: ContextVar[Sequence[Tensor] | None] = ContextVar("indices", default=None)
_CONTRACTIONS = linalg.op_names(*linalg.CONTRACTIONS, "contract")
_ELEMENTWISE = linalg.op_names(*linalg.ELEMENTWISE, "elementwise")

# An op's body has all that these say, as the body is built from them.
ignore_attributes(" ".join([*_CONTRACTIONS, *_ELEMENTWISE]), "cast fun kind")
ignore_attributes("linalg.generic", "doc library_call iterator_types")


def _run(context: LoweringContext, operands: Sequence[Shaped], maps: str, output_count: int = 1) -> list[Tensor]:
    if not context.op.has_body or not 0 < output_count <= len(operands):
        raise ShapeError("it needs a body and an output")
    block = context.op.body

    def body(indices: Sequence[Tensor], elements: Sequence[Tensor]) -> list[Tensor]:
        takes_only_inputs = len(block.arguments) == len(elements) - output_count  # So did an older `linalg.map`.
        arguments = elements[:-output_count] if takes_only_inputs else elements
        if len(arguments) == len(block.arguments) and (positions := _forwarded_arguments(block)):
            return [arguments[position] for position in positions]
        token = _indices.set(indices)
        try:
            return context.tracer.expand(block, arguments)
        finally:
            _indices.reset(token)

    return LoopNest(context, operands, parse_indexings(maps), len(operands) - output_count, body).run()


def _forwarded_arguments(block: Block) -> list[int]:
    """Returns the arguments that a body yields, if it does nothing else. So does that of a fill or a broadcast."""
    yielded = returned_by(block) if block.first is block.last else []
    if not all(value in block.arguments for value in yielded):
        return []
    return [block.arguments.index(value) for value in yielded]


def _stated_maps(context: LoweringContext) -> str:
    stated = context.op.attributes.get("indexing_maps")
    if stated is None:
        raise ShapeError("it lacks the attribute 'indexing_maps'")
    return stated.text


def _ranks(operands: Sequence[Shaped]) -> list[int]:
    check_shaped(operands, takes_vectors=True)
    return [operand.rank for operand in operands]


@lowers("linalg.index")
def index(*, dim: int) -> Tensor:
    indices = _indices.get()
    if indices is None:
        raise Unsupported("it runs only as a part of the op whose body it is in")
    if dim not in range(len(indices)):
        raise ShapeError(f"it is not in the body of an op with a loop {dim}")
    return indices[dim]


@lowers("linalg.generic", reads="indexing_maps")
def generic(*operands: Shaped, context: LoweringContext, operandSegmentSizes: Ints) -> list[Tensor]:
    return _run(context, operands, _stated_maps(context), output_count=operandSegmentSizes[-1])


@lowers(*_CONTRACTIONS, reads="indexing_maps")
def contraction(*operands: Shaped, context: LoweringContext) -> list[Tensor]:
    has_default = context.mnemonic in linalg.CONTRACTIONS and "indexing_maps" not in context.op.attributes
    return _run(context, operands, linalg.contraction_maps(context.mnemonic) if has_default else _stated_maps(context))


@lowers(*linalg.op_names(*linalg.CONVOLUTIONS, *linalg.POOLINGS))
def sliding_window(
    *operands: Shaped, context: LoweringContext, strides: Ints | None = None, dilations: Ints | None = None
) -> list[Tensor]:
    rank = linalg.spatial_rank(context.mnemonic)
    maps = linalg.window_maps(context.mnemonic, per_dimension(strides, rank), per_dimension(dilations, rank))
    return _run(context, operands, maps)


@lowers(*_ELEMENTWISE, "linalg.map", reads="indexing_maps")
def elementwise(first: Shaped, *others: Shaped, context: LoweringContext) -> list[Tensor]:
    if isinstance(first, Tensor) and context.op.operands[0].type.container == "vector":
        first = MemRef.of(first, element_rank=first.rank)  # The vector that a fill is given is one element.
    operands = [first, *others]
    if "indexing_maps" in context.op.attributes:
        return _run(context, operands, _stated_maps(context))
    ranks = _ranks(operands)
    return _run(context, operands, linalg.projections(ranks[-1], [range(ranks[-1] if rank else 0) for rank in ranks]))


@lowers("linalg.transpose")
def transpose(x: Shaped, output: Shaped, *, context: LoweringContext, permutation: Ints) -> list[Tensor]:
    rank, _ = _ranks([x, output])
    if sorted(permutation) != list(range(rank)):
        raise ShapeError(f"{list(permutation)} is not a permutation of {rank} axes")
    inverse = [permutation.index(axis) for axis in range(rank)]
    return _run(context, [x, output], linalg.projections(rank, [inverse, range(rank)]))


def _axes_besides(dimensions: Ints, rank: int) -> list[int]:
    others = [axis for axis in range(rank) if axis not in dimensions]
    if len(others) + len(dimensions) != rank:
        raise ShapeError(f"{list(dimensions)} are not distinct axes at rank {rank}")
    return others


@lowers("linalg.broadcast")
def broadcast(x: Shaped, output: Shaped, *, context: LoweringContext, dimensions: Ints) -> list[Tensor]:
    _, rank = _ranks([x, output])
    return _run(context, [x, output], linalg.projections(rank, [_axes_besides(dimensions, rank), range(rank)]))


@lowers("linalg.reduce")
def reduce(first: Shaped, *others: Shaped, context: LoweringContext, dimensions: Ints) -> list[Tensor]:
    operands = [first, *others]
    rank, count = _ranks(operands)[0], len(operands) // 2
    maps = linalg.projections(rank, [range(rank)] * count + [_axes_besides(dimensions, rank)] * count)
    return _run(context, operands, maps, output_count=count)
