"""Verifies the tf dialect with TensorFlow, and runs it by calling TensorFlow's own kernel for each op."""

import ast
import inspect
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from uuid import uuid4

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import types_pb2
from tensorflow.python import pywrap_mlir
from tensorflow.python.framework import op_def_registry

from benchmarks.mutations import syntax
from benchmarks.mutations.evidence import Arrays, Refused, Runner

MAY_OVERFLOW = {"AddV2", "AddN", "Sub", "Mul", "Neg", "Square", "MatMul", "Sum", "Prod", "Cumsum", "Cumprod", "Pow"}
TO_FUNCTIONS = "func.func(tf-executor-graph-pruning,tf-executor-to-functional-conversion),tf-shape-inference"


@dataclass
class Function:
    arguments: list[str]
    ops: list[syntax.Op] = field(default_factory=list)
    results: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Program:
    functions: dict[str, Function]
    is_strict: bool


def transformed(text: str, pipeline: str) -> str:
    try:
        return tf.mlir.experimental.run_pass_pipeline(text, pipeline)
    except tf.errors.OpError as error:
        raise Refused(error) from error


def printed(text: str, generic: bool = False) -> str:
    """Verifies a module and prints it anew. Its ops have only the generic form."""
    return transformed(text, "")


def imported(path: Path, inputs: Arrays, fetches: list[str]) -> str:
    """Converts a GraphDef, whose placeholders are named in0, in1 and so on, to a function."""
    return imported_graph(text_format.Parse(path.read_text(), tf.compat.v1.GraphDef()), inputs, fetches, TO_FUNCTIONS)


def imported_graph(graph: tf.compat.v1.GraphDef, inputs: Arrays, fetches: list[str], pipeline: str) -> str:
    names = [f"in{index}" for index in range(len(inputs))]
    types = [types_pb2.DataType.Name(tf.as_dtype(x.dtype).as_datatype_enum) for x in inputs]
    shapes = [",".join(map(str, x.shape)) for x in inputs]
    try:
        return pywrap_mlir.import_graphdef(graph, pipeline, False, names, types, shapes, fetches)
    except tf.errors.OpError as error:
        raise Refused(error) from error


def runner(text: str, is_strict: bool = True) -> Runner:
    """Makes a runner. A strict one refuses an input on which any op is undefined."""
    if "Region" in text:
        text = transformed(text, "tf-region-control-flow-to-functional")
    if "func.func @main" not in text:
        raise Refused("MLIR printed the module in the generic form, so it does not verify")
    program = Program(_functions(text), is_strict)

    def run(inputs: Arrays) -> Arrays:
        try:
            return [np.asarray(x) for x in _call(program, "main", [tf.constant(x) for x in inputs])]
        except (tf.errors.OpError, TypeError, ValueError, KeyError, IndexError, RuntimeError) as error:
            raise Refused(error) from error

    return run


strict_runner = runner
replay_runner = partial(runner, is_strict=False)


def _functions(text: str) -> dict[str, Function]:
    functions = {}
    for line in text.splitlines():
        if header := re.match(r" *func.func (?:private )?@([^(]+)", line):
            function = functions[header[1]] = Function(re.findall(r"%\w+", line))
        elif line.lstrip().startswith("return"):
            function.results = re.findall(r"%[\w#]+", line)
        elif not line.endswith("({") and functions:
            function.ops += syntax.read_ops([line])
    return functions


def _call(program: Program, name: str, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
    function = program.functions[name]
    values = dict(zip(function.arguments, inputs, strict=True))
    for op in function.ops:
        results = _run_op(program, op, [values[operand] for operand in op.operands])
        for value, result, declared in zip(op.results, results, op.result_types, strict=True):
            # The verifier does not infer every shape, and a program whose types lie is invalid, not wrong.
            if not result.shape.is_compatible_with(syntax.shape_of(declared)):
                raise Refused(f"{op.name} does not give a {declared}")
            values[value] = result
    return [values[result] for result in function.results]


def _run_op(program: Program, op: syntax.Op, operands: list[tf.Tensor]) -> list[tf.Tensor]:
    name = op.name.partition(".")[2]
    if name in ("Const", "constant"):
        return [tf.constant(syntax.read_dense(*syntax.DENSE.search(op.attributes).groups()))]
    entries = syntax.split(re.sub(r"^<?\{|\}>?$", "", op.attributes.strip().replace("}> {", ", ")))
    attributes = dict(entry.split(" = ", 1) for entry in entries if " = " in entry)
    if name == "While":
        while _call(program, attributes["cond"][1:], operands)[0]:
            operands = _call(program, attributes["body"][1:], operands)
        return operands
    if name == "If":
        return _call(program, attributes["then_branch" if operands[0] else "else_branch"][1:], operands[1:])
    if name == "Case":
        branches, index = re.findall(r"\w+", attributes["branches"]), int(operands[0])
        return _call(program, branches[index if 0 <= index < len(branches) else -1], operands[1:])
    if name.endswith("PartitionedCall"):
        return _call(program, attributes["f"][1:], operands)
    if name == "VarHandleOp":
        # Each run gets a variable of its own, so that none sees what an earlier one wrote.
        return [tf.raw_ops.VarHandleOp(dtype=_dtype(op.result_types[0]), shape=None, shared_name=uuid4().hex)]
    results = _run_kernel(name, operands, attributes, op.result_types)
    if program.is_strict and _is_undefined(name, operands, attributes, results):
        raise Refused(f"{op.name} is undefined on this input")
    return results


def _run_kernel(name: str, operands: list[tf.Tensor], attributes: dict[str, str], types: list[str]) -> list[tf.Tensor]:
    """Calls a raw op, which infers from its inputs whatever the dialect does not write as an attribute."""
    definition = op_def_registry.get(name)
    if definition is None or not hasattr(tf.raw_ops, name):
        raise Refused(f"tf.{name} has no kernel")
    lists = [argument for argument in definition.input_arg if argument.number_attr or argument.type_list_attr]
    length = (len(operands) - len(definition.input_arg)) // max(len(lists), 1) + 1
    kernel, arguments, remaining = getattr(tf.raw_ops, name), {}, iter(operands)
    # Python renames some inputs, but keeps their order.
    for argument, parameter in zip(definition.input_arg, inspect.signature(kernel).parameters, strict=False):
        arguments[parameter] = [next(remaining) for _ in range(length)] if argument in lists else next(remaining)
    inferred = {each for x in definition.input_arg for each in (x.type_attr, x.number_attr, x.type_list_attr)}
    for attribute in definition.attr:
        if attribute.name in attributes and attribute.name not in inferred and attribute.type not in ("type", "shape"):
            literal = re.sub(r" : \w+", "", attributes[attribute.name])
            arguments[attribute.name] = ast.literal_eval(literal.replace("true", "True").replace("false", "False"))
    for result, declared in zip(definition.output_arg, types, strict=False):
        if result.type_attr and result.type_attr not in inferred:
            arguments[result.type_attr] = _dtype(declared)
        if result.number_attr and result.number_attr not in inferred:
            arguments[result.number_attr] = len(types)
    if name == "TensorListReserve":
        arguments["element_dtype"] = _dtype(types[0])
    results = kernel(**arguments)
    return tf.nest.flatten(results) if types else []


def _dtype(tensor: str) -> tf.DType:
    """Gives the type of a tensor's elements, or of those that a resource or a list holds."""
    innermost = tensor[tensor.rindex("tensor<") :]
    return tf.as_dtype(np.dtype(syntax.DTYPES[syntax.element_of(innermost[: innermost.index(">") + 1])]))


def _is_undefined(name: str, operands: list[tf.Tensor], attributes: dict[str, str], results: list[tf.Tensor]) -> bool:
    if name in ("LeftShift", "RightShift"):
        return bool(np.any((operands[1] < 0) | (operands[1] >= 8 * operands[1].dtype.size)))
    if name in ("TensorScatterUpdate", "ResourceScatterUpdate"):
        indices = operands[1].numpy()
        rows = indices.reshape(-1, indices.shape[-1] if name.startswith("Tensor") else 1)
        return len(np.unique(rows, axis=0)) < len(rows)
    if not results or not results[0].dtype.is_integer:
        return False
    dtype = results[0].dtype
    if name == "Cast" and operands[0].dtype.is_floating:
        exact = operands[0].numpy().astype(float)
    elif name in MAY_OVERFLOW and not dtype.is_unsigned:
        count = 1 if name in ("Sum", "Prod", "Cumsum", "Cumprod") else len(operands)
        wide = [tf.cast(x, tf.float64) for x in operands[:count]] + operands[count:]
        exact = _run_kernel(name, wide, attributes, ["tensor<*xf64>"])[0].numpy()
    else:
        return False
    return not np.all((exact > dtype.min - 1.0) & (exact < dtype.max + 1.0))
