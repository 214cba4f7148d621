"""Plans how a device runs a graph: its launches, and the loops and branches that the worker replays."""

from kernels.opencl.codegen.steps import Launch, walk
from kernels.opencl.codegen.target import Target
from kernels.opencl.scheduling.coalescing import coalesce
from kernels.opencl.scheduling.placement import place
from kernels.opencl.scheduling.sequencing import Sequencer
from kernels.opencl.scheduling.trip_counts import GUESSED_TRIPS
from kernels.opencl.scheduling.vectorization import vectorized
from kernels.primitives.graph import Graph
from kernels.transforms.ranges import Ranges


class Schedule:
    """A Schedule has the `block` of steps that runs a graph. Its `inputs` and `outputs` are variables."""

    def __init__(self, graph: Graph, target: Target, fuse: bool, guessed_trips: int = GUESSED_TRIPS) -> None:
        if fuse and target.is_cpu:
            graph = vectorized(graph, Ranges(graph.nodes))
        sequenced = Sequencer(graph, target, fuse, guessed_trips)
        self.graph, self.block, self.views = graph, sequenced.block, sequenced.views
        self.variables, self.inputs, self.constants = sequenced.variables, sequenced.inputs, sequenced.constants
        self.given = {*self.inputs, *self.constants}  # No step writes these, so that each run computes anew.
        self.outputs = coalesce(self.block, sequenced.outputs, self.given)
        place(self.block, self.variables, [*self.given, *self.outputs], target)
        self.steps = list(walk(self.block.steps))  # These are at any depth.
        self.launches = [step for step in self.steps if isinstance(step, Launch)]
