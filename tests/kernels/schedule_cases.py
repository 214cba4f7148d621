"""Seeded graphs that reach every schedule, on small whole numbers, so that each result is exact.

As a script, it runs them in this process on the device that its argument names, with tensor cores emulated.
"""

import sys
from functools import partial
from unittest import mock

import numpy as np

from kernels.algebra import arrays, contraction, convolution, indexing
from kernels.algebra.windows import WindowDimension
from kernels.opencl.codegen import loops
from kernels.opencl.codegen.loops import matmul_gpu, tiling
from kernels.primitives import builders
from kernels.primitives.builders import Padding, placeholder
from kernels.primitives.graph import flatten
from kernels.reference.interpreter import ReferenceProgram

# NVIDIA's mma.m16n8k16 and ldmatrix, from their documented layout of fragments. The warps of a group meet in local memory.
EMULATED_MMA = """\
#define MMA_SETUP local uint mma_a[1024], mma_b[512], mma_rows[1024] __attribute__((aligned(16)))
#define WIDEN_f16 from_float16
#define WIDEN_bf16 from_bfloat16
#define LDMATRIX(x, row, ELEMENT) { \\
  const int own = get_local_id(0), warp = own / 32 * 32, line = own % 32 / 4, pair = own % 4 * 2; \\
  *(local uint4 *)(mma_rows + own * 4) = *(local uint4 *)(row); \\
  barrier(CLK_LOCAL_MEM_FENCE); \\
  for (int j = 0; j < 4; j++) { \\
    local ushort *matrix = (local ushort *)(mma_rows + (warp + j * 8) * 4); \\
    (x)[j] = matrix[ELEMENT(line, pair)] | (uint)matrix[ELEMENT(line, pair + 1)] << 16; \\
  } \\
  barrier(CLK_LOCAL_MEM_FENCE); }
#define AS_IT_LIES(i, j) (i) * 8 + (j)
#define TRANSPOSED(i, j) (j) * 8 + (i)
#define FRAGMENTS(x, row) LDMATRIX(x, row, AS_IT_LIES)
#define TRANSPOSED_FRAGMENTS(x, row) LDMATRIX(x, row, TRANSPOSED)
#define MMA(TYPE, c, a, b0, b1) { \\
  const int own = get_local_id(0), warp = own / 32 * 32; \\
  for (int j = 0; j < 4; j++) mma_a[own * 4 + j] = (a)[j]; \\
  mma_b[own * 2] = b0, mma_b[own * 2 + 1] = b1; \\
  barrier(CLK_LOCAL_MEM_FENCE); \\
  for (int j = 0; j < 4; j++) for (int k = 0; k < 16; k++) { \\
    const int row = own % 32 / 4 + j / 2 * 8, column = own % 4 * 2 + j % 2; \\
    const uint x = mma_a[(warp + row % 8 * 4 + k % 8 / 2) * 4 + row / 8 + k / 8 * 2]; \\
    const uint y = mma_b[(warp + column * 4 + k % 8 / 2) * 2 + k / 8]; \\
    (c)[j] += WIDEN_##TYPE(x >> k % 2 * 16) * WIDEN_##TYPE(y >> k % 2 * 16); \\
  } \\
  barrier(CLK_LOCAL_MEM_FENCE); }
"""


class Cases:
    def __init__(self, seed, sizes):
        self.chance, self.sizes = np.random.default_rng(seed), sizes
        self.inputs, self.arrays = [], []

    def pick(self, *choices):
        return choices[self.chance.integers(len(choices))]

    def size(self):
        return self.pick(*self.sizes)

    def tensor(self, *shape, dtype="float32"):
        """It lies in memory with its axes in any order."""
        order = self.chance.permutation(len(shape)).tolist() if self.pick(0, 1) else range(len(shape))
        self.arrays.append(self.chance.integers(-2, 3, [shape[axis] for axis in order]).astype(dtype))
        self.inputs.append(placeholder(self.arrays[-1].shape, self.arrays[-1].dtype))
        return arrays.transpose(self.inputs[-1], np.argsort(order).tolist())

    def product(self, dtype=None):
        batch, m, k, n = self.pick(1, 1, 2), self.size(), self.size(), self.size()
        dtype = dtype or self.pick("float32", "float32", "float32", "float64", "int32")
        a, b = self.tensor(batch, m, k, dtype=dtype), self.tensor(batch, k, n, dtype=dtype)
        product = contraction.contract(a, self.pick(b, -b), ([2], [1]), ([0], [0]))
        product = self.pick(product, product, arrays.transpose(product, [0, 2, 1]))
        bias = self.tensor(product.shape[2], dtype=dtype)
        return self.pick(product, builders.apply("maximum", product + bias, 0))

    def convolution(self):
        groups, depth, features = self.pick((1, 3, 16), (1, 16, 20), (2, 4, 8), (20, 1, 20))
        window = [
            WindowDimension(self.pick(1, 3), self.pick(1, 2), self.pick(1, 2), Padding(2, self.pick(0, 1)))
            for _ in "hw"
        ]
        x = self.tensor(2, 5, 7, groups * depth)
        kernel = self.tensor(window[0].size, window[1].size, depth, features)
        y = convolution.convolve(x, kernel, window, groups)
        gradient = self.tensor(*y.shape)
        return self.pick(
            y,
            convolution.convolution_input_gradient(gradient, kernel, x.shape, window),
            convolution.convolution_kernel_gradient(x, gradient, kernel.shape, window),
        )

    def reduction(self):
        x = self.tensor(self.pick(1, 3, 9), self.size(), self.size(), dtype=self.pick("float32", "float32", "int32"))
        axes = self.pick([0], [1], [2], [2], [1, 2], [0, 2], [0, 1], [0, 1, 2])
        return arrays.reduce_with(self.pick("add", "add", "maximum"), self.pick(x, x * x - 9), axes) * 2

    def rearrangement(self):
        x = self.tensor(2, self.size(), self.size(), dtype=self.pick("float32", "float32", "float16", "int8"))
        rows = arrays.convert(self.tensor(5), np.dtype("int32")) + 2
        paddings = [Padding(*self.chance.integers(3, size=2), self.pick(0, 0, 1)) for _ in range(3)]
        return self.pick(
            arrays.transpose(x, [0, 2, 1]) + 1,
            indexing.gather_along(x, rows, self.pick(1, 2)),
            builders.pad(x, builders.constant(7, x.dtype), paddings),
            builders.concatenate([x, -x], self.pick(1, 2)),
        )

    def check(self, load, outputs):
        graph = flatten(self.inputs, outputs)
        expected = ReferenceProgram(graph, self.arrays).run().outputs
        program = load(graph, self.arrays)
        for number, (got, wanted) in enumerate(zip(program.run().outputs, expected, strict=True)):
            np.testing.assert_array_equal(got, wanted, err_msg=f"output {number}", strict=True)
        return "".join(facts.source for facts in program.facts)

    def of_each_kind(self, count):
        return [make() for make in (self.product, self.convolution, self.reduction, self.rearrangement) * count]


def check_each_tiling(load, target):
    """Small products would never choose most of the tilings, so each is forced in turn."""
    for each in tiling._TILINGS:
        cases = Cases(each.rows + each.depth, ())
        # The first product is moved in vectors, and the second ends inside its block on every side.
        shapes = [(each.rows, each.depth + 4, each.columns), (each.rows - 1, 3, each.columns - 3)]
        outputs = [builders.matmul(cases.tensor(1, m, k), cases.tensor(1, k, n)) for m, k, n in shapes]
        loops.write.cache_clear()
        with mock.patch.object(matmul_gpu, "best_tiling", return_value=each) as choice:
            cases.check(lambda *job: load(*job, True, target), outputs)
        assert choice.call_count == len(shapes)


if __name__ == "__main__":
    from kernels.opencl.worker import drivers

    drivers.offer_cpu_runtime()
    import ml_dtypes

    from kernels.opencl.worker.device_context import context_of
    from kernels.opencl.worker.executable import DeviceProgram

    context = context_of(next(k for k, device in enumerate(drivers.all_devices()) if sys.argv[1] in device.name))
    target = context.target._replace(is_cpu=False, lanes=4, units=1, tensor_cores=EMULATED_MMA)
    cases, narrow = Cases(0, (5, 12, 33, 40)), Cases(0, (17, 20))
    outputs = [*cases.of_each_kind(5), arrays.reduce_with("add", cases.tensor(301), [0])]
    source = cases.check(lambda *job: DeviceProgram(context, *job, True, target), outputs)
    outputs = [narrow.product(dtype) for dtype in (np.float16, ml_dtypes.bfloat16)]
    source += narrow.check(lambda *job: DeviceProgram(context, *job, True, target), outputs)
    # These operands are loaded eight elements at a time.
    wide = Cases(0, ())
    outputs = [builders.matmul(wide.tensor(1, 24, 40, dtype="float16"), wide.tensor(1, 40, 16, dtype="float16"))]
    assert "ushort8" in wide.check(lambda *job: DeviceProgram(context, *job, True, target), outputs)
    check_each_tiling(partial(DeviceProgram, context), target)
    print(*(word for word in ("MMA(f16", "MMA(bf16", "gap /= 2", "get_local_id(1)") if word in source), sep=", ")
