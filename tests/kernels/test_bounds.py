"""Indices far outside their tensors, run by Oclgrind, a simulator that logs any access outside a buffer."""

import os
import shutil
import subprocess
import sys

import pytest

WILD = "[[-9223372036854775808], [9223372036854775807], [-1], [4], [4294967297], [2]]"
GATHER = "offset_dims = [1], start_index_map = [1], collapsed_slice_dims = [0], index_vector_dim = 1"
USES = [
    "tf.GatherNd(x, i) : 6x3xf32",
    "tf.GatherV2(x, i, one) : 4x6x1xf32",
    "tf.TensorScatterAdd(x, i, u) : 4x3xf32",
    "tf.TensorScatterUpdate(x, i, u) : 4x3xf32",
    "tf.UnsortedSegmentMax(u, flat, one) : 1x3xf32",
    "tf.InvertPermutation(flat) : 6xi64",
    "tf.ReverseSequence(u, flat) {seq_dim = 1} : 6x3xf32",
    "tf.DataFormatDimMap(flat) : 6xi64",
    f"stablehlo.gather(x, i) {{dimension_numbers = #stablehlo.gather<{GATHER}>, slice_sizes = [1, 2]}} : 6x2xf32",
    "stablehlo.dynamic_slice(u, far, far) {slice_sizes = [2, 2]} : 2x2xf32",
    "stablehlo.dynamic_update_slice(u, x, far, far) : 6x3xf32",
]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("oclgrind") and not os.environ.get("CI"), reason="oclgrind is not installed")
def test_no_index_reaches_outside_a_buffer(tmp_path, function):
    # A generated input has a part in the indices, so that the run goes on past those that TensorFlow refuses.
    lines = ["zero = tf.Sub(g, g) : i64", "i = tf.AddV2(wild, zero) : 6x1xi64"]
    lines += ["one = 1 : i32", "six = [6] : 1xi32", "flat = tf.Reshape(i, six) : 6xi64"]
    lines += [f"r{k} = {use}" for k, use in enumerate(USES)]
    (tmp_path / "wild.mlir").write_text(
        function("x: 4x3xf32, u: 6x3xf32, wild: 6x1xi64, g: i64, far: i64", *lines).to_text()
    )
    options = [f"--input=wild={WILD}", f"--input=far={2**62}", *(f"--output=r{k}" for k in range(len(USES)))]
    irx = [sys.executable, "-c", "from explorer.cli.main import main; main()"]
    command = ["oclgrind", "--data-races", "--log", "log", *irx, "run", "wild.mlir", "--device=Oclgrind", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert done.stdout.endswith("agrees with the reference\n"), done.stderr
    assert (tmp_path / "log").read_text() == ""
