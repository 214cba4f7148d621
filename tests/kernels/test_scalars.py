import itertools

import ml_dtypes
import numpy as np
import pytest

import explorer
from kernels.devices import REFERENCE
from kernels.primitives import scalars
from kernels.primitives.builders import apply, placeholder
from kernels.primitives.dtypes import is_float, limits
from kernels.primitives.graph import flatten

DTYPES = [
    np.dtype(t)
    for t in (
        "bool",
        "int8",
        "uint16",
        "int32",
        "int64",
        "uint64",
        ml_dtypes.int4,
        ml_dtypes.uint4,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.float8_e5m2,
        "float16",
        ml_dtypes.bfloat16,
        "float32",
        "float64",
    )
]


def awkward_values(dtype):
    if is_float(dtype):
        return np.array([0, -0.0, 1, -1, 0.5, -2.5, 1.5, 7.25, 300, np.inf, -np.inf, np.nan]).astype(dtype)
    low, high = limits(dtype)
    return np.array([0, 1, 2, 3, 7, min(64, high), high, low, *([-1, -7] if low else [])], dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_function_agrees_with_the_reference(device, dtype):
    pairs = np.array(list(itertools.product(awkward_values(dtype), repeat=2)), dtype)
    x, y = (placeholder([len(pairs)], dtype) for _ in range(2))
    outputs = {f"to {other}": apply("convert", x, dtype=other) for other in DTYPES}
    outputs["select"] = apply("select", x < y, x, y)
    for name, function in scalars.SCALAR_FUNCTIONS.items():
        if scalars.kind_of(dtype) in function.kinds and name not in ("bitcast", "complex", "convert", "select"):
            outputs[name] = apply(name, *(x, y)[: function.arity])
    graph = flatten([x, y], list(outputs.values()))
    got, wanted = (d.load(graph, [pairs[:, 0], pairs[:, 1]]).run() for d in (device, REFERENCE))
    for name, a, b in zip(outputs, got.outputs, wanted.outputs, strict=True):
        if is_float(a.dtype):
            tolerance = max((8 if a.itemsize > 1 else 0) * float(ml_dtypes.finfo(a.dtype).eps), 1e-13)
            np.testing.assert_allclose(a.astype(float), b.astype(float), tolerance, 1e-30, err_msg=name)
        else:
            np.testing.assert_array_equal(a, b, err_msg=name)


@pytest.mark.parametrize(
    ("function", "dtype", "operands", "expected"),
    [
        ("divide", "int32", [[7, -7, 7, -(2**31)], [2, 2, 0, -1]], [3, -3, -1, -(2**31)]),
        ("remainder", "int32", [[7, -7, 7], [-2, 2, 0]], [1, -1, 7]),
        ("power", "int32", [[2, -1, 1, 3], [-1, -3, -5, 4]], [0, -1, 1, 81]),
        ("shift_right_arithmetic", "int8", [[-8, -8], [1, 9]], [-4, -1]),
        ("shift_right_logical", "int8", [[-8, -8], [1, 9]], [124, 0]),
        ("round", "float32", [[0.5, -2.5, 0.49999997]], [1, -3, 0]),
        ("clz", "uint16", [[0, 1, 256]], [16, 15, 7]),
    ],
)
def test_the_reference_on_odd_cases(function, dtype, operands, expected):
    assert (
        scalars.evaluate(function, [np.array(values, dtype) for values in operands], np.dtype(dtype)).tolist()
        == expected
    )


def test_power_of_a_half_is_not_a_square_root(function, each_device):
    module = function("x: 3xf32", "half = 0.5 : f32", "r = tf.Pow(x, half) : 3xf32")
    (result,) = explorer.run(module, [np.float32([-np.inf, -0.0, 4])], device=each_device).outputs
    assert result.tolist() == [np.inf, 0, 2] and not np.signbit(result).any()
