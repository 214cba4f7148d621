"""Makes the diagnostics of a run: for the traps that go off, and for weights that had to be generated."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from explorer.formatting import counted, listed
from explorer.running.lowering import LoweredSubgraph
from ir.analysis.constants import is_constant
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module
from ir.text.source import Problem
from kernels.definitions.dialects import semantics_of
from kernels.lowering.faults import Fault
from kernels.lowering.stages import StageOrigin
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph
from kernels.primitives.tensor import Tensor
from kernels.transforms.influence import Influence


def generated_inputs(lowered: LoweredSubgraph, inputs: Sequence[Tensor], generated: Collection[Value]) -> list[bool]:
    """Says of each input of a segment whether it was generated, or may have been computed from one that was."""
    tensors = {lowered.feeder.inputs.get(value) for value in generated}
    # An input that has a value is a result of an earlier segment.
    return [x in tensors or (x.value is not None and bool(generated)) for x in inputs]


def faults_of(graph: Graph, origins: Sequence[StageOrigin], outputs: Sequence[Array]) -> list[tuple[Fault, int]]:
    """Returns the traps that went off in a run, in order, each with the node that records it."""
    by_node = dict(zip(graph.outputs, outputs, strict=True))
    records = [(node, record) for origin in origins for node, record in origin.refusals if node in by_node]
    faults = [(fault, node) for node, record in records for fault in record.faults(by_node[node])]
    return sorted(faults, key=lambda found: found[0].order)


def refusals(
    module: Module, graph: Graph, origins: Sequence[StageOrigin], outputs: Sequence[Array], is_generated: Sequence[bool]
) -> Iterator[Problem]:
    """Raises for the first fault of a run. If generated inputs may be the cause, it only warns."""
    faults = faults_of(graph, origins, outputs)
    if not faults:
        return
    influence = Influence(graph, is_generated)
    for fault, node in faults:
        site = fault.site
        framework = "" if site.is_assertion else semantics_of(site.op.name).framework
        message = fault.describe(f", which {framework} refuses" if framework else "")
        if not (influence.reaches(site.region, site.condition) if site.region else influence.reaches(graph, node)):
            raise module.error(site.op, message)
        yield generated_warning(module, site.op, message)


def generated_warning(module: Module, op: Op, message: str) -> Problem:
    advice = "generated inputs may be the cause, and the results after it mean nothing"
    return replace(module.error(op, f"{message}; {advice}").problem, severity="warning")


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
