"""Saves a subgraph as a module of its own, with its inputs beside it."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from explorer.running.array_files import save_named
from ir.analysis.calls import callees
from ir.analysis.memory import globals_used_by, is_memref
from ir.analysis.reachability import reached
from ir.analysis.subgraph import Subgraph, free_values, origin, passed_for
from ir.builtin.attributes import Attribute
from ir.builtin.types import Type, element_of
from ir.core import Op, Value
from ir.dialects.traits import Trait
from ir.files.writing import write_atomically
from ir.mlir.generic import GenericPrinter
from ir.module import Module, clone_tree
from kernels.primitives.dtypes import Array


def inputs_beside(path: Path) -> Path:
    return path.with_suffix(".inputs.npz")


def save_reproducer(path: Path, module: Module, subgraph: Subgraph, inputs: Mapping[Value, Array]) -> None:
    """Writes the module and an `.npz` file, whose arrays are named as the arguments of `@main`."""
    free = free_values(subgraph)
    shared = _shared_globals(module, subgraph, [value for value in inputs if value not in free])
    arguments = list(dict.fromkeys([*free, *(() if subgraph.function else (v for v in inputs if v not in shared))]))
    types = {value: _type_of(value, inputs.get(value)) for value in arguments}
    initial_values = {declaration: inputs[value] for value, declaration in shared.items()}
    write_atomically(path, as_function("main", module, subgraph, types, initial_values))
    save_named(inputs_beside(path), ((f"in{k}", inputs[v]) for k, v in enumerate(arguments) if v in inputs))


def _shared_globals(module: Module, subgraph: Subgraph, generated: list[Value]) -> dict[Value, Op]:
    """Returns the declaration of each global that a generated value stands in for, if no argument can replace it.

    An argument replaces one op of `@main`, which would leave the global's other users without its value.
    """
    functions = module.functions(next(iter(subgraph.ops), None))
    users = Counter(found for op, _ in reached(subgraph.ops, functions) for found in globals_used_by([op]))
    return {
        value: declaration
        for value in generated
        for declaration in globals_used_by(filter(None, [value.producer]))
        if users[declaration] > 1 or value.producer not in subgraph.ops
    }


def _type_of(value: Value, array: Array | None) -> Type:
    if array is not None and value.type.dtype is None and not value.type.is_resource and not is_memref(value):
        return Type.tensor(array.shape, element_of(array.dtype))
    return value.type


def as_function(
    name: str, module: Module, subgraph: Subgraph, arguments: dict[Value, Type], initial_values: Mapping[Op, Array] = {}
) -> str:
    """Prints a subgraph as a function, followed by the functions that it calls and the globals that it uses."""
    if stray := next((op for op in subgraph.ops if op.has_trait(Trait.EXECUTOR_ONLY)), None):
        raise module.error(stray, f"{stray.name} is valid only in an executor's graph, so it cannot be exported")
    ops: dict[Op, Op] = {}
    values: dict[Value, Value] = {}
    if subgraph.function:
        main = clone_tree(subgraph.function, ops, values)
    else:
        main = Op("func.func")
        main.add_region().add_block()
        for op in subgraph.ops:
            if not op.results or not arguments.keys() >= set(op.results):
                main.body.append(clone_tree(op, ops, values))
    functions, called = module.functions(next(iter(subgraph.ops), None)), dict[str, Op]()
    scopes = [(ops, values)]  # A function may be called and also be the home of the subgraph, so each has its own.
    for clones, _ in scopes:
        for callee in sorted({callee for op in clones for callee in callees(op)} & functions.keys() - called.keys()):
            scopes.append(({}, {}))
            called[callee] = clone_tree(functions[callee], *scopes[-1])
    meshes = [clone_tree(op, ops, values) for op in module.op.children() if op.has_trait(Trait.MESH)]
    declared = [clone_tree(op, ops, values) for op in globals_used_by(op for own, _ in scopes for op in own)]
    for value in (value for _, own in scopes for value in own.values()):
        value.name = value.location = ""  # They come from several scopes, so the printer names them anew.
    for number, (value, type) in enumerate(arguments.items()):
        if not subgraph.function:
            values[value] = main.body.add_argument(Value(type))
        values[value].name = f"%in{number}"
    for argument in subgraph.arguments:
        if (passed := passed_for(argument, subgraph.arguments)) in values and argument not in values:
            values[argument] = values[passed]
    for clones, cloned_values in scopes:
        for old, new in clones.items():
            operands = (cloned_values.get(operand) or cloned_values.get(origin(operand)) for operand in old.operands)
            new.set_operands(list(filter(None, operands)))
            new.attributes = {key: _standalone(given) for key, given in old.attributes.items()}
            new.location, new.end = "", new.start
    for declaration, array in initial_values.items():
        key = "value" if "value" in declaration.attributes else "initial_value"
        ops[declaration].attributes = {**ops[declaration].attributes, key: Attribute(Attribute.of(array).text, True)}
    if not subgraph.function:
        _add_return(main, [values[origin(value)] for value in subgraph.outputs])
    main.attributes = {"sym_name": Attribute.of(name), "function_type": main.attributes["function_type"]}
    called = {callee: function for callee, function in called.items() if not subgraph.function or callee != name}
    printer = GenericPrinter("", set())
    return "".join(f"{printer.op(function, '')}\n" for function in (main, *called.values(), *meshes, *declared))


def _add_return(function: Op, results: list[Value]) -> None:
    function.body.append(Op("func.return", results))
    types = (", ".join(value.type.text for value in group) for group in (function.body.arguments, results))
    function.attributes = {"function_type": Attribute("({}) -> ({})".format(*types))}


def _standalone(attribute: Attribute) -> Attribute:
    """Inlines a resource's values, since its blob stays behind in its file."""
    if not attribute.summary(30).startswith("dense_resource"):
        return attribute
    return Attribute(Attribute.of(attribute.value).text, attribute.is_property)
