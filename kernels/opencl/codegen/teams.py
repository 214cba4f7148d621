"""Writes a replayed loop as one kernel for a CPU, in which a team of work items forks and joins at each launch.

The first work item to arrive leads: it follows the loops and branches, and posts a share of each launch to the mailbox
of every other member. It takes back any share that has not been started, so it never waits for a work item that the
driver has yet to run. A member always gets the same share, which keeps its operands in that core's cache.
"""

import math
from collections.abc import Sequence

from kernels.opencl.codegen.nests import WORK_ITEM
from kernels.opencl.codegen.steps import Launch, Repeat, Step, Switch, own_variables, walk
from kernels.opencl.codegen.target import KernelCode, Target

_LINE = 128  # Each mailbox has so many bytes to itself, so that no two share a cache line.
# A mailbox holds the number of a posted launch, or 0 if its member is idle, -1 if it is busy, and -2 at the end.
_FORK_AND_JOIN = """\
static void @_fork(global void *global *buffers, volatile global int *boxes, int launch, int members) {{
  __atomic_thread_fence(__ATOMIC_RELEASE);
  for (int m = 1; m < members; m++) atomic_xchg(boxes + m * {stride}, launch);
  @_share(buffers, launch, 0);
  for (int m = 1; m < members; m++)
    if (atomic_cmpxchg(boxes + m * {stride}, launch, 0) == launch) @_share(buffers, launch, m);
  for (int m = 1; m < members; m++) while (boxes[m * {stride}]) {{}}
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
}}
static void @_follow(global void *global *buffers, volatile global int *box, int member) {{
  for (int launch = *box; launch != -2; launch = *box)
    if (launch > 0 && atomic_cmpxchg(box, launch, -1) == launch) {{
      __atomic_thread_fence(__ATOMIC_ACQUIRE);
      @_share(buffers, launch, member);
      __atomic_thread_fence(__ATOMIC_RELEASE);
      *box = 0;
    }}
}}
static void @_swap(global void *global *buffers, int a, int b) {{
  global void *first = buffers[a];
  buffers[a] = buffers[b];
  buffers[b] = first;
}}
"""


class TeamWriter:
    """A TeamWriter has the `code` of a step whose work is all in Launches, and the variables that are its `arguments`.

    The kernel takes one more buffer of `state_bytes`, which must start as zeros. The team has `target.units` members.
    """

    def __init__(self, step: Repeat | Switch, target: Target) -> None:
        steps = [inner for inner in walk([step]) if isinstance(inner, (Launch, Repeat, Switch))]
        self.arguments = list(dict.fromkeys(variable for inner in steps for variable in own_variables(inner)))
        self._slots = {variable: slot for slot, variable in enumerate(self.arguments)}
        launches = (inner for inner in steps if isinstance(inner, Launch))
        self._numbers = {launch: number for number, launch in enumerate(launches, 1)}
        self._size = target.units
        self.state_bytes = _LINE * (1 + self._size) + 8 * len(self.arguments)
        attributes = f"__attribute__((vec_type_hint(float{target.lanes}))) "
        self.code = KernelCode(attributes, self._source(step), (self._size,), (1,), functions=self._functions())

    def _members(self, launch: Launch) -> int:
        return min(self._size, math.prod(launch.code.work_items))

    def _functions(self) -> str:
        """Writes each launch's kernel as a function, and one that calls it for a member's share of the work items."""
        functions, cases = [], []
        for launch, number in self._numbers.items():
            items, members = launch.code.work_items, self._members(launch)
            ids = "".join(f"size_t id{axis}, " for axis in range(len(items)))
            source = WORK_ITEM.sub(r"id\1", launch.code.source).replace("(", f"({ids}", 1)
            functions.append(f"static void @_{number}{source}")
            coordinates = [f"k / {math.prod(items[:axis])} % {count}" for axis, count in enumerate(items)]
            arguments = ", ".join([*coordinates, *(f"buffers[{self._slots[k]}]" for k in launch.arguments)])
            start, stop = (f"{member} * {math.prod(items)} / {members}" for member in ("member", "(member + 1)"))
            cases.append(f"  case {number}: for (ulong k = {start}; k < {stop}; k++) @_{number}({arguments}); break;\n")
        share = "__attribute__((noinline)) static void @_share(global void *global *buffers, int launch, ulong member)"
        functions.append(f"{share} {{\n  switch (launch) {{\n{''.join(cases)}  }}\n}}\n")
        return "".join(functions) + _FORK_AND_JOIN.format(stride=_LINE // 4)

    def _source(self, step: Repeat | Switch) -> str:
        parameters = "".join(f"global void *b{slot}, " for slot in self._slots.values())
        lines = [
            f"volatile global int *boxes = (volatile global int *)(state + {_LINE});",
            f"global void *global *buffers = (global void *global *)(state + {_LINE * (1 + self._size)});",
            "const int member = atomic_inc(boxes);",
            f"if (member) {{ @_follow(buffers, boxes + member * {_LINE // 4}, member); return; }}",
            *(f"buffers[{slot}] = b{slot};" for slot in self._slots.values()),
            *self._steps([step]),
            f"for (int m = 1; m < {self._size}; m++) boxes[m * {_LINE // 4}] = -2;",
        ]
        return f"({parameters}global uchar *state) {{\n" + "\n".join(_indented(lines)) + "\n}\n"

    def _scalar(self, variable: int, type: str) -> str:
        return f"*(global {type} *)buffers[{self._slots[variable]}]"

    def _steps(self, steps: Sequence[Step]) -> list[str]:
        lines = []
        for step in steps:
            if isinstance(step, Launch):
                lines.append(f"@_fork(buffers, boxes, {self._numbers[step]}, {self._members(step)});")
            elif isinstance(step, Repeat):
                lines += self._repeat(step)
            elif isinstance(step, Switch):
                for number, branch in enumerate(step.branches):
                    test = f"{'else ' if number else ''}if ({self._scalar(step.selector, 'long')} == {number})"
                    lines += _block(test, self._steps(branch.steps))
        return lines

    def _repeat(self, loop: Repeat) -> list[str]:
        count = f"{loop.count}L" if loop.limit is None else self._scalar(loop.limit, "long")
        test = "i < count" + ("" if loop.go is None else f" && {self._scalar(loop.go, 'uchar')}")
        copies = [step for step in loop.swaps.steps if isinstance(step, Launch)]
        swaps = [f"@_swap(buffers, {', '.join(str(self._slots[k]) for k in copy.arguments)});" for copy in copies]
        counting = [] if loop.counter is None else [f"{self._scalar(loop.counter, 'long')} = i;"]
        lines = [f"long i = 0, count = {count};"]
        lines += _block(f"for (; {test}; i++)", [*counting, *self._steps(loop.body.steps), *swaps])
        if copies:  # Each variable gets its own buffer back.
            lines += _block("if (i % 2)", [*swaps, *self._steps(copies)])
        return _block("", lines)


def _indented(lines: Sequence[str]) -> list[str]:
    return ["  " + line for line in lines]


def _block(header: str, lines: Sequence[str]) -> list[str]:
    return [f"{header} {{".lstrip(), *_indented(lines), "}"]
