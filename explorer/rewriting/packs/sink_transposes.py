"""Move transposes below element-wise ops, and merge them."""

from typing import Any

import numpy as np

from explorer.rewriting.packs.parts.common import axes_attribute, constant, has_varying_scales, hlo, require_no_refs
from explorer.rules import New, NoMatch, Op, Type, Value, op, require, rule
from ir.builtin.dense import is_splat

_TRANSPOSES = f"tf.Transpose tfl.transpose {hlo('transpose')}"
_TF = (
    "Abs Add AddV2 Cast Ceil Cos Div Elu Erf Exp Floor Identity LeakyRelu Log Maximum Minimum Mul Neg Pow RealDiv "
    "Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sign Sin Softplus Sqrt Square SquaredDifference Sub Tanh"
)
_TFL = "abs add cast div exp gelu hard_swish leaky_relu logistic maximum minimum mul neg relu relu6 rsqrt sqrt sub tanh"
_HLO = "abs add compare convert divide exponential log logistic maximum minimum multiply negate rsqrt select sqrt "
_HLO += "subtract tanh"
_ELEMENTWISE = " ".join([*(f"tf.{name}" for name in _TF.split()), *(f"tfl.{name}" for name in _TFL.split()), hlo(_HLO)])


def _order(transpose: Op) -> list[int]:
    try:
        stated = transpose.get("permutation", [-1])
    except ValueError as error:
        raise NoMatch(f"the permutation cannot be read: {error}", transpose) from None
    given = constant(transpose.operands[1], "the permutation") if transpose.operands[1:] else stated
    order = [int(axis) for axis in np.ravel(given)]
    shapes = [value.type.shape for value in (*transpose.operands[:1], *transpose.results)]
    require(all(shape is None or len(shape) == len(order) for shape in shapes), "the ranks do not agree", transpose)
    require(sorted(order) == list(range(len(order))), f"{order} is not a permutation", transpose)
    return order


def _transposed(new: New, like: Op, x: Value, order: list[int]) -> Value:
    types = [_in_order(x.type, order)]
    if like.dialect in ("tf", "tfl"):
        return new(like.name, x, order, types=types)
    return new(like.name, x, types=types, permutation=axes_attribute(like.dialect, order))


def _in_order(type: Type, order: Any) -> Type:
    return Type.tensor(type.shape and [type.shape[axis] for axis in order], type.element)


def _follows_a_transpose(op: Op) -> bool:
    return len(op.results) == 1 and any(v.producer and v.producer.name in _TRANSPOSES.split() for v in op.operands)


@rule(op(_ELEMENTWISE, where=_follows_a_transpose))
def sink_transpose(root: Op, new: New) -> Any:
    """Each other operand must be transposed alike, a scalar, or a constant, which is transposed the other way."""
    first = next(v.producer for v in root.operands if v.producer and v.producer.name in _TRANSPOSES.split())
    order, result = _order(first), root.results[0].type
    back, operands = np.argsort(order), list[Any]()
    require(result.shape is None or len(result.shape) == len(order), "it broadcasts to a higher rank")
    for value in (*root.operands, *root.results):
        require(not has_varying_scales(value.type), "it is quantized along an axis")
    for position, value in enumerate(root.operands):
        if (source := value.producer) and source.name == first.name:
            require(_order(source) == order, f"operand {position} is transposed in another way", source)
            require(set(value.users) == {root}, f"other ops use the transpose of operand {position}", source)
            require_no_refs(source.operands[0])
            operands.append(source.operands[0])
        elif value.type.shape == ():
            operands.append(value)
        else:
            array = constant(value, f"operand {position} is not transposed, and")
            if value.type.quantization or array.ndim > len(order):
                raise NoMatch(f"operand {position} cannot be transposed the other way", source)
            array = array.reshape([1] * (len(order) - array.ndim) + list(array.shape)).transpose(back)
            operands.append(array if is_splat(array) else array.copy())
    attributes = {name: attribute for name, attribute in root.attributes.items() if name != "_output_shapes"}
    inner = new(root.name, *operands, types=[_in_order(result, back)], **attributes)
    return _transposed(new, first, inner, order)


@rule(op(_TRANSPOSES, op(_TRANSPOSES, "x", "*_", bind="inner"), "*_"))
def merge_transposes(root: Op, inner: Op, x: Value, new: New) -> Value:
    first, second = _order(inner), _order(root)
    require(len(first) == len(second), "the ranks do not agree")
    require(not has_varying_scales(x.type), "it is quantized along an axis")
    require_no_refs(x)
    order = [first[axis] for axis in second]
    return x if order == sorted(order) and x.type == root.results[0].type else _transposed(new, root, x, order)


@rule(op(_TRANSPOSES, "x", "*_"))
def drop_trivial_transpose(root: Op, x: Value) -> Value:
    require(_order(root) == sorted(_order(root)), "it moves axes")
    require(x.type == root.results[0].type, "it changes its operand's type")
    require_no_refs(x)
    return x
