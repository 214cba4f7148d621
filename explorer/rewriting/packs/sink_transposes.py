"""Move transposes below element-wise ops, and merge them."""

from typing import Any

import numpy as np

from explorer.rewriting.utils.constants import require_constant
from explorer.rewriting.utils.constraints import has_varying_scales, require_no_refs
from explorer.rewriting.utils.hlo import axes_attribute, hlo
from explorer.rules import New, NoMatch, Op, Type, Value, op, require, rule
from ir.builtin.dense import is_splat
from ir.dialects.registry import ops_with
from ir.dialects.traits import Trait

_TRANSPOSES = f"tf.Transpose tfl.transpose {hlo('transpose')}"
_ELEMENTWISE = " ".join(ops_with(Trait.ELEMENTWISE))


def _permutation_of(transpose: Op) -> list[int]:
    """Returns a transpose's permutation, from its operand or its attribute, and refuses the match if it is invalid."""
    try:
        stated = transpose.get("permutation", [-1])
    except ValueError as error:
        raise NoMatch(f"the permutation cannot be read: {error}", transpose) from None
    given = require_constant(transpose.operands[1], "the permutation") if transpose.operands[1:] else stated
    permutation = [int(axis) for axis in np.ravel(given)]
    shapes = [value.type.shape for value in (*transpose.operands[:1], *transpose.results)]
    ranks = {len(shape) for shape in shapes if shape is not None}
    require(ranks <= {len(permutation)}, "the ranks do not agree", transpose)
    require(sorted(permutation) == list(range(len(permutation))), f"{permutation} is not a permutation", transpose)
    return permutation


def _transposed(new: New, like: Op, x: Value, permutation: list[int]) -> Value:
    """Creates a transpose in the dialect of `like`."""
    types = [_permuted(x.type, permutation)]
    if like.dialect in ("tf", "tfl"):
        return new(like.name, x, permutation, types=types)
    return new(like.name, x, types=types, permutation=axes_attribute(like.dialect, permutation))


def _permuted(type: Type, permutation: Any) -> Type:
    return Type.tensor(type.shape and [type.shape[axis] for axis in permutation], type.element)


def _first_transposed_operand(op: Op) -> Op | None:
    """Returns the transpose that defines the earliest of an op's operands, if any has one."""
    names = _TRANSPOSES.split()
    return next((value.producer for value in op.operands if value.producer and value.producer.name in names), None)


def _follows_a_transpose(op: Op) -> bool:
    return len(op.results) == 1 and _first_transposed_operand(op) is not None


@rule(op(_ELEMENTWISE, where=_follows_a_transpose))
def sink_transpose(root: Op, new: New) -> Any:
    """Applies an element-wise op before the transpose of its operand.

    Each other operand must be transposed alike, a scalar, or a constant, which gets the inverse permutation.
    """
    first = _first_transposed_operand(root)
    assert first
    permutation, result = _permutation_of(first), root.results[0].type
    inverse = np.argsort(permutation)
    operands: list[Any] = []
    require(result.shape is None or len(result.shape) == len(permutation), "it broadcasts to a higher rank")
    for value in (*root.operands, *root.results):
        require(not has_varying_scales(value.type), "it is quantized along an axis")
    for position, value in enumerate(root.operands):
        source = value.producer
        if source and source.name == first.name:
            require(_permutation_of(source) == permutation, f"operand {position} is transposed in another way", source)
            require(set(value.users) == {root}, f"other ops use the transpose of operand {position}", source)
            require_no_refs(source.operands[0])
            operands.append(source.operands[0])
        elif value.type.shape == ():
            operands.append(value)
        else:
            array = require_constant(value, f"operand {position} is not transposed, and")
            if value.type.quantization or array.ndim > len(permutation):
                raise NoMatch(f"operand {position} cannot be transposed the other way", source)
            array = array.reshape([1] * (len(permutation) - array.ndim) + list(array.shape)).transpose(inverse)
            operands.append(array if is_splat(array) else array.copy())
    attributes = {name: attribute for name, attribute in root.attributes.items() if name != "_output_shapes"}
    inner = new(root.name, *operands, types=[_permuted(result, inverse)], **attributes)
    return _transposed(new, first, inner, permutation)


@rule(op(_TRANSPOSES, op(_TRANSPOSES, "x", "*_", bind="inner"), "*_"))
def merge_transposes(root: Op, inner: Op, x: Value, new: New) -> Value:
    first, second = _permutation_of(inner), _permutation_of(root)
    require(len(first) == len(second), "the ranks do not agree")
    require(not has_varying_scales(x.type), "it is quantized along an axis")
    require_no_refs(x)
    permutation = [first[axis] for axis in second]
    if permutation == sorted(permutation) and x.type == root.results[0].type:
        return x
    return _transposed(new, root, x, permutation)


@rule(op(_TRANSPOSES, "x", "*_"))
def drop_trivial_transpose(root: Op, x: Value) -> Value:
    require(_permutation_of(root) == sorted(_permutation_of(root)), "it moves axes")
    require(x.type == root.results[0].type, "it changes its operand's type")
    require_no_refs(x)
    return x
