import numpy as np

from kernels.primitives.builders import placeholder
from kernels.primitives.dtypes import F32
from kernels.primitives.graph import GraphBuilder
from kernels.reference import interpreter
from kernels.transforms.rebuild import Rebuilder, without_dead_nodes


class NegatingBySubtraction(Rebuilder):
    def rewrite(self, position, node):
        kept = self.add(node)
        return self.apply("subtract", self.constant(0, F32), *node.operands) if node.function == "negate" else kept


def test_what_a_pass_adds_joins_the_stage_of_the_node_that_it_replaces():
    x, builder = placeholder([], F32), GraphBuilder()
    negated = -x
    square = negated * negated
    builder.add_stage([negated])
    builder.add_stage([square])
    graph = without_dead_nodes(NegatingBySubtraction(builder.finish([x], [negated, square])).rebuild())
    functions = [[graph.nodes[k].function for k in stage.nodes] for stage in graph.stages]
    assert functions == [["", "", "subtract"], ["multiply"]]
    assert [(stage.number, *stage.results) for stage in graph.stages] == list(enumerate(graph.outputs))
    values = interpreter.evaluate(graph, [np.float32(3)])
    assert [values[k] for k in graph.outputs] == [-3, 9]
