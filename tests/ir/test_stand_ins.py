"""Every stand-in for C++ has a case in `stand_in_cases`, and does what the case expects."""

import re

import pytest

import explorer
from ir.builtin.attributes import Attribute
from ir.core import Op, Value
from ir.drr.errors import Unmet
from ir.drr.helpers.classes import CASTS, CLASSES
from ir.drr.helpers.tables import FUNCTIONS, METHODS, TEMPLATES, AttributeUpdate
from ir.drr.interpreter import evaluate
from ir.drr.parsing.cpp import parse_expression
from ir.drr.trees.expressions import CallExpr
from tests.ir.stand_in_cases import MODULE, UNMET, A, T
from tests.ir.stand_in_cases.litert import LITERT
from tests.ir.stand_in_cases.mlir import INSTANCES, MLIR
from tests.ir.stand_in_cases.onnx_mlir import ONNX_MLIR
from tests.ir.stand_in_cases.stablehlo import STABLEHLO
from tests.ir.stand_in_cases.tensorflow import TENSORFLOW

CASES = MLIR | TENSORFLOW | LITERT | STABLEHLO | ONNX_MLIR


class DetachedBuilder:
    """Creates ops that are in no block."""

    def create(self, name, operands, attributes=None, types=None):
        op = Op(name, operands, attributes or {})
        for type in types or [T("inferred")]:
            op.add_result(type)
        return op


def from_literal(text):
    if text.startswith("%dense"):
        attribute = A(text[1:])
        return DetachedBuilder().create("arith.constant", [], {"value": attribute}, [attribute.type]).results[0]
    if text.startswith("%"):
        return Value(T(text[1:]), "%v")
    return T(text) if T(text).is_well_formed else A(text)


def parse_case(code):
    """Returns the case's tree, in which its literals are `$0`, `$1` and so on, and the text of each literal."""
    literals = []

    def to_placeholder(literal):
        literals.append(literal[1])
        return f"${len(literals) - 1}"

    return parse_expression(re.sub(r"`(.*?)`", to_placeholder, code)), literals


def comparable(result):
    """Turns a value into its name, a new op into its parts, and an update into the values of its attributes."""
    if isinstance(result, AttributeUpdate):
        return {name: attribute.value for name, attribute in result.attributes.items()}
    if isinstance(result, Op):
        types = [str(value.type) for value in result.results]
        return result.name, comparable(list(result.operands)), dict(result.attributes), types
    if isinstance(result, list):
        return [comparable(item) for item in result]
    return result.name if isinstance(result, Value) else result


@pytest.mark.parametrize(("code", "expected"), CASES.items(), ids=[code[:60] for code in CASES])
def test_stand_in_does_what_its_namesake_does(code, expected):
    module = explorer.parse(MODULE)
    values = [*module.functions()["main"].body.arguments, *(value for op in module.walk() for value in op.results)]
    tree, literals = parse_case(code)
    environment = {value.name[1:]: value for value in values} | {"_builder": DetachedBuilder(), "_loc": None}
    environment |= {str(position): from_literal(text) for position, text in enumerate(literals)}
    if expected is UNMET:
        with pytest.raises(Unmet):
            evaluate(tree, environment)
    else:
        result = comparable(evaluate(tree, environment))
        assert result == expected
        if isinstance(expected, Attribute):  # Attributes of two kinds, such as a list and an array, can be equal.
            assert result.text[:5] == expected.text[:5]


def test_every_stand_in_has_a_case():
    calls = [node for code in CASES for node in parse_case(code)[0].walk() if isinstance(node, CallExpr)]
    untested = {
        "functions": FUNCTIONS.keys() - {call.name for call in calls if not call.receiver and not call.template},
        "methods": METHODS.keys() - {call.name for call in calls if call.receiver and not call.template},
        "templates": (TEMPLATES.keys() | CASTS.keys()) - {call.name for call in calls if call.template},
        "classes": CLASSES.keys() - INSTANCES.keys(),
    }
    assert not any(untested.values()), untested
