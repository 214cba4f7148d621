"""Restates a function of the host, up to the flow dialect, as a function of tensors with its dispatches inlined."""

import re
from collections.abc import Sequence

from explorer.normalizing import Attribute, Builder, Op, Program, Region, Type, Unsupported, Value, replace
from iree_plugin.assumptions import drop_assumptions
from iree_plugin.launches import refuse_other_counts, refuse_stray_writes
from iree_plugin.shapes import (
    INDEX,
    access_of,
    held_tensor,
    operand_groups,
    reshaped,
    shape_of,
    sizes_of,
    to_buffer,
    to_tensor,
    values_among,
)
from iree_plugin.tensors import restate_ops

_BUFFER_VIEW = Type.of("!hal.buffer_view")
_SYMBOL = re.compile(r'@(?:"([^"]*)"|([\w$.-]+))')


def restate_host(programs: Sequence[Program]) -> None:
    for program in programs:
        _import_arguments(program.entry)
        _export_results(program.entry)
        for function in called_functions(program):
            _inline_dispatches(program, function)
            _fold_globals(program, function)
            drop_assumptions(function)
            restate_ops(function)
    _type_unused_arguments([program.entry for program in programs])
    for program in programs:
        _update_type(program.entry)


def called_functions(program: Program) -> list[Op]:
    """Returns the entry point, and all the functions that it may call."""
    found = [program.entry]
    for function in found:
        calls = [op for op in function.walk() if op.name in ("util.call", "func.call")]
        functions = program.module.functions(function) if calls else {}
        callees = dict.fromkeys(functions.get(op.get("callee")) for op in calls)
        found += [callee for callee in callees if callee and callee not in found]
    return found


def _import_arguments(function: Op) -> None:
    """Gives each buffer view among the arguments the type of the tensor that is imported from it."""
    for argument in function.body.arguments:
        imports = [op for op in argument.users if op.name == "hal.tensor.import" and not op.is_opaque]
        if not imports:
            continue
        argument.type = imports[0].results[0].type
        for op in imports:
            _, sizes, *fence_and_offset = operand_groups(op)
            if any(fence_and_offset) or not op.get("target_encoding") == op.results[0].type == argument.type:
                raise Unsupported(f"{argument.name} is imported with a fence, at an offset, or as another type")
            replace(op, [reshaped(Builder.before(op), argument, argument.type, sizes)])
        for op in [op for op in argument.users if op.name == "hal.buffer_view.dim" and not op.is_opaque]:
            builder = Builder.before(op)
            replace(op, [builder.value("tensor.dim", [argument, builder.constant(op.get("index"))], INDEX)])


def _export_results(function: Op) -> None:
    for op in list(function.children()):
        if op.name == "hal.tensor.export" and not op.is_opaque:
            tensor, *sizes = op.operands
            is_returned = all(user.name.endswith(".return") for user in op.results[0].users)
            if is_returned and op.get("source_encoding") == tensor.type:
                replace(op, [reshaped(Builder.before(op), tensor, tensor.type, sizes)])


def _type_unused_arguments(functions: Sequence[Op]) -> None:
    """Gives a buffer view that one version no longer imports the type that it has in another."""
    for versions in zip(*(function.body.arguments for function in functions), strict=False):
        tensor = next((value.type for value in versions if value.type.container), None)
        for value in versions:
            if value.type == _BUFFER_VIEW and not value.users:
                value.type = tensor or INDEX


def _update_type(function: Op) -> None:
    returned = next((op.operands for op in function.children() if op.name == "func.return"), [])
    function.attributes = {**function.attributes, "function_type": function_type(function.body.arguments, returned)}


def function_type(arguments: Sequence[Value], results: Sequence[Value]) -> Attribute:
    sides = (", ".join(value.type.text for value in side) for side in (arguments, results))
    return Attribute(" -> ".join(f"({side})" for side in sides))


def _fold_globals(program: Program, function: Op) -> None:
    """Replaces each load of a global that cannot change with its value."""
    for op in [op for op in function.walk() if op.name == "util.global.load" and not op.is_opaque]:
        variable = _symbol(program.module.op, "util.global", op.get("global"))
        if variable and "is_mutable" not in variable.attributes:
            value = variable.attributes.get("initial_value")
            if value and not value.text.startswith("#"):
                replace(op, [Builder.before(op).value("arith.constant", [], op.results[0].type, value=value)])


def _symbol(table: Op, op_name: str, name: str) -> Op | None:
    return next((op for op in table.walk() if op.name == op_name and op.get("sym_name") == name), None)


def _inline_dispatches(program: Program, function: Op) -> None:
    for op in list(function.walk()):
        if op.is_opaque:
            continue
        if op.name == "flow.dispatch.region":
            refuse_other_counts(op.regions[1], operand_groups(op)[1], op.regions[0], [])
            builder = Builder.before(op)
            dynamic = iter(operand_groups(op)[0])
            results = []
            for value, result in zip(builder.inline(op.regions[0], []), op.results, strict=True):
                sizes = values_among(sizes_of(result.type, dynamic))
                results.append(reshaped(builder, value, result.type, sizes))
            replace(op, results)
        elif op.name == "flow.dispatch.workgroups":
            _inline_workgroups(op, *op.regions)
        elif op.name == "flow.dispatch":
            _inline_workgroups(op, *_dispatched(program, op))


def _dispatched(program: Program, dispatch: Op) -> tuple[Region, Region]:
    """Returns the body that `@executable::@export` leads to, and the region that counts its workgroups."""
    target = dispatch.attributes["entry_points"].text
    names = [quoted or bare for quoted, bare in _SYMBOL.findall(target)]
    executable = _symbol(program.module.op, "flow.executable", names[0]) if len(names) == 2 else None
    export = executable and _symbol(executable, "flow.executable.export", names[1])
    function = executable and export and _symbol(executable, "func.func", export.get("function_ref"))
    if not export or not function or not function.has_body:
        raise Unsupported(f"no dump so far shows the function of the dispatch {target.strip('[]')}")
    return function.regions[0], export.regions[0]


def _inline_workgroups(op: Op, body: Region, count: Region) -> None:
    """Runs a dispatch's body once, on buffers. One that asks for its workgroup keeps that op, and is refused later."""
    builder = Builder.before(op)
    workload, operands, operand_sizes, result_sizes = operand_groups(op)
    refuse_other_counts(count, workload, body, operands)
    ties = op.get("tied_operands") or [-1] * len(op.results)
    refuse_stray_writes(body, len(operands), ties)
    parameters = body.blocks[0].arguments
    arguments = []
    dynamic = iter(operand_sizes)
    for operand, parameter in zip(operands, parameters, strict=False):
        if type := held_tensor(parameter.type):
            sizes = values_among(sizes_of(operand.type, dynamic))
            if len(sizes) != shape_of(type).count(None):
                raise Unsupported(f"a dispatch takes {operand.type} as {type}")
            if access_of(parameter.type) == "writeonly":  # Its contents may be discarded, also if a result is tied.
                operand = builder.value("tensor.empty", sizes, type)
            operand = to_buffer(builder, reshaped(builder, operand, type, sizes))
        arguments.append(operand)
    outputs = []
    dynamic = iter(result_sizes)
    for result, tie in zip(op.results, ties, strict=True):
        sizes = values_among(sizes_of(result.type, dynamic))
        if tie < 0:  # An output of its own starts undefined.
            arguments.append(to_buffer(builder, builder.value("tensor.empty", sizes, result.type)))
        outputs.append(arguments[tie if tie >= 0 else -1])
    if len(arguments) != len(parameters):
        raise Unsupported(f"a dispatch passes {len(arguments)} values to a body that takes {len(parameters)}")
    builder.inline(body, arguments)
    replace(op, [to_tensor(builder, buffer, result.type) for buffer, result in zip(outputs, op.results, strict=True)])
