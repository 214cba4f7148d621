"""The interpreter evaluates the trees of a DRR rule: its C++ expressions and predicates, and its result patterns.

C++ objects are modelled as plain Python ones. An iterator is the list of the items that it has left, and a pointer or
an optional is the thing itself, or None.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, assert_never

from ir.builtin.attributes import Attribute, integer_array
from ir.builtin.types import Type
from ir.core import Op, Value
from ir.dialects.signatures import UnknownDefaultError
from ir.drr.errors import PatternError, StandInError, UnboundPlaceholder, Unmet
from ir.drr.helpers.containers import are_equal, items_of
from ir.drr.helpers.conversions import item_at, type_of
from ir.drr.helpers.integers import RESULT_TYPES, CInt, common_type, integer_layout, is_integer, plain, promoted_type
from ir.drr.helpers.numbers import APInt
from ir.drr.helpers.tables import OP_BUILDERS, AttributeUpdate
from ir.drr.trees import expressions, results
from ir.drr.trees.expressions import Expr, NativeCode
from ir.drr.trees.results import ResultNode, ResultPattern, split_result_index
from ir.rewriting.builder import Builder
from ir.rewriting.patterns import Bindings
from ir.rewriting.python import CRASHES
from ir.text.source import Place
from ir.text.terms import quote

Environment = dict[str, Any]  # It maps placeholders, such as "0" and "_self", and lambdas' parameters to their values.

# While a pattern is matched, its builder serves only to make types and attributes, which needs no state.
WHILE_MATCHING: Environment = {"_builder": object(), "_loc": None}

MAX_INNER_CALLS = 100_000
_INNER_CALLS = "inner calls"  # This key holds a counter. No placeholder can have its name.


# C++ expressions and predicates


def run(code: NativeCode, environment: Environment) -> Any:
    """Evaluates a whole piece of C++. It raises `Unmet` where the C++ would assert, and `PatternError` on a bug."""
    try:
        return plain(evaluate(code.expression, environment))
    except RecursionError:
        raise PatternError("this pattern's C++ chains more calls than the limit of the stack") from None
    except UnboundPlaceholder as name:
        raise PatternError(f"{code.name} uses {name}, which this pattern does not give it") from None


def evaluate(node: Expr, environment: Environment) -> Any:
    """Returns the value of an expression in which no name is missing."""
    match node:
        case expressions.CallExpr():
            return _evaluate_call(node, environment)
        case expressions.PlaceholderExpr() | expressions.ParameterRef():
            if node.name not in environment:
                raise UnboundPlaceholder(f"${node.name}")
            return environment[node.name]
        case expressions.LiteralExpr():
            return node.value
        case expressions.And():
            return all(evaluate(operand, environment) for operand in node.operands)
        case expressions.Or():
            return any(evaluate(operand, environment) for operand in node.operands)
        case expressions.BinaryExpr():
            return _evaluate_binary(node, environment)
        case expressions.Not():
            return _apply("operator!", operator.not_, [evaluate(node.operand, environment)])
        case expressions.UnaryExpr():
            return _apply(f"operator{node.operator}", _UNARY[node.operator], [evaluate(node.operand, environment)])
        case expressions.ConditionalExpr():
            return _evaluate_conditional(node, environment)
        case expressions.InitListExpr():
            return list(map(plain, _evaluate_all(node.items, environment)))
        case expressions.LambdaExpr():
            return _closure(node, environment)
        case expressions.LetExpr():
            return evaluate(node.body, environment | {node.name: evaluate(node.value, environment)})
        case expressions.PlaceholderPack():
            return [value for name, value in environment.items() if name.isdigit() and int(name) >= node.first]
        case expressions.Unresolved():
            raise PatternError(f"this pattern needs {', '.join(node.names)}")
    assert_never(node)


def _evaluate_all(nodes: Sequence[Expr], environment: Environment) -> list[Any]:
    values = []
    for node in nodes:
        if isinstance(node, expressions.PlaceholderPack):
            values += evaluate(node, environment)
        else:
            values.append(evaluate(node, environment))
    return values


def _evaluate_call(call: expressions.CallExpr, environment: Environment) -> Any:
    if call.helper is None:
        raise PatternError(f"this pattern needs {call.name}")
    receiver = [_non_null(evaluate(call.receiver, environment))] if call.receiver else []
    arguments = _evaluate_all(call.arguments, environment)
    if call.helper not in (abs, max, min):  # These return the type that they are given.
        arguments = list(map(plain, arguments))
    result = _apply(call.name, call.helper, receiver + arguments)
    if receiver and type(result) is int and call.name in RESULT_TYPES:
        return CInt(result, RESULT_TYPES[call.name])
    return result


def _evaluate_conditional(node: expressions.ConditionalExpr, environment: Environment) -> Any:
    """Evaluates one branch. An integer takes the type that the two branches have in common."""
    holds = evaluate(node.condition, environment)
    chosen, other = (node.if_true, node.if_false) if holds else (node.if_false, node.if_true)
    value = evaluate(chosen, environment)
    if not is_integer(value) or isinstance(value, bool):
        return value
    example = _example_of(other, environment)
    return float(value) if isinstance(example, float) else CInt(value, common_type(value, example))


def _example_of(node: Expr, environment: Environment) -> Any:
    """Returns a number of the type that an arithmetic expression has, without evaluating it."""
    operands: Sequence[Expr] = ()
    example: Any = None
    match node:
        case expressions.LiteralExpr():
            example = node.value
        case expressions.ParameterRef() | expressions.PlaceholderExpr():
            example = environment.get(node.name)
        case expressions.And() | expressions.Or() | expressions.Not():
            example = True
        case expressions.BinaryExpr() if node.operator in _COMPARISONS:
            example = True
        case expressions.BinaryExpr() if node.operator != "[]":
            operands = (node.left,) if node.operator in _SHIFTS else (node.left, node.right)
        case expressions.UnaryExpr():
            operands = (node.operand,)
        case expressions.ConditionalExpr():
            operands = (node.if_true, node.if_false)
        case expressions.LetExpr():
            return _example_of(node.body, environment | {node.name: _example_of(node.value, environment)})
        case expressions.CallExpr() if node.helper in (abs, max, min):
            operands = node.arguments
        case expressions.CallExpr() if node.template in ("float", "double"):
            example = 0.0
        case expressions.CallExpr():
            type = RESULT_TYPES.get(node.name) or integer_layout("size_t" if node.name == "size" else node.template)
            example = CInt(0, type) if type else None
    if operands:
        first, last = _example_of(operands[0], environment), True
        if len(operands) > 1:
            last = _example_of(operands[-1], environment)
        return 0.0 if isinstance(first, float) or isinstance(last, float) else CInt(0, common_type(first, last))
    return example if isinstance(example, int | float) else 0


def _evaluate_binary(node: expressions.BinaryExpr, environment: Environment) -> Any:
    """Evaluates a chain such as `a + b + c` in a loop, as it may be longer than Python's stack is deep."""
    chain = [node]
    while isinstance(chain[-1].left, expressions.BinaryExpr):
        chain.append(chain[-1].left)
    value = evaluate(chain[-1].left, environment)
    for link in reversed(chain):
        if link.operator == "[]" and isinstance(value, Value | Op):  # The name of an op's variadic results is a range.
            value = list(value.results) if isinstance(value, Op) else [value]
        operands = [value, evaluate(link.right, environment)]
        value = _apply(f"operator{link.operator}", partial(_operate, link.operator), operands)
    return value


def _operate(symbol: str, a: Any, b: Any) -> Any:
    """Applies a binary operator. Integers are converted to one type first, to which the result wraps."""
    function = _BINARY[symbol]
    if symbol in _SHIFTS:
        return _shift(function, a, b)
    if is_integer(a) and is_integer(b):
        type = common_type(a, b)
        result = function(int(CInt(a, type)), int(CInt(b, type)))
        return result if symbol in _COMPARISONS else CInt(result, type)
    result = function(plain(a), plain(b))
    if is_integer(a) and isinstance(b, APInt) and symbol not in _COMPARISONS:
        return APInt(b.width, result)
    return result


def _shift(function: Callable[[int, int], int], number: Any, count: Any) -> int:
    """Shifts in the type of the left side. An `APInt` may be shifted by its whole width, but no other integer may."""
    if isinstance(number, APInt):
        if 0 <= count <= number.width:
            return APInt(number.width, function(number, count))
        raise Unmet(f"an integer of {number.width} bits is shifted by {count}")
    type = promoted_type(number)
    if not 0 <= count < type.width:
        raise Unmet(f"an integer of {type.width} bits is shifted by {count}, which C++ leaves undefined")
    return CInt(function(number, count), type)


def _apply(name: str, function: Callable[..., Any], arguments: list[Any]) -> Any:
    try:
        return function(*arguments)
    except UnknownDefaultError as error:
        raise PatternError(str(error)) from error
    except CRASHES as error:
        raise StandInError(name, error) from error


def _closure(node: expressions.LambdaExpr, environment: Environment) -> Callable[[Any], Any]:
    """Returns a lambda as a Python function.

    The outermost lambda may go over a constant of any size. Those inside it multiply that, so their calls are counted.
    """
    is_inner = _INNER_CALLS in environment
    calls = environment[_INNER_CALLS] if is_inner else count(1)

    def call(item: Any) -> Any:
        if is_inner and next(calls) > MAX_INNER_CALLS:
            raise PatternError(f"nested lambdas are called more than the limit of {MAX_INNER_CALLS:,} times")
        return evaluate(node.body, environment | {node.parameter: item, _INNER_CALLS: calls})

    return call


def _non_null(pointer: Any) -> Any:
    if pointer is None:
        raise Unmet("a null is used")
    return pointer


def _dereference(pointer: Any) -> Any:
    return item_at(pointer, 0) if isinstance(pointer, list) else _non_null(pointer)


def _multiply(a: Any, b: Any) -> Any:
    if isinstance(a, str | list) or isinstance(b, str | list):  # Python would repeat it.
        raise Unmet("a string or a list is multiplied")
    return a * b


def _divide(a: Any, b: Any) -> Any:
    """Divides as C++ does: integers round towards zero, and a float over zero is infinite or NaN."""
    if not (isinstance(a, int) and isinstance(b, int)):
        return a / b if b else a * math.copysign(math.inf, b)
    if b == 0:
        raise Unmet("an integer is divided by zero")
    magnitude = abs(a) // abs(b)
    return magnitude if (a < 0) == (b < 0) else -magnitude


def _wrapping(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Returns a unary operator whose result, for an integer, has the type to which the integer is promoted."""
    return lambda item: CInt(function(int(item)), promoted_type(item)) if is_integer(item) else function(item)


_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")
_SHIFTS = ("<<", ">>")
_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": _wrapping(operator.neg),
    "~": _wrapping(operator.invert),
    "*": _dereference,
    "&": lambda item: item,
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "==": are_equal,
    "!=": lambda a, b: not are_equal(a, b),
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": _multiply,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "[]": lambda items, position: item_at(items_of(items), position),
}


def numbered(arguments: Sequence[Any]) -> Environment:
    """Returns an environment in which `arguments` are `$0`, `$1` and so on."""
    return {str(position): argument for position, argument in enumerate(arguments)}


# Result patterns


def lookup(name: str, bindings: Bindings) -> Any:
    """Returns what a name is bound to, or raises KeyError. An op stands for its result, if it has exactly one."""
    if name not in bindings:
        op_name, index = split_result_index(name)
        if index is not None:
            op = bindings[op_name]
            return _result_at(op.results if isinstance(op, Op) else [], op_name, index)
    item = bindings[name]
    return item.results[0] if isinstance(item, Op) and len(item.results) == 1 else item


def _result_at(values: Sequence[Value], name: str, index: int) -> Value:
    if index >= len(values):
        raise PatternError(f"expected ${name} to be an op with a result {index}, for ${name}__{index}")
    return values[index]


class ResultInterpreter:
    """Builds the result patterns of one match, and keeps the names that they bind."""

    def __init__(self, bindings: Bindings, builder: Builder) -> None:
        self._bindings = dict(bindings)
        self._builder = builder

    def build_replacement(self, patterns: Sequence[ResultPattern]) -> list[Value]:
        """Builds each pattern, and returns the last values that they give: at most one for each result of the root."""
        root_types = [result.type for result in self._builder.root.results]
        values: list[Value] = []
        # `start` and `end` are the root's results that a pattern replaces. They are negative for an auxiliary pattern.
        end = len(root_types) - sum(pattern.value_count or 0 for pattern in patterns)
        for pattern in patterns:
            start = 0 if pattern.value_count is None else end
            end += pattern.value_count or 0
            replaces_root = start >= 0 and end > 0
            built = self.build(pattern.root, root_types[start:end] if replaces_root else None)
            if pattern.value_count != 0:
                values += _values_in(built, pattern.place)
        return values[max(0, len(values) - len(root_types)) :]

    def build(self, node: ResultNode, types: Sequence[Type] | None = None) -> Any:
        """Returns the op, values, attribute or type that `node` gives. `types` are those of the results it replaces."""
        match node:
            case results.BoundName():
                return lookup(node.name, self._bindings)
            case results.CreateOp():
                return self._create_op(node, types)
            case results.NativeCall():
                return self._call(node)
            case results.ConstantArgument():
                return node.value
            case results.ReplaceWithValue():
                return self.build(node.value, types)
            case results.BindResult():
                built = self._bindings[node.name] = self.build(node.value, types)
                if node.result_index is None:
                    return built
                return _result_at(_values_in(built, node.place), node.name, node.result_index)
            case results.VariadicValues():
                return [value for member in node.members for value in _values_in(self.build(member, types), node.place)]
            case expressions.Unresolved():
                return evaluate(node, {})
        assert_never(node)

    def _call(self, call: results.NativeCall) -> Any:
        environment = numbered([self.build(argument) for argument in call.arguments])
        environment |= {"_builder": self._builder, "_loc": None, "_self": environment.get("0")}
        try:
            returned = run(call.code, environment)
        except Unmet as error:
            raise call.place.error(f"{call.code.name} cannot take these arguments: {error}") from None
        if isinstance(returned, AttributeUpdate):
            self._builder.edit.set_attributes(returned.op, returned.attributes)
        return returned

    def _create_op(self, node: results.CreateOp, types: Sequence[Type] | None) -> Op:
        name = node.signature.name
        segments = [_values_in(self.build(operand.value), operand.place) for operand in node.operands]
        operands = [value for segment in segments for value in segment]
        attributes = {}
        for attribute in node.attributes:
            item = self.build(attribute.value)
            if isinstance(item, Value | Op):
                raise attribute.place.error(f"expected an attribute for '{attribute.name}', found the value {item}")
            if item is not None:
                attributes[attribute.name] = Attribute.of(item)
        if node.return_types:
            types = [_as_type(self.build(return_type), node.place) for return_type in node.return_types]
        spec = self._builder.edit.module.lookup(name).spec
        if spec and "operandSegmentSizes" in spec.segment_sizes:
            attributes["operandSegmentSizes"] = integer_array(map(len, segments), "i32")
        if types is None and name in OP_BUILDERS:
            attributes, types = OP_BUILDERS[name](attributes)
        op = self._builder.create(name, operands, attributes, types)
        op.location = self._location(node.location) or op.location
        return op

    def _location(self, directive: results.LocationDirective) -> str:
        """Returns the text of the location that a directive asks for, which is empty if there is nothing to fuse."""
        locations = []
        for name in directive.names:
            item = self._bindings.get(name)
            if isinstance(item, Value) and item.producer:
                item = item.producer
            if isinstance(item, Op | Value) and item.location:
                locations.append(item.location.removeprefix("loc(").removesuffix(")"))
        parts = [*map(quote, directive.labels), *dict.fromkeys(locations)]
        if not parts:
            return ""
        return f"loc({parts[0]})" if len(parts) == 1 else f"loc(fused[{', '.join(parts)}])"


def _values_in(item: Any, place: Place) -> list[Value]:
    """Returns an op's results, a list's values or a single value, as a list."""
    if isinstance(item, Op):
        return list(item.results)
    values = item if isinstance(item, list) else [item]
    if not all(isinstance(value, Value) for value in values):
        raise place.error(f"expected a value, found {item}")
    return list(values)


def _as_type(item: Any, place: Place) -> Type:
    try:
        return type_of(item)
    except Unmet:
        raise place.error(f"expected a value or a type in 'returnType', found {item}") from None
