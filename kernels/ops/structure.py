"""Lowers constants, tuples, calls, and the ops that forward a value unchanged."""

from typing import Any

import numpy as np

from kernels.definitions.context import LoweringContext
from kernels.definitions.registry import lowers
from kernels.definitions.values import TracedValue
from kernels.primitives import builders
from kernels.primitives.dtypes import Unsupported
from kernels.primitives.tensor import Tensor


@lowers("hlo.constant chlo.constant arith.constant tf.Const tf.HostConst", raw=True, reads=None)
@lowers("tfl.pseudo_const tfl.pseudo_qconst sdy.constant shape.const_shape", raw=True, reads=None)
@lowers("index.constant index.bool.constant", raw=True, reads=None)
def constant(*, context: LoweringContext, value: Any = None, shape: Any = None) -> Tensor:
    if value is None:
        value = shape
    if isinstance(value, str):
        raise Unsupported("its value is not written as numbers")
    type = context.op.results[0].type
    if isinstance(value, np.ndarray) and not type.quantization:
        return builders.constant(value)
    return builders.constant(value, type.dtype)


@lowers("func.call hlo.call", raw=True)
def call(*arguments: TracedValue, context: LoweringContext, callee: str) -> list[TracedValue]:
    return context.call(callee, arguments)


@lowers("tf.PartitionedCall tf.StatefulPartitionedCall tf.LegacyCall", raw=True)
def tf_call(*arguments: TracedValue, context: LoweringContext, f: str) -> list[TracedValue]:
    return context.call(f, arguments)


@lowers("tf_device.cluster_func tf_device.launch_func", raw=True, reads=None)
def device_call(*arguments: TracedValue, context: LoweringContext, func: str) -> list[TracedValue]:
    return context.call(func, arguments)


@lowers("hlo.composite", raw=True)
def composite(*arguments: TracedValue, context: LoweringContext, decomposition: str) -> list[TracedValue]:
    return context.call(decomposition, arguments)


@lowers("mhlo.fusion sdy.named_computation scf.execute_region", raw=True)
def region(*arguments: TracedValue, context: LoweringContext) -> list[TracedValue]:
    return context.region(0, arguments)


@lowers("tf.Identity tf.IdentityN", forwards=True)
@lowers("tf.Snapshot tf.StopGradient tf.PreventGradient")
@lowers("tf.PlaceholderWithDefault tf.NoOp tf.XlaSharding tf.DeepCopy tf.GuaranteeConst tf.XlaOptimizationBarrier")
def tf_identity(*operands: TracedValue) -> list[TracedValue]:
    return list(operands)


@lowers("hlo.optimization_barrier mhlo.copy tensor.cast sdy.sharding_constraint sdy.reshard", raw=True)
@lowers("shape.to_extent_tensor mhlo.domain", raw=True)
def identity(*operands: TracedValue) -> list[TracedValue]:
    return list(operands)


lowers("quantfork.stats quant.stats", raw=True, reads=None)(lambda value: [value])  # These only note a range.
lowers("sdy.sharding_group", raw=True, reads=None)(lambda _: [])
lowers("mhlo.add_dependency tf.XlaSetBound", raw=True)(lambda value, _: [value])


@lowers("hlo.after_all hlo.create_token tfl.no_value", raw=True)
def token(*_: TracedValue) -> list[TracedValue]:
    return [None]


@lowers("hlo.tuple", raw=True)
def make_tuple(*members: TracedValue) -> list[TracedValue]:
    return [members]


@lowers("hlo.get_tuple_element", raw=True, forwards=False)
def get_tuple_element(members: tuple[TracedValue, ...], *, index: int) -> list[TracedValue]:
    return [members[index]]
