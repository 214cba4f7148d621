"""What a run has to say besides its outputs: inputs that a real op refuses, and weights that are made up."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from explorer.formatting import counted, listed
from explorer.running.lowering import Lowered
from ir.analysis.constants import is_constant
from ir.analysis.ordering import topological_sort
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from ir.text.source import Problem
from kernels.lowering.tracer import Origin
from kernels.primitives.graph import Graph
from kernels.primitives.tensor import Array, Tensor

_FRAMEWORKS = {"tf": "TensorFlow", "tfl": "LiteRT"}


def made_up(lowered: Lowered, inputs: Sequence[Tensor], generated: Collection[Value]) -> list[bool]:
    """Says of each input of a piece whether it was generated, or may have been computed from one that was."""
    tensors = {lowered.feeder.inputs.get(value) for value in generated}
    return [x in tensors or (x.value is not None and bool(generated)) for x in inputs]


def refusals(
    module: Module, graph: Graph, origins: Sequence[Origin], outputs: Sequence[Array], is_made_up: Sequence[bool]
) -> Iterator[Problem]:
    """Raises for the first op that its framework would refuse. If our own inputs may be the cause, it only warns."""
    by_node = dict(zip(graph.outputs, outputs, strict=True))
    suspects = {k for k, is_ours in zip(graph.inputs, is_made_up, strict=True) if is_ours}
    for at in origins:
        for condition, reason in at.refusals:
            if by_node[condition]:
                when = "".join(f", in iteration {number} of {loop.name}" for loop, number in at.iterations[::-1])
                message = f"{reason}{when}, which {_FRAMEWORKS[at.op.dialect]} refuses"
                if suspects.isdisjoint(topological_sort([condition], lambda k: graph.nodes[k].operands)):
                    raise module.error(at.op, message)
                advice = "generated inputs may be the cause, and the results after it mean nothing"
                yield replace(module.error(at.op, f"{message}; {advice}").problem, severity="warning")


def of_weights(module: Module, generated: Collection[Value]) -> list[Problem]:
    """A user expects a model's weights to come from its file."""
    makers = ((value, value.producer) for value in generated if value.producer)
    names = [value.name for value, op in makers if is_constant(op) or _is_variable_node(op)]
    if not names:
        return []
    message = (
        f"these are not the model's own results, as we could not read the values of {counted(len(names), 'weight')}"
    )
    return [Problem(f"{message}, which were generated: {listed(names)}", module.source.name, severity="warning")]


def _is_variable_node(op: Op) -> bool:
    traits = (Trait.VARIABLE_HANDLE, Trait.REF_VARIABLE, Trait.READS_VARIABLE)
    return op.is_node and any(map(op.has_trait, traits))
