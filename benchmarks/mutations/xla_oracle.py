"""Verifies and runs StableHLO with jaxlib, and turns a test's constant inputs into arguments."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax
import ml_dtypes
import numpy as np
from jax._src.interpreters import mlir
from jaxlib import xla_client
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import mhlo, stablehlo

from benchmarks.mutations import syntax
from benchmarks.mutations.evidence import Arrays, Refused, Runner

jax.config.update("jax_enable_x64", True)
stablehlo.register_stablehlo_passes()
mhlo.register_mhlo_passes()

MAY_OVERFLOW = {"add", "subtract", "multiply", "negate", "abs", "power", "dot_general", "convolution"}


@contextmanager
def _parsed(text: str) -> Iterator[ir.Module]:
    try:
        with mlir.make_ir_context(), ir.Location.unknown():
            if isinstance(text, str) and "!quant." in text:
                # jaxlib loads the quant dialect only for a pass that depends on it.
                _run_passes(ir.Module.create(), "vhlo-legalize-to-stablehlo")
            yield ir.Module.parse(text)
    except (ir.MLIRError, ValueError) as error:
        raise Refused(error) from error


def printed(text: str, generic: bool = False) -> str:
    """Verifies a module and prints it anew."""
    with _parsed(text) as module:
        return module.operation.get_asm(print_generic_op_form=generic)


def transformed(text: str, pipeline: str) -> str:
    with _parsed(text) as module:
        _run_passes(module, pipeline)
        return str(module)


def _run_passes(module: ir.Module, pipeline: str) -> None:
    passmanager.PassManager.parse(f"builtin.module({pipeline})").run(module.operation)


def compiled(text: str, options: xla_client.CompileOptions, keeps_mhlo: bool = False) -> xla_client.LoadedExecutable:
    if "!quant." in text:
        text = transformed(text, "func.func(stablehlo-legalize-quant-to-math,chlo-legalize-to-stablehlo,canonicalize)")
    if not keeps_mhlo and (" = mhlo." in text or '"mhlo.' in text):
        text = transformed(text, "hlo-legalize-to-stablehlo")
    # Unoptimized code is much quicker to build, and the programs are small.
    options.executable_build_options.debug_options.xla_backend_optimization_level = 0
    devices = jax.devices("cpu")[: options.num_replicas * options.num_partitions]
    try:
        return devices[0].client.compile_and_load(text, xla_client.DeviceList(tuple(devices)), options)
    except jax.errors.JaxRuntimeError as error:
        raise Refused(error) from error


def runner(text: str, keeps_mhlo: bool = False) -> Runner:
    program = compiled(text, xla_client.CompileOptions(), keeps_mhlo)

    def run(inputs: Arrays) -> Arrays:
        try:
            return [np.asarray(result) for result in program.execute([jax.device_put(x) for x in inputs])]
        except jax.errors.JaxRuntimeError as error:
            raise Refused(error) from error

    return run


def run_on_devices(text: str, inputs: Arrays, replicas: int, partitions: int) -> Arrays:
    """Runs a program on several CPU devices. Each input and result has a first axis with one entry for each."""
    options = xla_client.CompileOptions()
    options.num_replicas, options.num_partitions = replicas, partitions
    options.executable_build_options.use_spmd_partitioning = partitions > 1
    options.executable_build_options.use_shardy_partitioner = partitions > 1
    devices = jax.devices("cpu")[: replicas * partitions]
    # XLA reads only the buffers, so it does not matter that this sharding calls them equal.
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices, "devices"), jax.P())
    arguments = [
        jax.make_array_from_single_device_arrays(x.shape[1:], sharding, list(map(jax.device_put, x, devices)))
        for x in inputs
    ]
    results = compiled(text, options).execute_sharded(arguments).disassemble_into_single_device_arrays()
    return [np.stack([np.asarray(copy) for copy in copies]) for copies in results]


def replay_runner(text: str) -> Runner:
    """Runs a quantized op between conversions, as the specification defines it, since quant-to-math is on trial too."""
    if "!quant." in text:
        text = transformed(text, "func.func(stablehlo-legalize-quantized-op-to-qdq)")
    return runner(text)


def strict_runner(text: str) -> Runner:
    """Makes a runner that refuses an input on which an undefined integer result reaches the outputs."""
    run = runner(text)
    with _parsed(text) as module:
        risky = [op for op in _walk(module.operation) if _may_be_undefined(op)]
        if not risky:
            return run
        for op in risky:
            _scramble_if_undefined(op)
        run_scrambled = runner(str(module))

    def run_strictly(inputs: Arrays) -> Arrays:
        results = run(inputs)
        if any(x.tobytes() != y.tobytes() for x, y in zip(results, run_scrambled(inputs), strict=True)):
            raise Refused("the program is undefined on this input")
        return results

    return run_strictly


def _walk(op: ir.Operation) -> Iterator[ir.Operation]:
    for region in op.regions:
        for block in region:
            for child in block:
                yield child.operation
                yield from _walk(child.operation)


def _may_be_undefined(op: ir.Operation) -> bool:
    elements = [syntax.element_of(str(value.type)) for value in [*op.results, *op.operands]]
    if not op.results or not syntax.is_integer(elements[0]):
        return False
    name = op.name.removeprefix("stablehlo.")
    if name == "convert":
        return elements[1] in ("f16", "bf16", "f32", "f64")
    return name in ("divide", "remainder") or (name in MAY_OVERFLOW and not elements[0].startswith("u"))


def _scramble_if_undefined(op: ir.Operation) -> None:
    """Repeats an op in f64, and changes its result wherever that one is out of range or not a number."""

    def as_f64(value: ir.Value) -> ir.Type:
        return ir.RankedTensorType.get(value.type.shape, ir.F64Type.get())

    def splat(number: float) -> ir.Value:
        return stablehlo.constant(ir.DenseElementsAttr.get_splat(as_f64(result), ir.FloatAttr.get_f64(number)))

    with ir.InsertionPoint(op):
        result = op.clone().operation.result
        limits = ml_dtypes.iinfo(syntax.DTYPES[syntax.element_of(str(result.type))])
        operands = [stablehlo.convert(as_f64(operand), operand) for operand in op.operands]
        attributes = {name: op.attributes[name] for name in op.attributes}
        exact = ir.Operation.create(op.name, [as_f64(result)], operands, attributes).result
        less = stablehlo.ComparisonDirectionAttr.get("LT")
        above = stablehlo.compare(splat(limits.min - 1.0), exact, less)
        below = stablehlo.compare(exact, splat(limits.max + 1.0), less)
        scrambled = stablehlo.add(stablehlo.not_(result), stablehlo.convert(result.type, splat(6)))
        op.result.replace_all_uses_with(stablehlo.select(stablehlo.and_(above, below), result, scrambled))
    op.erase()


def zero_inputs(text: str) -> Arrays:
    with _parsed(text) as module:
        types = [str(each) for each in _functions(module)["main"].type.inputs]
    return [np.zeros(syntax.shape_of(each), syntax.DTYPES[syntax.element_of(each)]) for each in types]


def lifted(text: str, keep_constants: bool) -> tuple[str, Arrays]:
    """Drops a test's expected values and makes its inputs arguments. Gives the new text and the inputs' values."""
    with _parsed(text) as module:
        functions = _functions(module)
        main, inputs = functions["main"], []
        body = main.entry_block
        ops = [op.operation for op in body]
        for op in ops[:-1]:
            types = [syntax.element_of(str(result.type)) for result in op.results]
            if any(each not in syntax.DTYPES and "quant" not in each for each in types):
                raise Refused("NumPy has no type for a value")
            if keep_constants or _callee(op) == "expected":
                continue
            if _callee(op) == "inputs":
                sources = [value.owner for value in list(functions["inputs"].entry_block)[-1].operands]
            else:
                sources = [op] if "inputs" not in functions and _is_input(op) else []
            for result, source in zip(op.results, sources, strict=False):
                inputs.append(syntax.read_dense(*syntax.DENSE.search(str(source)).groups()))
                result.replace_all_uses_with(body.add_argument(result.type, ir.Location.unknown()))
        results = [value for value in ops[-1].operands if not _is_expected(value)]
        if not results:
            raise Refused("nothing is computed")
        ops[-1].erase()
        ir.Operation.create("func.return", operands=results, ip=ir.InsertionPoint(body))
        for op in ops[:-1]:
            is_source = op.name == "stablehlo.constant" or _callee(op) in ("inputs", "expected")
            if is_source and not any(list(result.uses) for result in op.results):
                op.erase()
        signature = ir.FunctionType.get([value.type for value in body.arguments], [value.type for value in results])
        main.attributes["function_type"] = ir.TypeAttr.get(signature)
        if "res_attrs" in main.attributes:
            del main.attributes["res_attrs"]
        return transformed(str(module), "symbol-dce"), inputs


def _functions(module: ir.Module) -> dict[str, ir.OpView]:
    return {op.name.value: op for op in module.body if op.operation.name == "func.func"}


def _callee(op: ir.Operation) -> str:
    return op.attributes["callee"].value if op.name == "func.call" else ""


def _is_expected(value: ir.Value) -> bool:
    if isinstance(value.owner, ir.Block):
        return False
    return value.owner.operation.name == "stablehlo.constant" or _callee(value.owner.operation) == "expected"


def _is_input(op: ir.Operation) -> bool:
    """Leaves alone the constants that give shapes, initial values and trip counts, and a scatter's unique indices."""
    if op.name != "stablehlo.constant" or "quant" in str(op.result.type):
        return False
    uses = [(use.owner.operation.name.partition(".")[2], use.operand_number) for use in op.result.uses]
    for user, position in uses:
        takes_setting = user.startswith(("dynamic_", "reduce", "scatter")) and "slice" not in user
        if user in ("return", "while") or (takes_setting and position > 0):
            return False
    return bool(uses) and "stablehlo.while" not in str(op.parent)
