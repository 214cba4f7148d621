"""Runs the passes in order. They keep a graph's inputs and outputs, and the number and results of each stage."""

from kernels.primitives.nodes import Graph
from kernels.transforms.hoisting import hoisted
from kernels.transforms.independence import with_parallel_loops
from kernels.transforms.ranges import Ranges
from kernels.transforms.simplify import simplified


def optimized(graph: Graph, fuse: bool) -> Graph:
    graph = simplified(graph, fuse)
    graph = with_parallel_loops(graph, Ranges(graph.nodes))
    return hoisted(graph) if fuse else graph
