"""Assigns buffers to the computed nodes, so that nodes whose live ranges do not overlap can share one."""

from collections import defaultdict

from kernels.opencl.scheduling.schedule import Schedule
from kernels.opencl.shared_memory import byte_count


def assign_buffers(schedule: Schedule) -> tuple[dict[int, int], list[int]]:
    """Returns the slot of each node, and the bytes of each slot. The slot that was freed last is reused first."""
    graph, last_use = schedule.graph, dict[int, int]()
    for number, (stage, work) in enumerate(zip(graph.stages, schedule.work, strict=True)):
        shown = map(schedule.storage_of, stage.results) if not schedule.is_fused else ()
        last_use.update(dict.fromkeys([*work.reads, *work.writes, *shown], number))
    outputs = set(map(schedule.storage_of, graph.outputs))
    expiring = defaultdict(list)
    for position in last_use.keys() - outputs - set(schedule.overwrites.values()):
        expiring[last_use[position]].append(position)
    slots: dict[int, int] = {}
    sizes: list[int] = []
    free: dict[int, list[int]] = defaultdict(list)  # The key is the bit length of the slot's size.
    for number, work in enumerate(schedule.work):
        for position in work.writes:
            size = byte_count(schedule.nodes[position])
            if position in schedule.overwrites:
                slots[position] = slots[schedule.overwrites[position]]
            elif position not in outputs and (spare := free[size.bit_length()]):
                slots[position] = spare.pop()
                sizes[slots[position]] = max(size, sizes[slots[position]])
            else:
                slots[position] = len(sizes)
                sizes.append(size)
        for position in filter(slots.__contains__, expiring[number]):
            free[sizes[slots[position]].bit_length()].append(slots[position])
    return slots, sizes
