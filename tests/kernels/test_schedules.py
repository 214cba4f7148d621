import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import explorer
from kernels.opencl.client import WORKER

SCRIPT = Path(__file__).with_name("schedule_cases.py")
Cases = runpy.run_path(str(SCRIPT))["Cases"]


@pytest.fixture(params=["avx512", "avx2", "neon", "gpu"])
def schedules(request, device, monkeypatch):
    monkeypatch.setenv("IR_EXPLORER_SCHEDULES", request.param)
    WORKER.close()
    yield request.param
    WORKER.close()


def test_every_kind_of_schedule_matches_the_reference(device, schedules):
    cases = Cases(len(schedules), (1, 3, 8, 16, 17, 48, 77, 128, 171, 320))
    outputs = cases.of_each_kind(12)
    source = cases.check(lambda graph, arrays: device.load(graph, arrays, fuse=True), outputs)
    assert ("barrier(" in source) == (schedules == "gpu")


@pytest.mark.skipif(not shutil.which("oclgrind") and not os.environ.get("CI"), reason="oclgrind is not installed")
def test_gpu_schedules_and_tensor_cores_have_no_race_and_stay_in_bounds(tmp_path):
    command = ["oclgrind", "--data-races", "--log", "log", sys.executable, SCRIPT, "Oclgrind"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
    assert done.stdout == "MMA(f16, MMA(bf16, gap /= 2, get_local_id(1)\n", done.stderr
    assert (tmp_path / "log").read_text() == ""


def test_f32_product_keeps_all_its_bits(device, schedules, function):
    module = function("a: 40x64xf32, b: 64x48xf32", "r = tf.MatMul(a, b) : 40x48xf32")
    a = np.random.default_rng(0).normal(size=(40, 64)).astype(np.float32)
    np.testing.assert_array_equal(explorer.run(module, [a, np.eye(64, 48)], device=device).outputs[0], a[:, :48])
