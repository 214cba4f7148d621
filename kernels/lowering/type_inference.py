"""The result types of a new op, from the same definition that runs it."""

from ir.analysis import subgraph
from ir.analysis.constants import is_constant
from ir.builtin.types import Type, element_of
from ir.core import Op
from ir.dialects import signatures
from ir.dialects.traits import Trait
from ir.graphdef.values import UNKNOWN_ELEMENT, element_named
from kernels.lowering.tracer import LoweringError, Tracer
from kernels.primitives.tensor import Tensor
from kernels.reference.concretize import NeedsValues
from kernels.runtime.inputs import Feeder


def infer(op: Op) -> list[Type]:
    if is_constant(op) and "value" in op.attributes and (type := op.attributes["value"].type):
        return [type]
    guesses = _from_signature(op)
    if any(operand.type.shape is None for operand in op.operands):
        return guesses
    try:
        # A dynamic size is tried at two values. Where the results then differ, they are dynamic too.
        first = _traced(op, guesses, 6)
        second = first if all(operand.type.is_static for operand in op.operands) else _traced(op, guesses, 12)
        pairs = list(zip(first, second, guesses, strict=True))
    except (LoweringError, NeedsValues, ValueError):
        return guesses
    return [
        Type.tensor([m if m == n else None for m, n in zip(a.shape, b.shape, strict=True)], _element(a, guess))
        if guess.container and a.rank == b.rank
        else guess
        for a, b, guess in pairs
    ]


def _element(tensor: Tensor, guess: Type) -> str:
    return guess.element if guess.quantization else element_of(tensor.dtype)


def _traced(op: Op, guesses: list[Type], size: int) -> list[Tensor]:
    results = [op.add_result(guess) for guess in guesses]
    try:
        ops = {op, *subgraph.constants_behind(op.operands)}
        tracer = Tracer({}, Feeder(size=size), is_whole=False)
        tracer.run(subgraph.in_order(ops, [op]))
        return [tensor for result in results for tensor in tracer.tensors(result)]
    finally:
        op.results.clear()


def _from_signature(op: Op) -> list[Type]:
    """Unranked types, with the elements that the op's signature ties to its operands'."""
    signature = op.definition.signature
    if signature is None or op.dialect != "tf":
        like = op.operands[-1 if op.has_trait(Trait.SELECT) else 0].type if op.operands else None
        element = "i1" if op.has_trait(Trait.COMPARISON) else like.element if like else UNKNOWN_ELEMENT
        return [Type.tensor(None, element) if like is None or like.container else like]
    shares = signatures.spread(signature.operands, op.operands) or []
    elements = {port.type: (values[0].type.subtype or values[0].type).element for port, values in shares if values}
    stored = elements.get("DT_RESOURCE", UNKNOWN_ELEMENT)  # what a variable holds is what its readers give
    types = []
    for port in signature.results:
        fixed = element_named(signature.defaults.get(port.type) or port.type)
        element = "" if port.type.startswith("DT_") else elements.get(port.type, "")
        types.append(Type.tensor(None, element or (stored if fixed == UNKNOWN_ELEMENT else fixed)))
    return types
