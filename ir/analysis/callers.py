"""Follows a function's arguments back into the function that calls it."""

from collections.abc import Collection

from ir.analysis import subgraph
from ir.analysis.calls import callees, library_function
from ir.analysis.memory import is_memref, with_earlier_effects
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.module import Module, is_function_with_body


def function_of(op: Op) -> Op | None:
    return next(filter(is_function_with_body, (op, *op.ancestors())), None)


def is_in_loop(op: Op) -> bool:
    return any(holder.has_trait(Trait.LOOP_LIKE) for holder in op.ancestors())


def through_callers(module: Module, ops: Collection[Op]) -> tuple[list[set[Op]], dict[Value, Value]]:
    """Returns the ops that compute what is passed to the function of `ops`, by caller, and each argument's value.

    The outermost caller comes first. A function that is called several times takes the arguments of its first call.
    """
    layers: list[set[Op]] = []
    arguments: dict[Value, Value] = {}
    wanted = [value for op in ops for value in subgraph.uses(op)]
    calls, entered = first_calls(module), set[Op]()
    while True:
        takers = {taker for taker in map(_function_taking, wanted) if taker and taker in calls} - entered
        if not takers:
            return layers, arguments
        # A callee goes before its callers, since its call may need more of their arguments.
        function = max(takers, key=lambda taker: (_call_depth(taker, calls), taker.preorder))
        entered.add(function)
        call, inside = calls[function], set(wanted)
        operands = [subgraph.origin(value) for value in call.operands if not subgraph.is_control(value)]
        if len(operands) != len(function.body.arguments):
            continue
        passed = {name: value for name, value in zip(function.body.arguments, operands, strict=True) if name in inside}
        if any(value.type.is_resource for value in passed.values()):  # What wrote to it earlier feeds it too.
            layer = subgraph.backward_slice([call]) - {call}
        elif any(map(is_memref, passed.values())):
            layer = with_earlier_effects([call], module.functions(call)) - {call}
        else:
            producers = [value.producer for value in passed.values() if value.producer]
            layer = with_earlier_effects(producers, module.functions(call))
        arguments |= passed
        layers.insert(0, layer)
        wanted += [*passed.values(), *(value for op in layer for value in subgraph.uses(op))]


def _call_depth(function: Op, calls: dict[Op, Op]) -> int:
    """Counts the first calls that lead to a function. A recursion is counted once."""
    chain: set[Op | None] = set()
    caller: Op | None = function
    while caller and caller in calls and caller not in chain:
        chain.add(caller)
        caller = function_of(calls[caller])
    return len(chain)


def _function_taking(value: Value) -> Op | None:
    holder = value.block.region.parent if value.block and not value.producer else None
    return holder if holder and is_function_with_body(holder) and value.block is holder.body else None


def _is_outside_main(op: Op) -> bool:
    function = function_of(op)
    return function is not None and function.get("sym_name") != "main"


def first_calls(module: Module) -> dict[Op, Op]:
    """Finds the first call of each function. Those in `main`, or in the graph itself, come before the others."""
    calls = [op for op in module.walk() if op.has_trait(Trait.CALL) or library_function(op)]
    tables: dict[Op | None, dict[str, Op]] = {}
    first: dict[Op, Op] = {}
    for call in sorted(calls, key=_is_outside_main):
        caller = function_of(call)
        table = caller.parent if caller else None
        functions = tables[table] = tables.get(table) or module.functions(call)
        for callee in filter(None, map(functions.get, callees(call))):
            if callee is not caller and callee.get("sym_name") != "main":
                first.setdefault(callee, call)
    return first
