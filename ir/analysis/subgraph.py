"""Decides which ops run, and in what order."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ir.analysis.constants import asks_a_static_shape, is_constant
from ir.analysis.effects import is_pure
from ir.analysis.ordering import topological_sort
from ir.core import Block, Op, Value
from ir.dialects.traits import Trait


def is_wrapper(op: Op) -> bool:
    return op.has_trait(Trait.WRAPPER) and op.has_body


def is_definition(op: Op) -> bool:
    """Says whether an op only holds code, as a function or a module does, and so does not run where it stands."""
    return op.has_trait(Trait.FUNCTION) or op.has_trait(Trait.MODULE)


def is_control(value: Value) -> bool:
    return value.type.element.endswith(".control")


def origin(value: Value) -> Value:
    """Returns the value itself or, if a wrapper yields it, the one inside."""
    while (op := value.producer) and is_wrapper(op) and op.body.last:
        yielded = [operand for operand in op.body.last.operands if not is_control(operand)]
        position = op.results.index(value)
        if position >= len(yielded) or not op.body.last.has_trait(Trait.RETURN_LIKE):
            break
        value = yielded[position]
    return value


def data_operands(op: Op) -> list[Value]:
    """Returns the origins of an op's operands, without its control tokens."""
    return [origin(value) for value in op.operands if not is_control(value)]


def unwrapped(ops: Iterable[Op]) -> Iterator[Op]:
    """Yields the ops that compute, with each wrapper replaced by what it holds."""
    for op in ops:
        if is_wrapper(op):
            yield from unwrapped(op.body)
        elif not op.has_trait(Trait.RETURN_LIKE) and not is_definition(op):
            yield op


def returned_by(block: Block) -> list[Value]:
    if block.last and block.last.has_trait(Trait.RETURN_LIKE):
        return [origin(value) for value in block.last.operands]
    return []


def home_of(op: Op) -> Block:
    """Returns the function body, or other block, that an op runs as a part of."""
    assert op.block
    return home_of(op.parent) if op.parent and is_wrapper(op.parent) else op.block


def uses(op: Op) -> list[Value]:
    """Returns an op's operands, and the values that its regions capture."""
    if not op.regions:
        return [origin(value) for value in op.operands]
    inner = set(op.walk())
    used = (origin(value) for member in op.walk() for value in member.operands)
    return [value for value in used if value.owner not in inner]


def backward_slice(ops: Iterable[Op], cut: Collection[Value] = ()) -> set[Op]:
    """Returns `ops` and all that they depend on, as far as `cut`. An op depends on its variables' earlier users too."""
    needed = set(ops)
    pending = list(needed)
    positions: dict[Op, int] = {}
    sharers: dict[Value, list[Op]] = {}
    labelled: dict[tuple[Block | None, str], Op] = {}
    while pending:
        op = pending.pop()
        if op not in positions:
            for member in unwrapped(home_of(op)):
                positions[member] = len(positions)
                labelled[member.block, member.label] = member
                for variable in filter(_is_variable, uses(member)):
                    sharers.setdefault(variable, []).append(member)
        sources = [value.producer for value in uses(op) if value not in cut]
        sources += [labelled.get((op.block, label)) for label in op.controls] + awaited(op)
        if op.has_trait(Trait.BACK_EDGE_SOURCE):
            sources += op.results[1].users
        if not op.is_node:  # A GraphDef orders a variable's users by control inputs alone.
            for variable in filter(_is_variable, uses(op)):
                earlier = [other for other in sharers.get(variable, ()) if positions[other] < positions.get(op, 0)]
                sources += earlier[-1:]
        for source in sources:
            if source and source not in needed and not is_wrapper(source):
                needed.add(source)
                pending.append(source)
    return needed


def _is_variable(value: Value) -> bool:
    return value.type.is_resource


def constant_slice(values: Iterable[Value]) -> set[Op]:
    """Returns the ops that compute those of `values` that come from constants and static shapes alone."""
    cones: dict[Op, set[Op]] = {}

    def cone(op: Op | None, depth: int) -> set[Op]:
        if op is None or depth > 8:  # Shapes and broadcasts of constants are shallow.
            return set()
        if op not in cones:
            is_fixed = is_constant(op) or (op.operands and not op.regions and is_pure(op))
            parts = [cone(value.producer, depth + 1) for value in uses(op)] if is_fixed else [set()]
            cones[op] = {op}.union(*parts) if all(parts) or asks_a_static_shape(op) else set()
        return cones[op]

    return set().union(*(cone(origin(value).producer, 0) for value in values))


def awaited(op: Op) -> list[Op]:
    """Returns the ops that an op waits for, through its own control operands or those of the islands around it."""
    producers = [value.producer for value in op.operands if value.producer and is_control(value)]
    found = awaited(op.parent) if op.parent and op.parent.has_trait(Trait.ISLAND) else []
    for producer in producers:
        found += list(unwrapped([producer])) or awaited(producer)  # An empty island passes on what it waits for.
    return found


class Predecessors:
    """Called on an op, this returns those of `ops` that it must follow."""

    def __init__(self, ops: Collection[Op]) -> None:
        self._ops, self._labelled = ops, {op.label: op for op in ops if op.label}

    def __call__(self, op: Op) -> list[Op]:
        found = [value.producer for value in uses(op)] + [self._labelled.get(label) for label in op.controls]
        return [source for source in (*found, *awaited(op)) if source and source in self._ops]


def topological_order(ops: Collection[Op], order: Iterable[Op]) -> list[Op]:
    """Sorts `ops` as in `order`, except that each follows those that it uses. On a cycle, one comes too early."""
    return topological_sort((op for op in order if op in ops), Predecessors(ops))


@dataclass(frozen=True)
class Subgraph:
    """A Subgraph is some ops to run. What they use but do not compute is an input.

    An output that is a variable or a memref stands for its last value. A memref in `watched` is an output too, if an op
    that it is listed for writes it.
    """

    ops: list[Op]
    outputs: list[Value]
    arguments: Mapping[Value, Value] = field(default_factory=dict)  # of callees, with what their callers pass
    watched: Mapping[Op, Sequence[Value]] = field(default_factory=dict)

    @property
    def function(self) -> Op | None:
        """Returns its only op if that is a function, which then runs whole. One of several blocks has no other way."""
        return self.ops[0] if len(self.ops) == 1 and self.ops[0].has_trait(Trait.FUNCTION) else None


def returned_by_any(blocks: Iterable[Block]) -> list[Value]:
    """Returns what the first of some blocks that returns gives. Those values stand for what the others give too."""
    return next(filter(None, map(returned_by, blocks)), [])


def changed_variables(ops: Iterable[Op]) -> list[Value]:
    writers = (op for op in ops if not op.results)
    return list(dict.fromkeys(value for op in writers for value in uses(op) if _is_variable(value)))


def live_outs(ops: Collection[Op], everything: Iterable[Op], beyond: Iterable[Value] = ()) -> list[Value]:
    """Returns the results of `ops` that are used elsewhere or nowhere, then the variables that they write."""
    inside = {value for op in ops for value in uses(op)}
    outside = {*beyond, *(value for op in everything if op not in ops for value in uses(op))}
    results = (value for op in ops for value in op.results if value in outside or value not in inside)
    return [value for value in results if not _is_variable(value) and not is_control(value)] + changed_variables(ops)


def sinks(ops: list[Op]) -> list[Value]:
    """Returns the results of each op that feeds no other, stray inputs aside, and then the written variables."""
    used = {value.producer for op in ops for value in uses(op)}
    ends = [op for op in ops if op not in used and op.results]
    computed = [op for op in ends if not is_constant(op) and not op.has_trait(Trait.GRAPH_INPUT)]
    results = (value for op in computed or ends for value in op.results if not _is_variable(value))
    return [*results, *changed_variables(ops)]


def passed_for(value: Value, arguments: Mapping[Value, Value]) -> Value:
    """Returns the value itself or, for a callee's argument, what is passed for it."""
    while value in arguments:
        value = arguments[value]
    return value


def free_values(subgraph: Subgraph) -> list[Value]:
    """Returns what a subgraph uses but does not compute: arguments, placeholders, variables and others' results."""
    if subgraph.function:
        return list(subgraph.function.body.arguments)
    computing = (
        op for op in subgraph.ops if not op.has_trait(Trait.GRAPH_INPUT) and not op.has_trait(Trait.VARIABLE_HANDLE)
    )
    made = {value for op in computing for value in op.results}
    used = [*(value for op in subgraph.ops for value in uses(op)), *subgraph.outputs]
    used = [passed_for(value, subgraph.arguments) for value in used]
    return [value for value in dict.fromkeys(used) if value not in made and not is_control(value)]
