"""Finds how many workgroups run a dispatch, and builds the loops over them."""

import re
from collections.abc import Iterator, Mapping, Sequence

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
ORDINAL = "iree_tensor_ext.dispatch.workload.ordinal"
_DIVISIONS = ("arith.ceildivsi", "arith.ceildivui", "arith.divsi", "arith.divui", "arith.floordivsi")
_AFFINE_DIVISOR = re.compile(r"(?:ceildiv|floordiv) (\d+)")


def is_workgroup_loop(op: Op) -> bool:
    mapping = op.attributes.get("mapping") if op.name == "scf.forall" else None
    return mapping is not None and "workgroup_mapping" in mapping.text


def is_left_to_codegen(counts: Sequence[Value]) -> bool:
    """Says whether counts are the results of an op that stands for them until the dispatch is tiled."""
    op = counts[0].producer if counts else None
    return op is not None and ".dispatch.workgroup_count_" in op.name and list(op.results) == list(counts)


def largest_tile(program: Program) -> int:
    """Returns the largest step or divisor of a dispatch. Only a larger size gives it a second workgroup."""
    ops = (op for holder in (program.entry, _config(program)) if holder for op in holder.walk())
    return max((tile for op in ops for tile in _tiles(op)), default=1)


def _tiles(op: Op) -> Iterator[int]:
    if op.name == "scf.forall":
        yield from map(int, op.get("staticStep", ()))
    elif op.name == "affine.apply":
        yield from map(int, _AFFINE_DIVISOR.findall(op.attributes["map"].text))
    elif op.name == "scf.for":
        yield constant_integer(op.operands[2]) or 1
    elif op.name in _DIVISIONS and op.results[0].type == INDEX:
        yield constant_integer(op.operands[1]) or 1


def _config(program: Program) -> Op | None:
    configs = (op for op in program.module.walk() if op.name == "iree_codegen.dispatch_config")
    return next((op for op in configs if op.get("function_ref") == program.name), None)


def stated_workload(versions: Sequence[Op]) -> dict[int, int]:
    """Returns the values from which the host works out the count, by their ordinals."""
    workload: dict[int, int] = {}
    for op in (op for function in versions for op in function.walk() if op.name == ORDINAL and not op.is_opaque):
        ordinal, number = op.get("ordinal"), constant_integer(op.operands[0])
        if number is not None and workload.setdefault(ordinal, number) != number:
            raise Unsupported(f"its workload {ordinal} is now another size, which only its callers can make right")
    return workload


def workgroup_counts(program: Program, workload: Mapping[int, int]) -> list[int]:
    """Returns the counts along x, y and z, or none if the dispatch is not yet distributed. It erases the hints."""
    function = program.entry
    hints = [op for op in function.walk() if op.name == _HINT and not op.is_opaque]
    hinted = [_counts(mixed(op.get("static_sizes"), iter(op.operands))) for op in hints]
    for op in hints:
        erase(op)
    asks = any(op.name in _QUERIES for op in function.walk())
    if not asks and any(map(is_workgroup_loop, function.walk())):
        return []
    if hinted:
        return [max(counts) for counts in zip(*hinted, strict=True)]
    config = _config(program)
    if config and config.body.last and not is_left_to_codegen(config.body.last.operands):
        return _configured_counts(config, workload)
    if asks:
        raise Unsupported("no dump so far says how many workgroups run it")
    return []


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
