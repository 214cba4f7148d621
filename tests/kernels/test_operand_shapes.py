"""An op takes the shapes that the real one does, and refuses the rest with a `ShapeError`."""

import numpy as np
import pytest

from kernels.definitions import operand_shapes
from kernels.definitions.registry import LOWERINGS
from kernels.lowering.errors import LoweringError
from kernels.lowering.inputs import FedInputs
from kernels.lowering.segments import SegmentRunner
from kernels.lowering.stages import StageRecorder
from kernels.lowering.tracer import Tracer
from kernels.primitives.builders import constant, placeholder
from kernels.primitives.dtypes import F32, I32


def tracer_fed_by(feed, **options):
    recorder = StageRecorder()
    return Tracer({}, FedInputs(feed), SegmentRunner(recorder), recorder, **options)


def lowered(function, op, *operands):
    """Gives the shape of the result. An operand is a tuple for floats of that shape, or else known integers."""
    name, _, attributes = op.partition(" ")
    tensors = [placeholder(x, F32) if isinstance(x, tuple) else constant(np.array(x), I32) for x in operands]
    names = [f"a{k}" for k in range(len(operands))]
    module = function(", ".join(f"{a}: *xf32" for a in names), f"r = {name}({', '.join(names)}) {attributes} : *xf32")
    found = next(each for each in module.walk() if each.name == name)
    given = dict(zip(found.operands, tensors, strict=True))
    tracer = tracer_fed_by(lambda value, _: given[value], checks_types=False)
    tracer.run([found])
    return tracer.lookup(found.results[0]).shape


POOL = 'tf.MaxPool {ksize = [1, 3, 3, 1], strides = [1, 1, 1, 1], padding = "VALID"}'
SLICE = "stablehlo.slice {start_indices = [2], limit_indices = [1], strides = [1]}"


@pytest.mark.parametrize(
    "case",
    [
        ("stablehlo.add", (2,), (1,)),
        ("mhlo.maximum", (2,), ()),
        ("vhlo.multiply_v1", (0,), (1,)),
        ("arith.mulf", (2, 2), (2,)),
        ("math.fma", (2,), (2,), ()),
        ("stablehlo.clamp", (1,), (2,), ()),
        (SLICE, (3,)),
        ("tf.ReluGrad", (2,), (1,)),
        ("tf.BiasAdd", (2,), (2,)),
        ("tf.BatchMatMul", (2, 2, 2), (1, 2, 2)),
        ("tf.BatchMatMulV2", (2, 2), (2,)),
        ("tf.Softmax", ()),
        ("tf.ArgMax", (0,), 0),
        ("tf.Fill", [2], (2,)),
        ("tf.Pad", (3,), [[-1, 2]]),
        ("tf.Tile", (2, 2), [1]),
        ("tf.Slice", (3,), [4], [0]),
        ("tf.Squeeze {squeeze_dims = [0]}", (2, 0)),
        ("tf.StridedSlice {shrink_axis_mask = 1}", (0,), [0], [1], [1]),
        ("tf.UnsortedSegmentSum", (2, 3), [0, 0, 0], 1),
        ("tf.SegmentSum", (1, 2), 0),
        ("tf.SegmentSum", (), [0]),
        ('tf.MirrorPad {mode = "REFLECT"}', (2,), [[2, 0]]),
        ('tf.Einsum {equation = "ij,jk->ik"}', (2, 1), (3, 2)),
        (POOL, (1, 1, 1, 1)),
        (POOL, (4, 4)),
    ],
    ids=str,
)
def test_invalid_operands_are_refused_as_such(function, case):
    with pytest.raises(LoweringError) as raised:
        lowered(function, *case)
    assert raised.value.is_invalid


@pytest.mark.parametrize(
    ("case", "shape"),
    [
        (("chlo.broadcast_add", (2, 1), (0,)), (2, 0)),
        (("stablehlo.clamp", (), (0, 2), (0, 2)), (0, 2)),
        (("tf.BiasAdd", (0, 2), (2,)), (0, 2)),
        (("tf.MatMul", (2, 0), (0, 3)), (2, 3)),
        (("tf.Softmax", (2, 0)), (2, 0)),
        (("tf.Slice", (3,), [3], [0]), (0,)),
        (("tf.UnsortedSegmentSum", (2, 0), [0, 0], 3), (3, 0)),
        (("tf.SegmentSum", (0, 2), []), (0, 2)),
        (("tfl.sum", (), 0), ()),
        ((POOL, (1, 2, 3, 1)), (1, 0, 1, 1)),
    ],
    ids=str,
)
def test_odd_but_valid_operands(function, case, shape):
    assert lowered(function, *case) == shape


def test_the_table_names_only_defined_ops():
    names = [name.replace("hlo.", "mhlo.") if name.startswith("hlo.") else name for name in operand_shapes.table()]
    assert [name for name in names if name not in LOWERINGS and not name.endswith("*")] == []


def test_a_variable_is_not_taken_for_a_tensor(function):
    module = function("v: !tf_type.resource", "r = tf.Neg(v) : f32")
    with pytest.raises(LoweringError, match="on a Tensor, but not on a Variable") as raised:
        tracer_fed_by(lambda *_: constant(0)).run(op for op in module.walk() if op.name == "tf.Neg")
    assert not raised.value.is_invalid
