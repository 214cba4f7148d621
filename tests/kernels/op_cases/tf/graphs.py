"""Describes a row of a table as a function that builds a TensorFlow graph.

An operand that is a NumPy array becomes a placeholder, so that the device does the work. A Python number or list
becomes a constant.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops  # noqa: F401  (Importing it registers the Xla ops.)
from tensorflow.python.framework import function as functions
from tensorflow.python.framework import op_def_library, op_def_registry


@dataclass(frozen=True)
class Graph:
    ops: list[str]
    build: Callable  # from placeholders to results
    inputs: list[np.ndarray]
    tolerance: float | None = None


def raw(name: str, /, *operands, **attributes):
    """Adds an op to the graph as `tf.raw_ops` does, but also knows the ops that it leaves out."""
    definition = op_def_registry.get(name)
    inputs = dict(zip([parameter.name for parameter in definition.input_arg], operands, strict=True))
    inferred = {each for x in definition.input_arg for each in (x.type_attr, x.number_attr, x.type_list_attr)}
    defaults = {attribute.name: None for attribute in definition.attr if attribute.name not in inferred}
    return op_def_library.apply_op(name, **inputs, **(defaults | attributes))


def graph(names: str, build: Callable, *inputs: np.ndarray, tolerance: float | None = None) -> Graph:
    ops = [name if "." in name else f"tf.{name}" for name in names.split()]
    return Graph(ops, build, list(inputs), tolerance)


def op(name: str, *operands, tolerance: float | None = None, kept: int | None = None, **attributes) -> Graph:
    """Makes a row of one op. If its later results are scratch space, `kept` says how many come before those."""
    leaves = tf.nest.flatten(operands)

    def build(*placeholders):
        remaining = iter(placeholders)
        filled = [next(remaining) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
        return tf.nest.flatten(raw(name, *tf.nest.pack_sequence_as(operands, filled), **attributes))[:kept]

    return graph(name, build, *(leaf for leaf in leaves if isinstance(leaf, np.ndarray)), tolerance=tolerance)


def each(names: str, *operands, **settings) -> list[Graph]:
    return [op(name, *operands, **settings) for name in names.split()]


def function(name: str, body: Callable, *dtypes: tf.DType):
    """Makes a function for an attribute. Unlike `tf.function`, this keeps its name and adds no Identity ops."""
    return functions.Defun(*dtypes, func_name=name)(body)


def after(effect, name: str, *operands, **attributes):
    """Adds an op that waits for `effect`, which is an op or a result of one."""
    with tf.control_dependencies([effect]):
        return raw(name, *operands, **attributes)
