"""Reads the trip counts of loops, and estimates how many launches it takes to replay them op by op."""

from collections.abc import Sequence

from kernels.primitives.nodes import Constant, Loop, Node, regions_of

MOST_REPLAYED = 50_000  # A loop that takes more launches than this is fused, even in a run that goes op by op.
GUESSED_TRIPS = 16  # A loop whose trip count depends on the data is taken to run so many times.


def constant_of(nodes: Sequence[Node], position: int) -> int | None:
    """Returns the value of a scalar that is a constant, and None for any other."""
    while nodes[position].primitive.is_view:
        position = nodes[position].operands[0]
    primitive = nodes[position].primitive
    return int(primitive.value.item()) if isinstance(primitive, Constant) and primitive.value.size == 1 else None


def trip_count(nodes: Sequence[Node], position: int) -> int | None:
    """Returns the most iterations that a Loop runs, if its count is a constant."""
    count = constant_of(nodes, nodes[position].operands[0])
    return None if count is None else max(count, 0)


def launches_in(nodes: Sequence[Node], position: int, guessed_trips: int) -> int:
    """Estimates the launches that a Loop or a Case takes, at one for each op."""
    primitive, launches = nodes[position].primitive, 0
    for region in regions_of(primitive):
        moving = (
            any(not (region.nodes[k].primitive.is_data or region.nodes[k].primitive.is_alias) for k in stage.nodes)
            for stage in region.stages
        )
        inner = (k for k, node in enumerate(region.nodes) if regions_of(node.primitive))
        launches = max(launches, 1, sum(moving) + sum(launches_in(region.nodes, k, guessed_trips) for k in inner))
    if not isinstance(primitive, Loop):
        return launches
    count = trip_count(nodes, position)
    if count is None or not constant_of(primitive.body.nodes, primitive.body.outputs[0]):
        count = min(guessed_trips, guessed_trips if count is None else count)
    return launches * count
