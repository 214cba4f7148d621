import numpy as np
import pytest

from kernels import devices
from kernels.algebra import arrays
from kernels.algebra.products import contract
from kernels.primitives import builders
from kernels.primitives.builders import Padding, constant, placeholder
from kernels.primitives.graph import flatten


def run(device, build, *arrays):
    inputs = [placeholder(array.shape, array.dtype) for array in arrays]
    return devices.choose(device).load(flatten(inputs, build(*inputs)), arrays).run().outputs


def random_views(chance, tensor, array):
    for _ in range(4):
        axis, kind = chance.integers(array.ndim), chance.integers(6)
        if kind == 0:
            order = chance.permutation(array.ndim).tolist()
            tensor, array = arrays.transpose(tensor, order), array.transpose(order)
        elif kind == 1:
            rows = chance.choice([n for n in range(1, array.size + 1) if array.size % n == 0])
            tensor, array = builders.reshape(tensor, (rows, array.size // rows)), array.reshape(rows, -1)
        elif kind == 2:
            span = range(array.shape[axis])[chance.integers(array.shape[axis]) :: chance.choice([-2, -1, 1, 2])]
            tensor, array = arrays.sliced_along(tensor, axis, span), array.take(span, axis)
        elif kind == 3:
            tensor, array = (
                builders.broadcast_to(tensor, (2, *array.shape)),
                np.broadcast_to(array, (2, *array.shape)),
            )
        elif kind == 4:
            widths = chance.integers(3, size=(array.ndim, 2)).tolist()
            tensor = builders.pad(tensor, constant(-1, array.dtype), [Padding(*pair) for pair in widths])
            array = np.pad(array, widths, constant_values=-1)
        else:
            tensor, array = builders.concatenate([tensor, -tensor], axis), np.concatenate([array, -array], axis)
    return tensor, array


def test_random_chains_of_views_match_numpy(each_device):
    chance, array = np.random.default_rng(0), np.arange(4 * 3 * 18, dtype=np.int32).reshape(4, 3, 18)
    expected = []

    def build(x):
        tensors, results = zip(*(random_views(chance, x, array) for _ in range(60)), strict=True)
        expected.extend(results)
        return tensors

    for got, wanted in zip(run(each_device, build, array), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "int32", "float16"])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (5, 7, 3), (9, 2, 67), (3, 0, 2)])
def test_matmul_of_odd_sizes(each_device, dtype, m, k, n):
    chance = np.random.default_rng(0)
    a, b = (chance.integers(-4, 5, shape).astype(dtype) for shape in ((2, m, k), (2, k, n)))
    (got,) = run(each_device, lambda x, y: [contract(x, y, ([2], [1]), ([0], [0]))], a, b)
    np.testing.assert_array_equal(got, a @ b, strict=True)


def test_long_sum_stays_accurate(each_device):
    (total,) = run(each_device, lambda x: [arrays.fold("add", x, [0])], np.full(3_000_001, 0.1, np.float32))
    assert total == pytest.approx(300_000.1, rel=1e-5)


def test_offsets_outside_a_buffer_touch_nothing(each_device):
    def build(x, offsets):
        return [
            builders.take(x, offsets),
            builders.put(x, offsets, arrays.full((4, 1), 10, x.dtype), lambda a, b: a + b),
        ]

    taken, put = run(each_device, build, np.arange(3, dtype=np.int32), np.array([[-(2**40)], [1], [2**40], [1]]))
    assert (taken.ravel().tolist(), put.tolist()) == ([0, 1, 2, 1], [0, 21, 2])
