"""Finds how many workgroups run a dispatch, and builds the loops over them."""

from collections.abc import Mapping, Sequence

from explorer.normalizing import (
    Builder,
    Op,
    Program,
    Unsupported,
    Value,
    constant_integer,
    erase,
    replace,
    replace_uses,
)
from iree_plugin.shapes import INDEX, mixed

_QUERIES = ("hal.interface.workgroup.id", "hal.interface.workgroup.count")
_HINT = "iree_codegen.workgroup_count_hint"


def is_workgroup_loop(op: Op) -> bool:
    mapping = op.attributes.get("mapping") if op.name == "scf.forall" else None
    return mapping is not None and "workgroup_mapping" in mapping.text


def stated_workload(function: Op) -> dict[int, int]:
    """Returns the values from which the host works out the count, by their ordinals."""
    marks = (op for op in function.walk() if op.name == "iree_tensor_ext.dispatch.workload.ordinal")
    numbers = {op.get("ordinal"): constant_integer(op.operands[0]) for op in marks if not op.is_opaque}
    return {ordinal: number for ordinal, number in numbers.items() if number is not None}


def workgroup_counts(program: Program, workload: Mapping[int, int]) -> list[int]:
    """Returns the counts along x, y and z, or none if the dispatch is not yet distributed. It erases the hints."""
    function = program.entry
    hints = [op for op in function.walk() if op.name == _HINT and not op.is_opaque]
    hinted = [_counts(mixed(op.get("static_sizes"), iter(op.operands))) for op in hints]
    for op in hints:
        erase(op)
    if not any(op.name in _QUERIES for op in function.walk()):
        return []
    if hinted:
        return [max(counts) for counts in zip(*hinted, strict=True)]
    for op in program.module.walk():
        if op.name == "iree_codegen.dispatch_config" and op.get("function_ref") == program.name:
            return _configured_counts(op, workload)
    raise Unsupported("no dump so far says how many workgroups run it")


def _configured_counts(config: Op, workload: Mapping[int, int]) -> list[int]:
    builder = Builder(config, config.body)
    for ordinal, argument in enumerate(value for value in config.body.arguments if value.type == INDEX):
        if ordinal in workload:
            replace_uses(argument, builder.constant(workload[ordinal]))
    return _counts(config.body.last.operands if config.body.last else [])


def _counts(sizes: Sequence[int | Value]) -> list[int]:
    counts = []
    for size in [*sizes, 1, 1, 1][:3]:
        count = size if isinstance(size, int) else constant_integer(size)
        if count is None:
            raise Unsupported("the number of its workgroups does not follow from the push constants")
        counts.append(count)
    return counts


def loop_over_workgroups(builder: Builder, function: Op, counts: Sequence[int]) -> Builder:
    """Adds a nest of loops, and answers the function's questions about its workgroup. Returns the innermost body."""
    ids = {}
    for dimension, count in reversed(list(enumerate(counts))):
        if count == 1:
            ids[dimension] = builder.constant(0)
            continue
        loop = builder.op("scf.for", [builder.constant(number) for number in (0, count, 1)])
        body = loop.add_region().add_block()
        ids[dimension] = body.add_argument(Value(INDEX, f"%workgroup_{'xyz'[dimension]}"))
        builder = Builder.before(Builder(function, body).op("scf.yield"))
    for op in [op for op in function.walk() if op.name in _QUERIES and not op.is_opaque]:
        dimension = op.get("dimension")
        if counts[dimension] > op.get("upper_bound", counts[dimension]):
            raise Unsupported(f"{op.results[0].name} has a bound below the number of its workgroups")
        replace(op, [ids[dimension] if op.name.endswith(".id") else builder.constant(counts[dimension])])
    return builder
