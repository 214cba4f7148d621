"""Assigns buffers to the variables that steps write, so that those whose live ranges do not overlap can share one."""

from collections import defaultdict
from collections.abc import Sequence

from kernels.opencl.codegen.steps import Repeat, Step, blocks_of, own_variables, variables_in
from kernels.opencl.scheduling.schedule import Schedule
from kernels.opencl.shared_memory import byte_count


def assign_buffers(schedule: Schedule) -> tuple[dict[int, int], list[int]]:
    """Returns the slot of each variable, and the bytes of each slot. The slot that was freed last is reused first."""
    outputs, uses = set(schedule.outputs), list[Sequence[int]]()
    _list_uses(schedule.block.steps, uses, set())
    uses.append(schedule.outputs)
    last_use = {variable: number for number, variables in enumerate(uses) for variable in variables}
    slots: dict[int, int] = {}
    sizes: list[int] = []
    free: dict[int, list[int]] = defaultdict(list)  # The key is the bit length of the slot's size.
    for number, variables in enumerate(uses):
        for variable in variables:
            if variable in slots or variable in schedule.given:
                continue
            size = byte_count(schedule.variables[variable])
            if variable not in outputs and (spare := free[size.bit_length()]):
                slots[variable] = spare.pop()
                sizes[slots[variable]] = max(size, sizes[slots[variable]])
            else:
                slots[variable] = len(sizes)
                sizes.append(size)
        for variable in variables:
            if variable in slots and last_use.get(variable) == number:
                del last_use[variable]
                free[sizes[slots[variable]].bit_length()].append(slots[variable])
    return slots, sizes


def _list_uses(steps: Sequence[Step], uses: list[Sequence[int]], seen: set[int]) -> None:
    """Lists the variables that each step names. What a loop takes from before it, or swaps, lives until its end."""
    for step in steps:
        own = own_variables(step)
        if isinstance(step, Repeat):
            own = [*own, *variables_in(step.swaps.steps), *seen.intersection(variables_in(step.body.steps))]
        uses.append(own)
        seen.update(own)
        for block in blocks_of(step):
            _list_uses(block.steps, uses, seen)
        if isinstance(step, Repeat):
            uses.append(own)
