"""Builds the bodies that the custom syntax of linalg's named ops leaves out."""

import re
from collections.abc import Mapping, Sequence

from ir.builtin.attributes import Attribute
from ir.builtin.types import UNKNOWN, Type
from ir.core import Op, Value
from ir.dialects import linalg

_I32, _I64, _F64, _INDEX = map(Type.of, ("i32", "i64", "f64", "index"))
_WIDTH = re.compile(r"\d+")
_UNARY_OPS = {"abs": "math.absf", "negf": "arith.negf"}  # Any other is the op of math that has its name.
# These are the ops for floats, for integers and for i1.
_BINARY_OPS = {
    "add": ("arith.addf", "arith.addi", "arith.ori"),
    "sub": ("arith.subf", "arith.subi", ""),
    "mul": ("arith.mulf", "arith.muli", "arith.andi"),
    "div": ("arith.divf", "arith.divsi", ""),
    "div_unsigned": ("", "arith.divui", ""),
    "max_signed": ("arith.maximumf", "arith.maxsi", "arith.maxsi"),
    "min_signed": ("arith.minimumf", "arith.minsi", "arith.minsi"),
    "max_unsigned": ("arith.maximumf", "arith.maxui", "arith.maxui"),
    "min_unsigned": ("arith.minimumf", "arith.minui", "arith.minui"),
    "powf": ("math.powf", "", ""),
}
_SYNONYMS = {"max": "max_signed", "min": "min_signed", "sum": "add"}


class BodyError(Exception):
    """A named op has no body for such operands."""


def _is_float(type: Type) -> bool:
    return type.text.startswith(("f", "bf", "tf"))


def _width(type: Type) -> int:
    width = _WIDTH.search(type.text)
    return 19 if type.text == "tf32" else int(width[0]) if width else 64


class BodyBuilder:
    """A BodyBuilder gives an op a block with an argument for an element of each operand, and appends ops to it."""

    def __init__(self, op: Op) -> None:
        self._start = op.start
        self._block = op.add_region().add_block()
        self._is_unsigned = op.get("cast") == "cast_unsigned" or op.name.endswith("_unsigned")
        self.arguments = [self._block.add_argument(Value(operand.type.element_type)) for operand in op.operands]

    def add(self, name: str, operands: Sequence[Value], type: Type, attributes: Mapping[str, Attribute] = {}) -> Value:
        return self._block.append(Op(name, operands, attributes, self._start)).add_result(type)

    def finish(self, *results: Value) -> None:
        self._block.append(Op("linalg.yield", results, start=self._start))

    def constant(self, literal: str, type: Type) -> Value:
        return self.add("arith.constant", [], type, {"value": Attribute(f"{literal} : {type}")})

    def index(self, loop: int) -> Value:
        return self.add("linalg.index", [], _INDEX, {"dim": Attribute.of(loop)})

    def cast(self, x: Value, type: Type) -> Value:
        """Converts a scalar, which is read as unsigned if the op says so."""
        if x.type == type or UNKNOWN in (x.type, type):
            return x
        if part_type := type.component_type:
            return self._cast_to_complex(x, type, part_type)
        sign = "ui" if self._is_unsigned else "si"
        is_wider, is_same_width = _width(type) > _width(x.type), _width(type) == _width(x.type)
        if x.type.component_type or type == _INDEX:
            raise BodyError(f"cannot cast {x.type} to {type}")
        if _is_float(x.type) != _is_float(type):
            name = f"fpto{sign}" if _is_float(x.type) else f"{sign}tofp"
        elif x.type == _INDEX:
            name = "index_cast"
        elif is_same_width:
            raise BodyError(f"cannot cast {x.type} to {type}")
        elif _is_float(type):
            name = "extf" if is_wider else "truncf"
        else:
            name = f"ext{sign}" if is_wider else "trunci"
        return self.add(f"arith.{name}", [x], type)

    def _cast_to_complex(self, x: Value, type: Type, part_type: Type) -> Value:
        if old_part_type := x.type.component_type:
            parts = [self.add(name, [x], old_part_type) for name in ("complex.re", "complex.im")]
            return self.add("complex.create", [self.cast(part, part_type) for part in parts], type)
        return self.add("complex.create", [self.cast(x, part_type), self.constant("0.0", part_type)], type)

    def apply(self, function: str, *operands: Value) -> Value:
        """Applies one of linalg's scalar functions, such as `max_signed`."""
        function, type = _SYNONYMS.get(function, function), operands[-1].type
        match operands:
            case [x] if function == "reciprocal":
                return self.add("arith.divf", [self.constant("1.0", type), x], type)
            case [x] if function == "square":
                return self.add("arith.mulf", [x, x], type)
            case [_] if function in linalg.UNARY:
                return self.add(_UNARY_OPS.get(function, f"math.{function}"), operands, type)
            case [_, _] if type.component_type and function in ("add", "sub", "mul", "div"):
                return self.add(f"complex.{function}", operands, type)
            case [_, _] if function in _BINARY_OPS and not type.component_type:
                for_floats, for_integers, for_booleans = _BINARY_OPS[function]
                if name := for_floats if _is_float(type) else for_booleans if type.text == "i1" else for_integers:
                    return self.add(name, operands, type)
            case [_, _, _] if function == "select":
                return self.add("arith.select", operands, type)
        raise BodyError(f"cannot apply {function} to {', '.join(operand.type.text for operand in operands)}")


def build_named_body(op: Op) -> None:
    """Gives a named op its body. If that raises `BodyError`, the body yields nothing."""
    body = BodyBuilder(op)
    try:
        if len(body.arguments) < 2:
            raise BodyError("needs an input and an output")
        result = _named_result(op, body, body.arguments[:-1], body.arguments[-1])
    except BodyError:
        body.finish()
        raise
    body.finish(result)


def _named_result(op: Op, body: BodyBuilder, inputs: list[Value], output: Value) -> Value:
    mnemonic = op.name.partition(".")[2]
    match mnemonic, inputs:
        case "copy" | "fill", [x]:
            return body.cast(x, output.type)
        case "transpose" | "broadcast", [x]:
            return x
        case "fill_rng_2d", [low, high, seed]:
            return body.cast(_random_number(body, low, high, seed), output.type)
        case "elementwise", _:
            return body.apply(str(op.get("kind")), *inputs)
        case "elemwise_unary" | "elemwise_binary", _:
            function = op.get("fun", "exp" if mnemonic == "elemwise_unary" else "add")
            return body.apply(str(function), *(body.cast(x, output.type) for x in inputs))
        case _, [x, _] if mnemonic in linalg.POOLINGS:
            return body.apply(mnemonic.split("_", 2)[2], output, body.cast(x, output.type))
        case _ if mnemonic in (*linalg.UNARY, *linalg.BINARY, "select"):
            return body.apply(mnemonic, *inputs)
        case _ if mnemonic in ("contract", *linalg.CONTRACTIONS, *linalg.CONVOLUTIONS):
            if len(inputs) == (4 if linalg.has_zero_points(mnemonic) else 2):
                factors = [_factor(body, inputs[side::2], output.type) for side in range(2)]
                return body.apply("add", output, body.apply("mul", *factors))
    raise BodyError(f"cannot take {len(inputs)} inputs")


def _factor(body: BodyBuilder, operands: list[Value], type: Type) -> Value:
    """Casts an element, and subtracts the zero point if one follows it."""
    widened = [body.cast(x, type) for x in operands]
    return body.apply("sub", *widened) if len(widened) == 2 else widened[0]


def _random_number(body: BodyBuilder, low: Value, high: Value, seed: Value) -> Value:
    """Steps a linear congruential generator once for each index, and scales its state to lie between the bounds."""
    half_range = body.cast(body.constant("2147483647", _I64), _F64)
    column, row = (body.cast(body.index(loop), _I32) for loop in (1, 0))
    state = seed
    for index in (row, column):
        state = body.apply("add", index, state)
        state = body.apply("mul", state, body.cast(body.constant("1103515245", _I64), _I32))
        state = body.apply("add", state, body.cast(body.constant("12345", _I64), _I32))
    unsigned = body.apply("add", half_range, body.cast(state, _F64))
    scale = body.apply("mul", body.apply("sub", high, low), body.constant("2.3283064e-10", _F64))
    return body.apply("add", body.apply("mul", unsigned, scale), low)
