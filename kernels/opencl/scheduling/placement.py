"""Chooses whether each loop or branch is a nest, or is replayed by the worker or a team, by estimating their cycles."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kernels.opencl.codegen import loops, nests
from kernels.opencl.codegen.loops.matmul import scheduled
from kernels.opencl.codegen.nests import TINY, Nest, NestWriter
from kernels.opencl.codegen.steps import (
    Block,
    Compute,
    Launch,
    Repeat,
    Show,
    Step,
    Switch,
    blocks_of,
    computes,
    variables_in,
    walk,
)
from kernels.opencl.codegen.target import Target
from kernels.opencl.codegen.teams import TeamWriter
from kernels.opencl.scheduling.costs import group_cycles, serial_cycles, trips_of, work_of
from kernels.opencl.scheduling.trip_counts import GUESSED_TRIPS
from kernels.opencl.shared_memory import byte_count
from kernels.primitives.dtypes import I32
from kernels.primitives.nodes import PLACEHOLDER, Node

_LAUNCH = 25_000  # A launch costs about so many cycles.
_FORK = int(
    __import__("os").environ.get("FORK", 4000)
)  # A team's fork and join cost about so many, with the cache misses that follow them.
_LARGEST_TEAM = 8
_TEAM_GAIN = 1.2  # A team must be so many times faster than the worker, which can time each group on its own.
_CPU_PRIVATE, _GPU_PRIVATE = 256 << 10, 1 << 10  # A work item's variables may take so many bytes.
_GPU_THREADS = 256  # Each multiprocessor runs about so many work items at full speed.
_MOST_AXES = 3


class _Plan(NamedTuple):
    cycles: float
    nest: Nest | None = None  # With none, the step is replayed.
    is_for_team: bool = False


def place(block: Block, variables: list[Node], external: Iterable[int], target: Target) -> None:
    """Replaces each Compute, and each step that is best run as one kernel, with a Launch."""
    has_regions = any(map(blocks_of, block.steps))
    mentions = Counter([*variables_in(block.steps), *external] if has_regions else ())
    _Placement(variables, mentions, target).place(block, is_outermost=True)


class _Placement:
    """A _Placement places the steps that the worker replays, or, if its target is inlined, those that a team does."""

    def __init__(self, variables: list[Node], mentions: Counter[int], target: Target) -> None:
        self._variables, self._mentions, self._target = variables, mentions, target
        self._units = target.units if target.is_cpu else target.units * _GPU_THREADS
        self._plans: dict[Step, _Plan] = {}
        # These are the cycles of a launch, of setting a loop's counter, and of reading a scalar back.
        self._starting, self._setting, self._reading = (
            (_FORK, 0, 0) if target.is_inlined else (_LAUNCH, _LAUNCH, 2 * _LAUNCH)
        )
        self._team: _Placement | None = None
        if target.is_cpu and target.units > 1 and not target.is_inlined:
            members = target._replace(units=min(target.units, _LARGEST_TEAM), is_inlined=True)
            self._team = _Placement(variables, mentions, members)

    def place(self, block: Block, is_outermost: bool = False) -> None:
        batches = self._batches(block, is_outermost) if self._mentions else [[step] for step in block.steps]
        block.steps = []
        for batch in batches:
            step = batch[0]
            if len(batch) > 1:
                block.steps += [self._nest_launch(self._sequential(_working(batch))), *_lasting_shows(batch)]
            elif isinstance(step, Compute):
                code = loops.write(step.group, self._target)
                block.steps.append(Launch(code, [*step.reads, step.writes], step.stage, step.fused))
            elif not isinstance(step, (Repeat, Switch)):
                block.steps.append(step)
            elif nest := self._plan(step).nest:
                block.steps.append(self._nest_launch(nest))
            elif self._team and self._plan(step).is_for_team:
                block.steps.append(self._team._team_launch(step))
            else:
                block.steps.append(step)
                for inner in blocks_of(step):
                    self.place(inner)

    def _batches(self, block: Block, is_outermost: bool = False) -> list[list[Step]]:
        """Groups neighbours that are too small for launches of their own. Outside loops, a batch must hold a nest."""
        runs: list[list[Step]] = []
        used: set[int] | None = None  # If the last run can grow, it names these variables.
        for step in block.steps:
            if used is not None and isinstance(step, Show):
                runs[-1].append(step)
                continue
            own = set(variables_in([step])) if block.is_fused and self._is_sequential(step) else None
            if used is not None and own is not None and len(used | own) < self._target.most_buffers:
                runs[-1].append(step)
                used |= own
            else:
                runs.append([step])
                used = own
        batches: list[list[Step]] = []
        for run in runs:
            is_batch = len(_working(run)) > 1 and (not is_outermost or any(map(blocks_of, run)))
            batches += [run] if is_batch else [[step] for step in run]
        return batches

    def _is_sequential(self, step: Step) -> bool:
        """Says whether a step is best left to one work item."""
        if isinstance(step, Compute):
            return (
                _can_inline(step, self._target) and self._serial([step]) < self._plan(step).cycles - self._starting / 2
            )
        nest = self._plan(step).nest
        return nest is not None and not nest.spread

    def _sequential(self, steps: Sequence[Step]) -> Nest:
        local = self._local(steps)
        return Nest(steps, local, self._private(steps, local, is_spread=False))

    def _nest_launch(self, nest: Nest) -> Launch:
        if not self._target.is_cpu and serial_cycles(nest.steps, self._target, unknown=math.inf) > nests.FUEL:
            repeats = (step for step in walk(nest.steps) if isinstance(step, Repeat))
            nest = nest._replace(fuel={loop: self._fuel(loop) for loop in repeats})
        stage = max(_working(nest.steps), key=lambda step: (not isinstance(step, Compute), self._serial([step]))).stage
        writer = NestWriter(nest, self._variables, self._target)
        launch = self._launch(writer, stage, _stages(nest.steps), work_of(nest.steps))
        launch.may_pause = bool(nest.fuel)
        return launch

    def _team_launch(self, step: Repeat | Switch) -> Launch:
        fused, counts = _stages([step]), work_of([step])
        for inner in blocks_of(step):
            self.place(inner)
        return self._launch(TeamWriter(step, self._target), step.stage, fused, counts)

    def _launch(self, writer: NestWriter | TeamWriter, stage: int, fused: list[int], counts: tuple[int, int]) -> Launch:
        flops, moved = counts
        launch = Launch(writer.code._replace(flops=flops, bytes=moved), writer.arguments, stage, fused)
        if writer.state_bytes:
            launch.state = len(self._variables)
            launch.arguments.append(launch.state)
            self._variables.append(Node(PLACEHOLDER, (), (writer.state_bytes // I32.itemsize,), I32))
        return launch

    def _fuel(self, loop: Repeat) -> int:
        """Estimates the cycles of an iteration, without those of the loops in it."""
        return int(min(serial_cycles(loop.body.steps, self._target, with_loops=False) + 20, nests.FUEL))

    def _plan(self, step: Step) -> _Plan:
        if isinstance(step, Compute):
            return _Plan(self._starting + group_cycles(step.group, self._target) / self._units)
        if not isinstance(step, (Repeat, Switch)):
            return _Plan(0)
        if step not in self._plans:
            plans = [_Plan(self._replayed(step))]
            if blocks_of(step)[0].is_fused:
                plans += [*self._as_nest(step), *self._for_team(step)]
            self._plans[step] = min(plans, key=lambda plan: plan.cycles)
        return self._plans[step]

    def _replayed(self, step: Repeat | Switch) -> float:
        each = max(sum(map(self._cycles_of, self._batches(block))) for block in _bodies(step))
        if isinstance(step, Switch):
            return self._reading + each
        each += (0 if step.go is None else self._reading) + (0 if step.counter is None else self._setting)
        return (0 if step.limit is None else self._reading) + trips_of(step, GUESSED_TRIPS) * max(each, self._starting)

    def _cycles_of(self, batch: Sequence[Step]) -> float:
        """Estimates a batch's cycles. A team's leader needs no fork for the work that it does alone."""
        is_alone = len(batch) > 1 or (self._target.is_inlined and self._is_sequential(batch[0]))
        return self._setting + self._serial(batch) if is_alone else self._plan(batch[0]).cycles

    def _for_team(self, step: Repeat | Switch) -> list[_Plan]:
        if not self._team or len(set(variables_in([step]))) >= self._target.most_buffers:
            return []
        return [_Plan(_TEAM_GAIN * (2 * _LAUNCH + self._team._replayed(step)), is_for_team=True)]

    def _as_nest(self, step: Repeat | Switch) -> list[_Plan]:
        if not all(_can_inline(inner, self._target) for inner in computes([step])):
            return []
        local, cycles, used = self._local([step]), self._serial([step]), set(variables_in([step]))
        choices = [(cycles, self._sequential([step]))]
        if spread := self._spread(step):
            private = self._private([step], local, is_spread=True)
            if local <= private:  # The work items could not share a buffer for their temporaries.
                width = math.prod(trips_of(loop, self._units) for loop in spread)
                choices.append((cycles / max(1, min(width, self._units)), Nest([step], local, private, spread)))
        return [
            _Plan(self._starting + cycles, nest)
            for cycles, nest in choices
            if len(used - local.intersection(nest.private)) < self._target.most_buffers
        ]

    def _serial(self, steps: Sequence[Step]) -> float:
        return serial_cycles(steps, self._target)

    def _local(self, steps: Sequence[Step]) -> set[int]:
        """Returns the variables that only these steps name."""
        return {k for k, count in Counter(variables_in(steps)).items() if count == self._mentions[k]}

    def _private(self, steps: Sequence[Step], local: set[int], is_spread: bool) -> set[int]:
        """Chooses the variables for private memory: the smallest local ones, and copies of tiny ones from outside."""
        sizes = {k: byte_count(self._variables[k]) for k in variables_in(steps)}
        written = {step.writes for step in computes(steps)}
        private, room = set[int](), _CPU_PRIVATE if self._target.is_cpu else _GPU_PRIVATE
        for variable in sorted(sizes, key=sizes.__getitem__):
            is_scalar = math.prod(self._variables[variable].shape) == 1
            is_cached = not is_spread and sizes[variable] <= TINY if variable in written else is_scalar
            if (variable in local or is_cached) and (is_scalar or sizes[variable] <= room):
                private.add(variable)
                room -= 0 if is_scalar else sizes[variable]
        swaps = [swap for step in walk(steps) if isinstance(step, Repeat) for swap in computes(step.swaps.steps)]
        pairs = [{swap.writes, *swap.reads} for swap in swaps if sizes[swap.writes] > TINY]
        while mixed := [pair for pair in pairs if len(pair & private) == 1]:  # A pointer has one address space.
            private.difference_update(*mixed)
        return private

    def _spread(self, step: Step) -> list[Repeat]:
        """Returns the parallel loops at the top of a nest, whose iterations can be work items."""
        spread: list[Repeat] = []
        outermost_local = self._local([step]) if isinstance(step, Repeat) and step.is_parallel else set()
        while isinstance(step, Repeat) and self._is_in_place(step, outermost_local) and len(spread) < _MOST_AXES:
            if spread and (not step.count or not self._can_recompute(spread, step, outermost_local)):
                break
            spread.append(step)
            if not step.body.steps:
                break
            step = step.body.steps[-1]
        return spread

    def _is_in_place(self, loop: Repeat, outermost_local: set[int]) -> bool:
        """Says whether a loop is parallel, and only updates elements of variables that all work items share."""
        if not loop.is_parallel or loop.go is not None or loop.swaps.steps:
            return False
        local = self._local([loop])
        shared = (step for step in computes([loop]) if step.writes not in local)
        return all(step.is_update and step.writes not in outermost_local for step in shared)

    def _can_recompute(self, outer: list[Repeat], inner: Repeat, local: set[int]) -> bool:
        """Says whether each work item of an inner loop can repeat the steps that lead to it."""
        before = [step for loop in outer for step in loop.body.steps[:-1]]
        written = {step.writes for step in computes([inner])} - local
        is_pure = all(step.writes in local for step in computes(before)) and written.isdisjoint(variables_in(before))
        return is_pure and self._serial(before) <= max(4 * self._serial(inner.body.steps), 100)


def _working(steps: Sequence[Step]) -> list[Compute | Repeat | Switch]:
    return [step for step in steps if isinstance(step, (Compute, Repeat, Switch))]


def _stages(steps: Sequence[Step]) -> list[int]:
    """Returns the numbers of the stages whose work the steps do."""
    inner = [number for step in walk(steps) for block in blocks_of(step) for number in block.stages]
    own = [(step.stage, *(step.fused if isinstance(step, Compute) else ())) for step in _working(steps)]
    return [*inner, *(number for numbers in own for number in numbers)]


def _lasting_shows(batch: Sequence[Step]) -> list[Show]:
    """Returns the Shows whose variables still hold the same values after the whole batch."""
    shows, written = [], set[int]()
    for step in reversed(batch):
        if isinstance(step, Show) and written.isdisjoint(step.variables):
            shows.append(step)
        written.update(inner.writes for inner in computes([step]))
        for loop in (inner for inner in walk([step]) if isinstance(inner, Repeat)):
            written.update(variables_in(loop.swaps.steps))
    return shows[::-1]


def _can_inline(step: Compute, target: Target) -> bool:
    """Says whether one work item can do a step. On a GPU it must be brief, and no part of a split sum."""
    if target.is_cpu:
        return True
    return group_cycles(step.group, target) <= nests.FUEL and all(scheduled(node).splits == 1 for node in step.group)


def _bodies(step: Repeat | Switch) -> Sequence[Block]:
    return [step.body] if isinstance(step, Repeat) else step.branches
