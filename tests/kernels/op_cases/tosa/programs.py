"""Writes programs of many tosa ops, each on operands of its own, so that one build on OpenCL serves them all."""

import re
from dataclasses import dataclass

import numpy as np

from tests.kernels.op_cases.case_files import Case, type_of

_ENUMS = {"nan_mode": "nan_mode", "rounding_mode": "rounding_mode", "mode": "resize_mode", "block_size": "block_size"}


@dataclass(eq=False)
class Call:
    """A Call is one op. An operand is an array, which becomes an argument, a list, which becomes a shape, or a Call."""

    name: str
    operands: tuple
    results: list[str]
    attributes: dict


def op(name: str, *operands, to: str = "", **attributes) -> Call:
    """Makes a Call. `to` gives its result types, as in "2xf32 and i32". The default is its first operand's."""
    first = operands[0] if operands else None
    if to:
        results = [each if each.startswith("!") else f"tensor<{each}>" for each in to.split(" and ")]
    elif isinstance(first, list):
        results = [f"!tosa.shape<{len(first)}>"]
    else:
        results = first.results[:1] if isinstance(first, Call) else [f"tensor<{type_of(first)}>"]
    return Call(name, operands, results, attributes)


def const(values, element: str) -> Call:
    """Makes a constant. A number becomes a tensor of one element, as a zero point is."""
    array = np.atleast_1d(values)
    sizes = "x".join([*map(str, array.shape), element])
    return op("const", to=sizes, values=f"dense<{array.tolist()}> : tensor<{sizes}>")


def _shape(sizes: list[int]) -> Call:
    return op("const_shape", to=f"!tosa.shape<{len(sizes)}>", values=f"dense<{sizes}> : tensor<{len(sizes)}xindex>")


def _attribute(name: str, value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value} : i32"
    if isinstance(value, list):
        return f"array<{'i32' if name == 'perms' else 'i64'}: {', '.join(map(str, value))}>"
    return f"#tosa.{_ENUMS[name]}<{value}>" if name in _ENUMS and re.fullmatch(r"\w+", value) else value


def program(*calls: Call, tolerance: float | None = None) -> Case:
    """Makes a case that returns the results of each Call."""
    lines, inputs, arguments, uses, names = [], [], [], {}, []

    def emit(operand) -> list[tuple[str, str]]:
        """Returns the name and type of each value of an operand."""
        if isinstance(operand, list):
            return emit(_shape(operand))
        if isinstance(operand, np.ndarray):
            if id(operand) not in uses:
                uses[id(operand)] = [(f"%arg{len(inputs)}", f"tensor<{type_of(operand)}>")]
                inputs.append(operand)
                arguments.append(": ".join(uses[id(operand)][0]))
            return uses[id(operand)]
        if operand not in uses:
            taken = [value for each in operand.operands for value in emit(each)]
            uses[operand] = [(f"%v{len(lines)}_{k}", type) for k, type in enumerate(operand.results)]
            entries = ", ".join(f"{key} = {_attribute(key, value)}" for key, value in operand.attributes.items())
            signature = f"({_column(taken, 1)}) -> ({', '.join(operand.results)})"
            call = f'"tosa.{operand.name}"({_column(taken, 0)}) {{{entries}}} : {signature}'
            lines.append(f"  {_column(uses[operand], 0)} = {call}")
            names.append(f"tosa.{operand.name}")
        return uses[operand]

    results = [value for call in calls for value in emit(call)]
    lines.append(f"  return {_column(results, 0)} : {_column(results, 1)}")
    body = "\n".join(lines)
    text = f"func.func @main({', '.join(arguments)}) -> ({_column(results, 1)}) {{\n{body}\n}}"
    ops = dict.fromkeys([f"tosa.{calls[0].name}", *names])
    return Case(list(ops), text, inputs, tolerance=tolerance)


def _column(values: list[tuple[str, str]], position: int) -> str:
    return ", ".join(value[position] for value in values)
