"""Propagates a mark on each element, such as its taint, to the elements that are computed from it."""

from functools import reduce
from typing import assert_never

import numpy as np

from kernels.primitives.dtypes import Array
from kernels.primitives.nodes import (
    Arange,
    AsIndex,
    Case,
    Concatenate,
    Constant,
    Loop,
    Map,
    Materialize,
    Matmul,
    Node,
    Pad,
    Placeholder,
    Poison,
    Put,
    Reduce,
    Reshape,
    Restride,
    Result,
    RuntimeScalar,
    Take,
)
from kernels.reference import interpreter


def propagate(node: Node, operands: list[Array], marks: list[Array], join: np.ufunc, unmarked: np.generic) -> Array:
    """Returns, for each element of a node, the `join` of the marks of the elements that flow into it.

    `operands` and `marks` hold each operand's value and its marks, and `unmarked` is the identity of `join`. This
    follows data dependence only: a condition or an offset picks the elements that flow, and its own marks do not.
    """
    primitive = node.primitive
    match primitive:
        case Map("select"):
            return np.where(operands[0], marks[1], marks[2])
        case Map():
            return np.asarray(reduce(join, marks))
        case Restride() | Reshape() | Pad() | Concatenate() | AsIndex() | Materialize() | Poison():
            return interpreter.compute(node._replace(dtype=unmarked.dtype), marks)
        case Take():
            return interpreter.compute(node._replace(dtype=unmarked.dtype), [marks[0], operands[1]])
        case Put(body):
            joined, offsets = marks[0].flatten(), operands[1]
            inside = (offsets >= 0) & (offsets < joined.size)
            if body.outputs == body.inputs[1:]:  # It overwrites, so nothing flows from the old elements.
                joined[offsets[inside]] = unmarked
            join.at(joined, offsets[inside], marks[2][inside])
            return joined.reshape(node.shape)
        case Reduce():
            count = len(marks) // 2
            rows = [join.reduce(x.reshape(*node.shape, -1), -1) for x in marks[:count]]
            return np.asarray(reduce(join, [*rows, *marks[count:]]))
        case Matmul():
            return join(join.reduce(marks[0], 2)[:, :, None], join.reduce(marks[1], 1)[:, None, :])
        case Placeholder() | Constant() | RuntimeScalar() | Arange():
            return np.full(node.shape, unmarked)
        case Loop() | Case() | Result():
            raise TypeError("marks follow only loops that are unrolled")
        case _:
            assert_never(primitive)
