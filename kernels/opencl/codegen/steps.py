"""Declares the imperative form of a graph: steps that read and write variables, which are named by numbers.

The worker replays these steps, and `nests` writes some of them as one kernel.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kernels.opencl.codegen.group import FusionGroup
from kernels.opencl.codegen.target import KernelCode
from kernels.primitives.nodes import Put


@dataclass(eq=False, slots=True)
class Compute:
    """A Compute fills a variable with the result of a fusion group. If that is a Put, it updates the variable."""

    group: FusionGroup
    reads: list[int]
    writes: int
    stage: int  # Its time goes to the stage with this number.
    fused: Sequence[int] = ()  # It does the work of these stages too.
    is_copy: bool = False  # It only copies the one variable that it reads.

    @property
    def is_update(self) -> bool:
        return isinstance(self.group[-1].primitive, Put)


@dataclass(eq=False, slots=True)
class Launch:
    """A Launch is one run of a kernel, which stands for a Compute or for a whole nest of steps."""

    code: KernelCode
    arguments: list[int]
    stage: int
    fused: Sequence[int] = ()
    state: int | None = None  # The kernel keeps its own state in this variable, which must start as zeros.
    may_pause: bool = False  # It may stop when its fuel is spent, and then sets the first int of its state.


@dataclass(eq=False, slots=True)
class OnHost:
    """An OnHost has NumPy compute nodes of the outermost graph. It maps the nodes that it uses to their variables."""

    nodes: list[int]
    reads: dict[int, int]
    writes: dict[int, int]
    stage: int


@dataclass(eq=False, slots=True)
class Show:
    """A Show marks the place at which the results of a stage can be read."""

    stage: int
    variables: list[int]
    shapes: list[tuple[int, ...]]


@dataclass(eq=False, slots=True)
class Block:
    """A Block has the steps of a graph, a body or a branch."""

    steps: list[Step] = field(default_factory=list)
    stages: list[int] = field(default_factory=list)  # These are the numbers of its own stages.
    is_fused: bool = False


@dataclass(eq=False, slots=True)
class Repeat:
    """A Repeat runs its body `count` times, or as often as the variable `limit` says, while the variable `go` holds."""

    body: Block
    count: int | None
    limit: int | None
    go: int | None
    counter: int | None  # If the body reads the iteration's number, it is in this variable.
    # These copies end an iteration. No source is needed afterward, so the two variables may swap buffers instead.
    swaps: Block
    is_parallel: bool
    stage: int


@dataclass(eq=False, slots=True)
class Switch:
    """A Switch runs the branch whose number is in the variable `selector`."""

    selector: int
    branches: list[Block]
    stage: int


Step = Compute | Launch | OnHost | Show | Repeat | Switch


def blocks_of(step: Step) -> Sequence[Block]:
    if isinstance(step, Repeat):
        return step.body, step.swaps
    return step.branches if isinstance(step, Switch) else ()


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    """Yields the steps at any depth, each before those that it holds."""
    for step in steps:
        yield step
        for block in blocks_of(step):
            yield from walk(block.steps)


def computes(steps: Sequence[Step]) -> list[Compute]:
    return [step for step in walk(steps) if isinstance(step, Compute)]


def own_variables(step: Step) -> Sequence[int]:
    """Returns the variables that a step names, without those of the steps that it holds."""
    match step:
        case Launch():
            return step.arguments
        case Show():
            return step.variables
        case Compute():
            return [*step.reads, step.writes]
        case OnHost():
            return [*step.reads.values(), *step.writes.values()]
        case Repeat():
            return [variable for variable in (step.limit, step.go, step.counter) if variable is not None]
        case Switch():
            return [step.selector]


def variables_in(steps: Sequence[Step]) -> list[int]:
    """Returns a variable for each time that the steps name one, at any depth."""
    return [variable for step in walk(steps) for variable in own_variables(step)]
