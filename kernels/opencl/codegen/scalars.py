"""Writes the scalar functions in OpenCL C."""

from kernels.opencl.codegen.storage import INTEGERS, STORAGE, c_type, loaded, rounded, stored
from kernels.primitives.dtypes import DType, bit_width, is_float, is_signed, limits
from kernels.primitives.scalars import kind_of

_ANY = {
    "equal": "{0} == {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "select": "{0} ? {1} : {2}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
}
# {T} is the type, {S} and {U} its signed and unsigned forms, and {W} an unsigned type that C will not promote.
TEMPLATES = {
    "b": _ANY
    | {"not": "!{0}", "add": "{0} | {1}", "maximum": "{0} | {1}", "multiply": "{0} & {1}", "minimum": "{0} & {1}"},
    "i": _ANY
    | {
        "abs": "abs({0})",
        "add": "({W}){0} + ({W}){1}",
        "subtract": "({W}){0} - ({W}){1}",
        "multiply": "({W}){0} * ({W}){1}",
        "negate": "-({W}){0}",
        "not": "~{0}",
        # The divisor is made harmless first, as vectorized code divides whether or not it needs the quotient.
        "divide": "{1} == 0 ? ({T})-1 : {minus_one} ? ({T})-({W}){0} : {0} / ({1} == 0 || {minus_one} ? 1 : {1})",
        "remainder": "{1} == 0 ? {0} : {0} % ({1} == 0 || {minus_one} ? 1 : {1})",
        "power": "{1} < 0 && abs({0}) != 1 ? 0 : integer_power({0}, {1} < 0 ? {1} & 1 : {1})",
        "maximum": "max({0}, {1})",
        "minimum": "min({0}, {1})",
        "clz": "min(({U})clz(({U})({0} << {spare})), ({U}){bits})",
        "popcount": "popcount(({U})({0} << {spare}))",
        "shift_left": "({U}){1} < {bits} ? ({W}){0} << {1} : 0",
        "shift_right_logical": "({U}){1} < {bits} ? ({U})({0} << {spare}) >> {spare} >> {1} : 0",
        "shift_right_arithmetic": "({S})({0} << {spare}) >> {spare} >> min(({U}){1}, ({U})({bits} - 1))",
    },
    "c": {
        "add": "{0} + {1}",
        "subtract": "{0} - {1}",
        "multiply": "({T})({0}.x * {1}.x - {0}.y * {1}.y, {0}.x * {1}.y + {0}.y * {1}.x)",
        "negate": "-{0}",
        "equal": "{0}.x == {1}.x && {0}.y == {1}.y",
        "select": _ANY["select"],
        "real": "{0}.x",
        "imag": "{0}.y",
    },
    "f": _ANY
    | {
        "abs": "fabs({0})",
        "add": "{0} + {1}",
        "subtract": "{0} - {1}",
        "multiply": "{0} * {1}",
        "divide": "{0} / {1}",
        "negate": "-{0}",
        "remainder": "fmod({0}, {1})",
        "power": "pow({0}, {1})",
        **{name: name + "({0}, {1})" for name in ("atan2", "copysign", "hypot")},
        "complex": "({R})({0}, {1})",
        "maximum": "{0} > {1} || {0} != {0} || ({0} == {1} && signbit({1})) ? {0} : {1}",
        "minimum": "{0} < {1} || {0} != {0} || ({0} == {1} && signbit({0})) ? {0} : {1}",
    },
}


def expression(function: str, operands: list[str], source: DType, result: DType) -> str:
    """Returns the C for a scalar function. `operands` are variables, and `source` is the type of the last."""
    if function == "bitcast":
        return loaded(f"as_{STORAGE[result.name]}(({STORAGE[source.name]}){stored(operands[0], source)})", result)
    if function == "convert":
        return rounded(_conversion(operands[0], source, result), result)
    bits = bit_width(source)
    signed, spare = INTEGERS.get(bits, "char"), max(8 - bits, 0)
    types = {"T": c_type(source), "S": signed, "U": f"u{signed}", "W": "ulong" if bits == 64 else "uint"}
    minus_one = f"{operands[-1]} == -1" if is_signed(source) else "0"
    template = TEMPLATES[kind_of(source)].get(function, function + "({0})")
    return rounded(
        template.format(*operands, **types, bits=bits, spare=spare, R=c_type(result), minus_one=minus_one), result
    )


def _conversion(operand: str, source: DType, result: DType) -> str:
    if result.kind == "b":
        return f"{operand} != 0"
    if is_float(source) and not is_float(result):
        within = operand
        if bit_width(result) < 8:
            low, high = limits(result)
            within = f"clamp((float){operand}, {low}.0f, {high}.0f)"
        return f"isnan({operand}) ? 0 : convert_{c_type(result)}_sat({within})"
    return f"({c_type(result)}){operand}"
