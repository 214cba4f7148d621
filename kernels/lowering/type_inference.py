"""Infers the result types of a new op, with the same lowering that runs it."""

from ir.analysis import subgraph
from ir.analysis.constants import is_constant
from ir.builtin.types import Type, element_of
from ir.core import Op
from ir.dialects import signatures
from ir.dialects.signatures import Signature
from ir.dialects.traits import Trait
from ir.graphdef.values import UNKNOWN_ELEMENT, element_named
from kernels.definitions.dialects import semantics_of
from kernels.lowering.errors import LoweringError
from kernels.lowering.inputs import FedInputs
from kernels.lowering.segments import SegmentRunner
from kernels.lowering.stages import StageRecorder
from kernels.lowering.tracer import Tracer
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import NeedsValues
from kernels.runtime.inputs import InputFeeder


def infer(op: Op) -> list[Type]:
    """Returns the result types of an op that has no results yet. They are unranked if it cannot be lowered."""
    if is_constant(op) and "value" in op.attributes and (type := op.attributes["value"].type):
        return [type]
    spec = op.definition.spec
    if spec and (declared := spec.result_types([value.type for value in op.operands], op.attributes)) is not None:
        return declared
    guesses = _guess_types(op)
    if any(operand.type.shape is None for operand in op.operands):
        return guesses
    try:
        # A dynamic size is tried at two values. Where the results then differ, they are dynamic too.
        first = _trace(op, guesses, dynamic_size=6)
        is_static = all(operand.type.is_static for operand in op.operands)
        second = first if is_static else _trace(op, guesses, dynamic_size=12)
        results = list(zip(guesses, first, second, strict=True))
    except (LoweringError, NeedsValues, ValueError):
        return guesses
    types = [_refine(*result) for result in results]
    if op.definition.meaning and any(operand.type.container == "vector" for operand in op.operands):
        return [Type.of(type.text.replace("tensor<", "vector<", 1)) for type in types]
    return types


def _refine(guess: Type, first: Tensor, second: Tensor) -> Type:
    """Returns the type that covers the tensors of both trials."""
    if not guess.container and not first.shape:
        return guess if guess.dtype is None or guess.dtype == first.dtype else Type.of(element_of(first.dtype))
    if first.rank != second.rank:
        return guess
    shape = [size if size == other else None for size, other in zip(first.shape, second.shape, strict=True)]
    return Type.tensor(shape, guess.element if guess.quantization else element_of(first.dtype))


def _trace(op: Op, guesses: list[Type], dynamic_size: int) -> list[Tensor]:
    """Lowers the op with temporary results of the guessed types, and returns their tensors."""
    results = [op.add_result(guess) for guess in guesses]
    try:
        recorder = StageRecorder()
        inputs = FedInputs(InputFeeder(size=dynamic_size), shares_variables=False)
        tracer = Tracer({}, inputs, SegmentRunner(recorder), recorder, checks_types=False, checks_meanings=False)
        tracer.run(subgraph.topological_order({op, *subgraph.constant_slice(op.operands)}, [op]))
        return [tensor for result in results for tensor in tracer.tensors(result)]
    finally:
        op.results.clear()


def _guess_types(op: Op) -> list[Type]:
    """Returns unranked types, with the element types that the op's signature or traits suggest."""
    signature = op.definition.signature
    if signature and semantics_of(op.name).has_op_defs:
        return _types_from_op_def(op, signature)
    if signature and op.has_trait(Trait.TYPED_BY_ATTRIBUTE):
        if isinstance(stated := op.get(signature.attributes[0]), Type):
            return [stated]
    guess = _guess_from_operands(op)
    is_counted = op.definition.meaning and signature and not any(port.is_variadic for port in signature.results)
    return [guess] * len(signature.results) if signature and is_counted else [guess]


def _guess_from_operands(op: Op) -> Type:
    like = None
    if op.operands:
        like = op.operands[-1 if op.has_trait(Trait.SELECT) else 0].type
    if like is not None and not like.container:
        return like
    if op.has_trait(Trait.COMPARISON):
        return Type.tensor(None, "i1")
    return Type.tensor(None, like.element if like else UNKNOWN_ELEMENT)


def _types_from_op_def(op: Op, signature: Signature) -> list[Type]:
    """Gives each result the element type of the operands that share its type attribute, or else the declared one."""
    groups = signatures.spread(signature.operands, op.operands) or []
    bound = {port.type: (values[0].type.subtype or values[0].type).element for port, values in groups if values}
    types = []
    for port in signature.results:
        element = "" if port.type.startswith("DT_") else bound.get(port.type, "")
        if not element:
            element = element_named(signature.defaults.get(port.type) or port.type)
            if element == UNKNOWN_ELEMENT:  # What a variable holds is what its readers give.
                element = bound.get("DT_RESOURCE", UNKNOWN_ELEMENT)
        types.append(Type.tensor(None, element))
    return types
