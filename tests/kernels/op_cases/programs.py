"""Writes the MLIR of a row of a table.

An operand that is a NumPy array becomes an argument, so that the device does the work. A Python number or list becomes
an i32 or f32 constant, and None becomes LiteRT's absent operand.
"""

import re
import string
import textwrap
from dataclasses import dataclass

import numpy as np

from tests.kernels.op_cases.case_files import Case, type_of


@dataclass(frozen=True)
class Typed:
    """An argument whose element type NumPy lacks, such as a quantized type or `index`."""

    array: np.ndarray
    element: str


@dataclass(frozen=True)
class Dialect:
    name: str
    constant: str  # the op that makes a constant
    integer: str  # the type of an integer attribute

    def op(self, name, *operands, to=None, regions=(), functions="", tolerance=None, **attributes) -> Case:
        """Makes a case of one op. `to` gives its result types, as in "2xf32 and i32". The default is its first operand's."""
        lines, inputs, uses, types = [], [], [], []
        for number, operand in enumerate(operands):
            if isinstance(operand, np.ndarray | Typed):
                uses.append(f"%{string.ascii_lowercase[len(inputs)]}")
                types.append(_tensor_type(operand))
                inputs.append(operand)
            else:
                definition, constant_type = self._constant(operand)
                lines.append(f"%constant{number} = {definition} : () -> {constant_type}")
                uses.append(f"%constant{number}")
                types.append(constant_type)
        results = [f"tensor<{each}>" for each in to.split(" and ")] if to else types[:1]
        names = ", ".join(f"%result{number}" for number in range(len(results)))
        bodies = f"({', '.join(regions)})" if regions else ""
        entries = ", ".join(f"{key} = {self._attribute(value)}" for key, value in attributes.items())
        signature = f"({', '.join(types)}) -> ({', '.join(results)})"
        lines.append(f'{names} = "{self.name}.{name}"({", ".join(uses)}) {bodies} {{{entries}}} : {signature}')
        lines.append(f"return {names} : {', '.join(results)}")
        return program(f"{self.name}.{name}", "\n".join(lines), *inputs, functions=functions, tolerance=tolerance)

    def each(self, names: str, *operands, **settings) -> list[Case]:
        return [self.op(name, *operands, **settings) for name in names.split()]

    def _constant(self, value) -> tuple[str, str]:
        if value is None:
            return '"tfl.no_value"() {value}', "none"
        array = np.array(value)
        tensor_type = _tensor_type(array.astype(np.float32 if array.dtype.kind == "f" else np.int32))
        return f'"{self.constant}"() {{value = dense<{value}> : {tensor_type}}}', tensor_type

    def _attribute(self, value) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, int):
            return f"{value} : {self.integer}"
        if isinstance(value, float):
            return f"{value:e} : f32"
        if isinstance(value, list):
            return f"array<i64: {', '.join(map(str, value))}>"
        is_plain_string = re.fullmatch(r"[A-Za-z][\w.,>-]*", value)
        return f'"{value}"' if is_plain_string else value


def program(ops: str, body: str, *inputs, functions: str = "", tolerance: float | None = None) -> Case:
    """Makes a case from the body of `main`, whose arguments are %a, %b and so on, and whose last line returns."""
    arguments = ", ".join(
        f"%{name}: {_tensor_type(x)}" for name, x in zip(string.ascii_lowercase, inputs, strict=False)
    )
    results = body.strip().splitlines()[-1].partition(" : ")[2]
    text = f"func.func @main({arguments}) -> ({results}) {{\n{body}\n}}\n{functions}"
    arrays = [x.array if isinstance(x, Typed) else x for x in inputs]
    return Case(ops.split(), text, arrays, tolerance=tolerance)


def with_replicas(functions: str, count: int) -> str:
    return f"module attributes {{mhlo.num_replicas = {count} : i32}} {{\n{textwrap.indent(functions, '  ')}\n}}"


def without_module(text: str) -> str:
    """Removes the `module` that a printer puts around the functions, unless it has attributes."""
    wrapped = re.fullmatch(r"module \{\n(.*)\n\}\s*", text, re.DOTALL)
    return textwrap.dedent(wrapped[1]) if wrapped else text


def _tensor_type(operand: np.ndarray | Typed) -> str:
    if isinstance(operand, Typed):
        return f"tensor<{'x'.join([*map(str, operand.array.shape), operand.element])}>"
    return f"tensor<{type_of(operand)}>"
