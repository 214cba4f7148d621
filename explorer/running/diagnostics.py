"""Makes the diagnostics of a run: for inputs that a real op refuses, and for weights that had to be generated."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from explorer.formatting import counted, listed
from explorer.running.lowering import LoweredSubgraph
from ir.analysis.constants import is_constant
from ir.analysis.ordering import topological_sort
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from ir.text.source import Problem
from kernels.definitions.dialects import semantics_of
from kernels.lowering.stages import StageOrigin
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph
from kernels.primitives.tensor import Tensor


def generated_inputs(lowered: LoweredSubgraph, inputs: Sequence[Tensor], generated: Collection[Value]) -> list[bool]:
    """Says of each input of a segment whether it was generated, or may have been computed from one that was."""
    tensors = {lowered.feeder.inputs.get(value) for value in generated}
    # An input that has a value is a result of an earlier segment.
    return [x in tensors or (x.value is not None and bool(generated)) for x in inputs]


def refusals(
    module: Module, graph: Graph, origins: Sequence[StageOrigin], outputs: Sequence[Array], is_generated: Sequence[bool]
) -> Iterator[Problem]:
    """Raises for the first op that its framework would refuse. If generated inputs may be the cause, it only warns."""
    by_node = dict(zip(graph.outputs, outputs, strict=True))
    generated = {node for node, flag in zip(graph.inputs, is_generated, strict=True) if flag}
    for origin in origins:
        for condition, reason in origin.refusals:
            if not by_node[condition]:
                continue
            when = "".join(f", in iteration {number} of {loop.name}" for loop, number in reversed(origin.iterations))
            framework = semantics_of(origin.op.name).framework or "the op that it is lowered to"
            message = f"{reason}{when}, which {framework} refuses"
            if generated.isdisjoint(topological_sort([condition], lambda node: graph.nodes[node].operands)):
                raise module.error(origin.op, message)
            advice = "generated inputs may be the cause, and the results after it mean nothing"
            yield replace(module.error(origin.op, f"{message}; {advice}").problem, severity="warning")


def weight_warnings(module: Module, generated: Collection[Value]) -> list[Problem]:
    """Warns of the weights that were generated, since a user expects them to come from the model's file."""
    names = [value.name for value in generated if value.producer and _is_weight(value.producer)]
    if not names:
        return []
    message = (
        f"these are not the model's own results, as we could not read the values of {counted(len(names), 'weight')}"
    )
    return [Problem(f"{message}, which were generated: {listed(names)}", module.source.name, severity="warning")]


def _is_weight(op: Op) -> bool:
    variable_traits = (Trait.VARIABLE_HANDLE, Trait.REF_VARIABLE, Trait.READS_VARIABLE)
    return is_constant(op) or (op.is_node and any(map(op.has_trait, variable_traits)))
