"""Writes reductions, with vectors along the reduced axes or with a vector of results at a time."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from kernels.opencl.codegen.group import FusionGroup, anchor_of
from kernels.opencl.codegen.index import Index
from kernels.opencl.codegen.loops.work_items import Sweep, ceil_div, chunk_loop, group_size, kernel_code
from kernels.opencl.codegen.scalars import TEMPLATES
from kernels.opencl.codegen.storage import c_type
from kernels.opencl.codegen.target import KernelCode, Target
from kernels.opencl.codegen.vectors import VectorWriter, has_vectors, lanes_within
from kernels.primitives.dtypes import DType, Shape, is_float
from kernels.primitives.nodes import Reduce

# These functions may be reassociated. Each is listed with its identity.
_IDENTITIES = {"add": "-0.0f", "multiply": "1.0f", "maximum": "-INFINITY", "minimum": "INFINITY"}
_RESIDENT = 2048  # So many work items keep one of a GPU's multiprocessors busy.
_SHORTEST_RUN = 8  # So many elements are worth a work item of their own.
_STRIP = 256  # A CPU's work item keeps so many vectors of results, so that it reads long rows.
_SHORT_STRIP = 6  # In a loop's body the rows are in a cache, so it keeps so many, in registers.


def write(group: FusionGroup, target: Target) -> KernelCode:
    node, body = group[anchor_of(group)], _reduce_of(group).body
    reduced, results = _reduced(group), math.prod(node.shape)
    if body.function in _IDENTITIES and c_type(node.dtype) == "float" and reduced[-1] >= 8:
        trial = VectorWriter(group, lanes_within(reduced[-1], target.lanes))
        last = trial.along(reduced[-1], "a")
        index = Index.variable("b", results * math.prod(reduced[:-1])).scaled(reduced[-1], last)
        if trial.vector_cost(node.operands[0], index) == (0, 0):
            schedule = _along_rows if target.is_cpu else _in_teams
            if target.is_inlined and _width(group) >= trial.lanes > 1 and has_vectors(group[-1].dtype):
                schedule = _along_many_rows
            return schedule(VectorWriter(group, trial.lanes), target)
    if not target.is_cpu and (members := _members(group, target)) > 1:
        return _in_runs(group, target, members)
    width = _width(group)
    if width >= target.lanes and has_vectors(group[-1].dtype) and VectorWriter(group, target.lanes).can_combine(body):
        if target.is_cpu and math.prod(reduced) > (8 if target.is_inlined else 64):
            writer, code = _in_strips(group, target, width)
        else:
            writer, code = _across_results(group, target, target.lanes, width)
        if not writer.scalarized and not writer.scattered:
            return code
    return _across_results(group, target, 1, width if width >= 16 else results)[1]


def _reduce_of(group: FusionGroup) -> Reduce:
    primitive = group[anchor_of(group)].primitive
    assert isinstance(primitive, Reduce)
    return primitive


def _width(group: FusionGroup) -> int:
    """Returns the size of the results' last axis that is longer than 1."""
    return next((size for size in group[anchor_of(group)].shape[::-1] if size > 1), 1)


def _accumulator_types(group: FusionGroup) -> list[DType]:
    body = _reduce_of(group).body
    return [body.nodes[k].dtype for k in body.outputs]


def _reduced(group: FusionGroup) -> Shape:
    """Returns the sizes of the reduced axes, without those of size 1."""
    node = group[anchor_of(group)]
    return tuple(size for size in group[node.operands[0]].shape[len(node.shape) :] if size > 1) or (1,)


@contextmanager
def _steps(writer: VectorWriter, shape: Shape) -> Iterator[Index]:
    """Writes a loop nest over a shape, and yields the flat index."""
    # Given the chance, a driver unrolls a long sum of integers whole, and then takes long to reorder it.
    unrolls = None if math.prod(shape) <= 32 or is_float(writer.nodes[anchor_of(writer.nodes)].dtype) else False
    with ExitStack() as loops:
        yield Index.at([loops.enter_context(writer.loop(size, unrolls=unrolls)) for size in shape], shape)


def _accumulators(writer: VectorWriter, size: int) -> list[str]:
    """Declares a private array for each accumulator."""
    return [writer.array(writer.lane_type(dtype), size) for dtype in _accumulator_types(writer.nodes)]


def _accumulate(writer: VectorWriter, arrays: list[str], slot: Index, at: Index | None) -> None:
    """Accumulates the elements `at` an index or, with None, starts from the initial values."""
    node = writer.nodes[anchor_of(writer.nodes)]
    count, dtypes = len(arrays), _accumulator_types(writer.nodes)
    totals = [writer.slot(array, slot, dtype) for array, dtype in zip(arrays, dtypes, strict=True)]
    if at is None:
        values = [writer.vector(initial, Index()) for initial in node.operands[count:]]
    else:
        olds = [writer.let(writer.type_of(dtype), total) for dtype, total in zip(dtypes, totals, strict=True)]
        news = [writer.vector(x, at) for x in node.operands[:count]]
        values = writer.combine(_reduce_of(writer.nodes).body, olds + news)
    for total, value in zip(totals, values, strict=True):
        writer.line(f"{total} = {value};")


def _finish(writer: VectorWriter, arrays: list[str], slot: Index, index: Index) -> None:
    writer.hold(anchor_of(writer.nodes), arrays[_reduce_of(writer.nodes).output], slot)
    writer.store(index)


def _across_results(group: FusionGroup, target: Target, lanes: int, width: int) -> tuple[VectorWriter, KernelCode]:
    """Has each result take its elements in order, which suits any body."""
    writer, reduced = VectorWriter(group, lanes), _reduced(group)
    sweep = Sweep(writer, target, math.prod(group[-1].shape) // width, width, math.prod(reduced))
    with sweep.elements() as index:
        arrays = _accumulators(writer, lanes)
        _accumulate(writer, arrays, writer.lane, None)
        with _steps(writer, reduced) as step:
            _accumulate(writer, arrays, writer.lane, index.scaled(math.prod(reduced), step))
        _finish(writer, arrays, writer.lane, index)
    return writer, sweep.code()


def _in_strips(group: FusionGroup, target: Target, width: int) -> tuple[VectorWriter, KernelCode]:
    """Does what `_across_results` does, but for a strip of vectors at once."""
    writer, reduced, rows = VectorWriter(group, target.lanes), _reduced(group), math.prod(group[-1].shape) // width
    vectors = ceil_div(width, target.lanes)
    longest = _SHORT_STRIP if target.is_inlined else _STRIP
    strips = max(ceil_div(vectors, longest), min(vectors, ceil_div(target.units, rows)))
    row, length = writer.number("get_global_id(1)", rows), ceil_div(vectors, strips)
    arrays = _accumulators(writer, length * target.lanes)

    @contextmanager
    def strip(unrolls: bool = target.is_inlined) -> Iterator[tuple[Index, Index]]:
        with writer.loop(length, unrolls=unrolls) as vector:
            column = writer.along(width, f"(int)get_global_id(0) * {length} + {vector}")
            yield vector.scaled(target.lanes, writer.lane), row.scaled(width, column)

    with strip() as (slot, _):
        _accumulate(writer, arrays, slot, None)
    with _steps(writer, reduced) as step, strip() as (slot, index):
        _accumulate(writer, arrays, slot, index.scaled(math.prod(reduced), step))
    with strip(unrolls=False) as (slot, index):
        _finish(writer, arrays, slot, index)
    return writer, kernel_code(writer, target, (strips, rows), (1, 1))


@contextmanager
def _vectors(writer: VectorWriter, member: str, team: int) -> Iterator[tuple[Index, Index]]:
    """Loops over every `team`th vector of a result's elements, as its row and its place in that row."""
    *outer, length = _reduced(writer.nodes)
    shape = (math.prod(outer), ceil_div(length, writer.lanes))
    if team == 1:
        with _steps(writer, tuple(outer)) as row, writer.loop(shape[1]) as vector:
            yield row, vector
    else:
        with writer.loop(math.prod(shape), start=member, step=team) as number:
            row, vector = number.coordinates(shape)
            yield row, writer.number(vector, shape[1])


def _partial_vector(writer: VectorWriter, result: Index, member: str = "0", team: int = 1) -> str:
    """Reduces every `team`th vector of a result's elements, from the `member`th on, to one vector."""
    *outer, length = _reduced(writer.nodes)
    x, function = writer.nodes[anchor_of(writer.nodes)].operands[0], _reduce_of(writer.nodes).body.function
    lanes, template = writer.lanes, TEMPLATES["f"][function]
    identity = f"(float{lanes})({_IDENTITIES[function]})"
    wide = writer.let(f"float{lanes}", identity, is_mutable=True)
    with _vectors(writer, member, team) as (step, vector):
        row, at = result.scaled(math.prod(outer), step), writer.along(length, vector)
        value = writer.vector(x, row.scaled(length, at))
        if length % lanes:  # The last vector overlaps the one before it.
            places = f"(int{lanes})({', '.join(map(str, range(lanes)))}) + {at.first_lane}"
            value = writer.let(f"float{lanes}", f"{places} < ({vector}) * {lanes} ? {identity} : {value}")
        writer.line(f"{wide} = {template.format(wide, value)};")
    return wide


def _partial_result(writer: VectorWriter, result: Index, member: str = "0", team: int = 1) -> str:
    """Reduces a partial vector to one scalar."""
    lanes, template = writer.lanes, TEMPLATES["f"][_reduce_of(writer.nodes).body.function]
    wide = _partial_vector(writer, result, member, team)
    while lanes > 1:
        lanes //= 2
        wide = writer.let(f"float{lanes if lanes > 1 else ''}", template.format(f"{wide}.lo", f"{wide}.hi"))
    return wide


def _finish_from(writer: VectorWriter, total: str, result: Index) -> None:
    node = writer.nodes[anchor_of(writer.nodes)]
    with writer.in_lanes(1):
        (array,) = _accumulators(writer, 1)
        initial = writer.element(node.operands[1], Index())
        template = TEMPLATES["f"][_reduce_of(writer.nodes).body.function]
        writer.line(f"{array}[0] = {template.format(initial, total)};")
        _finish(writer, [array], Index(), result)


def _along_rows(writer: VectorWriter, target: Target) -> KernelCode:
    results = math.prod(writer.nodes[-1].shape)
    each = max(1, min(results, 16384 // math.prod(_reduced(writer.nodes))))
    with chunk_loop(writer, 0, results, each) as result:
        _finish_from(writer, _partial_result(writer, result), result)
    return kernel_code(writer, target, (ceil_div(results, each),), (1,))


def _along_many_rows(writer: VectorWriter, target: Target) -> KernelCode:
    """Reduces a vector of rows at a time, so that they share the shuffles and the epilogue has vectors."""
    group, lanes, width = writer.nodes, writer.lanes, _width(writer.nodes)
    node, type, template = group[anchor_of(group)], f"float{lanes}", TEMPLATES["f"][_reduce_of(group).body.function]
    sweep = Sweep(writer, target, math.prod(node.shape) // width, width)
    with sweep.elements() as results:
        rows = writer.array("float", lanes * lanes)
        with writer.loop(lanes, unrolls=False) as row:
            partial = _partial_vector(writer, results.first_lane.scaled(1, row))
            writer.line(f"{writer.slot(rows, row.scaled(lanes, Index()), node.dtype)} = {partial};")
        totals = [writer.let(type, writer.slot(rows, Index(offset=k * lanes), node.dtype)) for k in range(lanes)]
        while len(totals) > 1:  # Each round combines neighbouring lanes, and packs two vectors into one.
            pairs = zip(totals[::2], totals[1::2], strict=True)
            halves = [[writer.let(type, f"({type})({a}.{k}, {b}.{k})") for k in ("even", "odd")] for a, b in pairs]
            totals = [writer.let(type, template.format(*pair)) for pair in halves]
        total = template.format(writer.vector(node.operands[1], Index()), totals[0])
        writer.line(f"{writer.slot(rows, Index(), node.dtype)} = {total};")
        _finish(writer, [rows], writer.lane, results)
    return sweep.code()


def _in_teams(writer: VectorWriter, target: Target) -> KernelCode:
    """Has a team of neighbouring work items read each row, and then do a tree reduction in local memory."""
    group, results = writer.nodes, math.prod(writer.nodes[-1].shape)
    vectors = math.prod(_reduced(group)) // writer.lanes
    template = TEMPLATES["f"][_reduce_of(group).body.function]
    size = group_size(target)
    team = min(32 if results >= 8 * target.units else size, size, 1 << vectors.bit_length() - 1)
    pool, own = writer.array("float", size, "local"), writer.let("int", "get_local_id(0)")
    member = writer.let("int", f"{own} % {team}")
    result = writer.number(f"min((int)get_global_id(0) / {team}, {results - 1})", results)
    writer.line(f"{pool}[{own}] = {_partial_result(writer, result, member, team)};")
    with writer.block(f"for (int gap = {team // 2}; gap > 0; gap /= 2)"):
        writer.line("barrier(CLK_LOCAL_MEM_FENCE);")
        writer.line(f"if ({member} < gap) {pool}[{own}] = {template.format(f'{pool}[{own}]', f'{pool}[{own} + gap]')};")
    with writer.block(f"if ({member} == 0 && get_global_id(0) / {team} < {results})"):
        _finish_from(writer, writer.let("float", f"{pool}[{own}]"), result)
    return kernel_code(writer, target, (ceil_div(results * team, size) * size,), (size,))


def _members(group: FusionGroup, target: Target) -> int:
    """Chooses how many of a GPU's work items share each result, so that few results still fill the device."""
    node, size = group[anchor_of(group)], group_size(target)
    if size * sum(max(group[x].dtype.itemsize, 4) for x in node.operands) > 2 * target.local_bytes:
        return 1
    results, length = math.prod(node.shape), math.prod(_reduced(group))
    wanted = min(size // min(results, 8), length // _SHORTEST_RUN, ceil_div(target.units * _RESIDENT, results))
    return 1 << wanted.bit_length() - 1 if wanted else 1


def _in_runs(group: FusionGroup, target: Target, members: int) -> KernelCode:
    """Has each work item reduce a run of elements, and then pairs neighbouring runs in order. It suits any body."""
    writer, node, length = VectorWriter(group), group[anchor_of(group)], math.prod(_reduced(group))
    count, results, run = len(node.operands) // 2, math.prod(node.shape), ceil_div(length, members)
    xs, body = node.operands[:count], _reduce_of(group).body
    across = group_size(target) // members
    members = ceil_div(length, run)  # Rounding the run up may have left some with nothing to do.
    pools = [writer.array(c_type(group[x].dtype), across * members, "local") for x in xs]
    own = writer.let("int", "get_local_id(0)")
    member = writer.let("int", f"{own} / {across}")
    number = writer.let("int", f"(int)get_group_id(0) * {across} + {own} % {across}")
    result, arrays = writer.number(f"min({number}, {results - 1})", results), _accumulators(writer, 1)
    totals, cells = [f"{array}[0]" for array in arrays], [f"{pool}[{own}]" for pool in pools]

    def assign(places: list[str], values: list[str]) -> None:
        for place, value in zip(places, values, strict=True):
            writer.line(f"{place} = {value};")

    def fetched(places: list[str]) -> list[str]:
        return [writer.let(c_type(group[x].dtype), place) for x, place in zip(xs, places, strict=True)]

    first = writer.number(f"{member} * {run}", length)
    assign(totals, [writer.element(x, result.scaled(length, first)) for x in xs])
    writer.line("#pragma unroll 8")
    with writer.loop(run, start=1) as step, writer.block(f"if ({first} + {step} < {length})" if length % run else ""):
        _accumulate(writer, arrays, Index(), result.scaled(length, writer.number(f"{first} + {step}", length)))
    assign(cells, totals)
    with writer.block(f"for (int gap = 1; gap < {members}; gap *= 2)"):
        writer.line("barrier(CLK_LOCAL_MEM_FENCE);")
        with writer.block(f"if (({member} & (2 * gap - 1)) == 0 && {member} + gap < {members})"):
            later = fetched([f"{pool}[{own} + gap * {across}]" for pool in pools])
            assign(cells, writer.combine(body, fetched(cells) + later))
    with writer.block(f"if ({member} == 0 && {number} < {results})"):
        initials = [writer.element(initial, Index()) for initial in node.operands[count:]]
        assign(totals, writer.combine(body, initials + fetched(cells)))
        _finish(writer, arrays, Index(), result)
    return kernel_code(writer, target, (ceil_div(results, across) * across * members,), (across * members,))
