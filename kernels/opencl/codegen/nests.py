"""Writes loops and branches as one kernel, in which each fusion group is the code of its own kernel, inlined.

Killing the worker may not stop a GPU's kernel, and a watchdog may reset the card. So a long nest runs on fuel there:
when that is spent it saves its private variables, and the next launch skips ahead to the loop at which it stopped.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from kernels.opencl.codegen import loops
from kernels.opencl.codegen.loops.work_items import ceil_div, group_size
from kernels.opencl.codegen.steps import Compute, Repeat, Step, Switch, computes, variables_in, walk
from kernels.opencl.codegen.storage import STORAGE
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.shared_memory import byte_count
from kernels.primitives.dtypes import Shape
from kernels.primitives.nodes import Node

TINY = 256  # A tensor of so many bytes can stay in registers.
FUEL = 50_000_000  # One launch takes about so many cycles at most.
_STATE_ALIGNMENT = 16
_BUFFER = re.compile(r"(global (?=(?:const )?\w+ \*\)\((in\d+|out)\b))|\b(in\d+|out)\b")
WORK_ITEM = re.compile(r"get_global_id\((\d)\)")


class Nest(NamedTuple):
    """A Nest is some steps that are to be one kernel, with the choices that were made for it."""

    steps: Sequence[Step]
    local: Collection[int]  # No other step names these variables.
    private: Collection[int]  # These are in private memory. Those that are not local are copied in and out.
    spread: Sequence[Repeat] = ()  # The work items share the iterations of these loops, the outermost first.
    fuel: Mapping[Repeat, int] = {}  # If it runs on fuel, an iteration of each loop takes so much.


class NestWriter:
    """A NestWriter has the `code` of a nest, and the variables that are its `arguments`.

    If it has `state_bytes`, the kernel takes one more buffer of that size, which must start as zeros.
    """

    def __init__(self, nest: Nest, variables: Sequence[Node], target: Target) -> None:
        self._nest, self._variables, self._target = nest, variables, target
        self._inner_target = target._replace(is_cpu=True, units=1, tensor_cores="", is_inlined=True)
        self._lines: list[str] = []
        self._depth = 1
        self._arrays: list[tuple[str, str, int, int]] = []  # Each has its name, type, elements and bytes.
        used = list(dict.fromkeys(variables_in(nest.steps)))
        self.arguments = [k for k in used if k not in nest.local or k not in nest.private]
        self._buffers = {variable: f"b{number}" for number, variable in enumerate(self.arguments)}
        self._names = self._buffers | {k: self._declare_like(k) for k in used if k in nest.private}
        self._written = {step.writes for step in computes(nest.steps)}
        self._numbers = {step: k for k, step in enumerate(walk(nest.steps), 1) if isinstance(step, Repeat)}
        self._work_items, self._work_group = self._grid()
        self.state_bytes = 0
        self._write()
        self.code = KernelCode(self._attributes(), self._source(), self._work_items, self._work_group)

    def _write(self) -> None:
        nest = self._nest
        cached = [k for k in self.arguments if k in nest.private]
        with self._unless_resuming():
            for variable in cached:
                self._copy(self._names[variable], self._buffers[variable], variable)
        self._steps(nest.steps)
        for variable in filter(self._written.__contains__, cached):
            self._copy(self._buffers[variable], self._names[variable], variable)
        if nest.fuel:
            self._save_and_restore()

    def _source(self) -> str:
        parameters = [
            f"global {'' if k in self._written else 'const '}{self._type(k)} *restrict {self._buffers[k]}"
            for k in self.arguments
        ]
        if self._nest.fuel:
            parameters.append("global uchar *state")
        declarations = []
        for name, type, size, size_in_bytes in self._arrays:
            alignment = min(128, 1 << (size_in_bytes - 1).bit_length())
            declarations.append(
                f"  {type} {name}[{size}]{f' __attribute__((aligned({alignment})))' if size > 1 else ''};"
            )
        return f"({', '.join(parameters)}) {{\n" + "\n".join([*declarations, *self._lines]) + "\n}\n"

    def _attributes(self) -> str:
        if not self._target.is_cpu:
            return f"__attribute__((reqd_work_group_size{(*self._work_group, 1, 1)[:3]})) "
        # A vector type tells a CPU's driver not to vectorize across work items.
        return "" if self._work_group[0] > 1 else f"__attribute__((vec_type_hint(float{self._target.lanes}))) "

    def _grid(self) -> tuple[Shape, Shape]:
        """Returns the work items and a work group. The first axis is that of the innermost loop that is spread."""
        target, spread = self._target, self._nest.spread[::-1]
        if not spread:
            return (1,), (1,)
        ones = (1,) * (len(spread) - 1)
        if target.is_cpu:
            items = [loop.count if loop.count and loop.count < 2**24 else 16 * target.units for loop in spread]
            is_scalar = all(_width(step) == 1 for step in computes(self._nest.steps))
            # The cores share whole work groups, so a single loop needs several.
            most = min(items[0] if ones else ceil_div(items[0], target.units), target.largest_group)
            if not is_scalar or items[0] != spread[0].count:
                most = 1
            return tuple(items), (next(size for size in range(most, 0, -1) if items[0] % size == 0), *ones)
        room, items = target.units * 512, []
        for loop in spread:
            items.append(max(1, min(loop.count or room, room)))
            room //= items[-1]
        across = min(items[0], group_size(target))
        return (ceil_div(items[0], across) * across, *items[1:]), (across, *ones)

    def _line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    @contextmanager
    def _block(self, header: str) -> Iterator[None]:
        self._line(f"{header} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self._line("}")

    def _type(self, variable: int) -> str:
        return STORAGE[self._variables[variable].dtype.name]

    def _declare(self, type: str, size: int, size_in_bytes: int) -> str:
        self._arrays.append((f"p{len(self._arrays)}", type, max(size, 1), size_in_bytes))
        return self._arrays[-1][0]

    def _declare_like(self, variable: int) -> str:
        node = self._variables[variable]
        return self._declare(self._type(variable), math.prod(node.shape), byte_count(node))

    def _copy(self, to: str, source: str, variable: int) -> None:
        self._line(_copying(to, source, math.prod(self._variables[variable].shape)))

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step, Compute):
                with self._unless_resuming():
                    self._compute(step)
            elif isinstance(step, Repeat):
                with self._block(f"if (!resume || {self._resumes_in([step])})") if self._nest.fuel else ExitStack():
                    self._repeat(step)
            elif isinstance(step, Switch):
                self._switch(step)

    def _compute(self, step: Compute) -> None:
        """Inlines a group's kernel, with loops in place of its work items and variables in place of its buffers."""
        code = loops.write(step.group, self._inner_target)
        variables = {f"in{number}": variable for number, variable in enumerate(step.reads)} | {"out": step.writes}

        def renamed(match: re.Match[str]) -> str:
            space, cast, name = match.groups()
            if space:
                return "" if variables[cast] in self._nest.private else space
            return self._names[variables[name]]

        text = _BUFFER.sub(renamed, code.source[code.source.index("\n") + 1 :])
        text = WORK_ITEM.sub(lambda match: f"g{match[1]}" if code.work_items[int(match[1])] > 1 else "0", text)
        axes = [(axis, count) for axis, count in enumerate(code.work_items) if count > 1]
        header = " ".join(f"for (int g{axis} = 0; g{axis} < {count}; g{axis}++)" for axis, count in axes[::-1])
        for line in [f"{header} {{".lstrip(), *text.splitlines()]:
            self._line(line)

    def _switch(self, step: Switch) -> None:
        for number, branch in enumerate(step.branches):
            test = f"{self._names[step.selector]}[0] == {number}"
            if self._nest.fuel:
                test = f"resume ? {self._resumes_in(branch.steps)} : {test}"
            with self._block(f"{'else ' if number else ''}if ({test})"):
                self._steps(branch.steps)

    def _repeat(self, loop: Repeat) -> None:
        counter = (self._declare("long", 1, 8) if loop.counter is None else self._names[loop.counter]) + "[0]"
        if loop in self._nest.spread and self._target.is_cpu and self._work_items[self._axis(loop)] == loop.count:
            self._line(f"{counter} = get_global_id({self._axis(loop)});")
            self._steps(loop.body.steps)
            return
        start, stop, stride = self._range(loop)
        swaps = computes(loop.swaps.steps)
        flipped = [swap for swap in swaps if byte_count(self._variables[swap.writes]) > TINY]
        is_odd = self._declare("int", 1, 4) + "[0]" if flipped else ""
        with self._unless_resuming():
            self._line(f"{counter} = {start};" + (f" {is_odd} = 0;" if flipped else ""))
        test = f"{counter} < {stop}" + ("" if loop.go is None else f" && {self._names[loop.go]}[0]")
        if self._nest.fuel:
            test = f"resume || ({test})"
        outer = dict(self._names)
        with self._block(f"for (; {test}; {counter} += {stride})"):
            self._burn_fuel(loop)
            for swap in flipped:
                self._flip(swap, is_odd)
            self._steps([*loop.body.steps, *(swap for swap in swaps if swap not in flipped)])
            if flipped:
                self._line(f"{is_odd} ^= 1;")
        self._names = outer
        if flipped:
            with self._block(f"if ({is_odd})"):
                self._steps(flipped)

    def _axis(self, loop: Repeat) -> int:
        return len(self._nest.spread) - 1 - self._nest.spread.index(loop)

    def _range(self, loop: Repeat) -> tuple[str, str, str]:
        """Returns the start, the stop and the stride of this work item's iterations."""
        count = f"{loop.count}L" if loop.limit is None else f"{self._names[loop.limit]}[0]"
        if loop not in self._nest.spread:
            return "0", count, "1"
        own, items = f"(long)get_global_id({self._axis(loop)})", self._work_items[self._axis(loop)]
        if not self._target.is_cpu:
            return own, count, str(items)
        each = f"(clamp({count}, 0L, 1L << 62) / {items} + 1)"
        return f"{own} * {each}", f"min(({own} + 1) * {each}, {count})", "1"

    def _flip(self, swap: Compute, is_odd: str) -> None:
        """Has two variables trade places in the odd iterations."""
        pair = swap.writes, swap.reads[0]
        names = [self._names[variable] for variable in pair]
        for variable, (even, odd) in zip(pair, (names, names[::-1]), strict=True):
            self._names[variable] = name = f"q{len(self._lines)}"
            space = "" if variable in self._nest.private else "global "
            self._line(f"{space}{self._type(variable)} *const {name} = {is_odd} ? {odd} : {even};")

    @contextmanager
    def _unless_resuming(self) -> Iterator[None]:
        with self._block("if (!resume)") if self._nest.fuel else ExitStack():
            yield

    def _resumes_in(self, steps: Sequence[Step]) -> str:
        """Returns the test that the loop at which the last launch stopped is among these steps."""
        numbers = [self._numbers[step] for step in walk(steps) if isinstance(step, Repeat)]
        return f"(resume >= {min(numbers)} && resume <= {max(numbers)})" if numbers else "0"

    def _burn_fuel(self, loop: Repeat) -> None:
        if self._nest.fuel:
            number, cost = self._numbers[loop], self._nest.fuel[loop]
            self._line(f"if (resume == {number}) resume = 0;")
            self._line(f"else if (!resume && (fuel -= {cost}) < 0) {{ resume = {number}; goto stop; }}")

    def _save_and_restore(self) -> None:
        """Surrounds the lines with those that keep a work item's state. Its `resume` is -1 once it has finished."""
        saving, restoring, offset = [], [], _STATE_ALIGNMENT
        for name, type, size, size_in_bytes in self._arrays:
            place = f"((global {type} *)(own + {offset}))"
            saving.append("  " + _copying(place, name, size))
            restoring.append("  " + _copying(name, place, size))
            offset += ceil_div(max(size_in_bytes, 1), _STATE_ALIGNMENT) * _STATE_ALIGNMENT
        item = "(get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0)"
        self._lines = [
            f"  global uchar *const own = state + {_STATE_ALIGNMENT} + ({item}) * {offset};",
            f"  int resume = *(global int *)own, fuel = {FUEL};",
            "  if (resume < 0) return;",
            *restoring,
            *self._lines,
            "  *(global int *)own = -1;",
            "  return;",
            "stop:",
            *saving,
            "  *(global int *)own = resume;",
            "  atomic_or((global int *)state, 1);",
        ]
        self.state_bytes = _STATE_ALIGNMENT + offset * math.prod(self._work_items)


def _copying(to: str, source: str, size: int) -> str:
    return f"{to}[0] = {source}[0];" if size == 1 else f"for (int k = 0; k < {size}; k++) {to}[k] = {source}[k];"


def _width(step: Compute) -> int:
    """Counts the elements that a step writes."""
    root = step.group[-1]
    return math.prod((step.group[root.operands[0]] if step.is_update else root).shape)
