"""Plans how a device runs a graph: its launches, and the loops and branches that the worker replays."""

from kernels.opencl.codegen.steps import Launch, walk
from kernels.opencl.codegen.target import Target
from kernels.opencl.scheduling.coalescing import coalesce
from kernels.opencl.scheduling.placement import Placement
from kernels.opencl.scheduling.sequencing import Sequencer
from kernels.opencl.scheduling.trip_counts import GUESSED_TRIPS
from kernels.primitives.graph import Graph


class Schedule:
    """A Schedule has the `block` of steps that runs a graph. Its `inputs` and `outputs` are variables."""

    def __init__(self, graph: Graph, target: Target, fuse: bool, guessed_trips: int = GUESSED_TRIPS) -> None:
        sequenced = Sequencer(graph, target, fuse, guessed_trips)
        self.graph, self.block, self.views = graph, sequenced.block, sequenced.views
        self.variables, self.inputs, self.constants = sequenced.variables, sequenced.inputs, sequenced.constants
        self.given = {*self.inputs, *self.constants}  # No step writes these, so that each run computes anew.
        self.outputs = coalesce(self.block, sequenced.outputs, self.given)
        Placement(self.block, self.variables, [*self.given, *self.outputs], target)
        self.steps = list(walk(self.block.steps))  # These are at any depth.
        self.launches = [step for step in self.steps if isinstance(step, Launch)]
