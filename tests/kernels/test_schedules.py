import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import explorer
from kernels import devices
from kernels.algebra import arrays
from kernels.opencl.client import WORKER
from kernels.opencl.codegen.target import Target
from kernels.opencl.scheduling.schedule import Schedule
from kernels.primitives import builders
from kernels.primitives.graph import flatten
from kernels.primitives.tensor import Tensor

pytestmark = pytest.mark.slow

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
    options = ["--data-races", "--local-mem-size", str(48 << 10), "--log", "log"]
    command = ["oclgrind", *options, sys.executable, SCRIPT, "Oclgrind"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
    assert done.stdout == "MMA(f16, MMA(bf16, gap /= 2, get_local_id(1)\n", done.stderr
    assert (tmp_path / "log").read_text() == ""


@pytest.mark.parametrize("kind", ["gpu", "avx2"])
@pytest.mark.parametrize("limit", [8, 100])
def test_work_groups_follow_the_devices_limit(monkeypatch, kind, limit):
    if not any("Portable" in device.platform and not device.fault for device in devices.all_devices()):
        pytest.skip("PoCL is not installed")
    monkeypatch.setenv("POCL_MAX_WORK_GROUP_SIZE", str(limit))
    monkeypatch.setenv("IR_EXPLORER_SCHEDULES", kind)
    WORKER.close()
    cases = Cases(1, (40, 171))
    outputs = [*cases.of_each_kind(1), arrays.transpose(cases.tensor(40, 50), [1, 0]), -cases.tensor(999, dtype="int8")]
    try:
        cases.check(lambda graph, arrays: devices.choose("Portable").load(graph, arrays, fuse=True), outputs)
    finally:
        WORKER.close()


def test_work_groups_follow_a_kernels_own_limit(device):
    script = f"""
import runpy
from kernels.opencl.worker import drivers
drivers.offer_cpu_runtime()
from kernels.opencl.worker import executable
from kernels.opencl.worker import device_context
context = device_context.context_of({device.number})
context.largest_group = lambda kernel: 48
cases = runpy.run_path({str(SCRIPT)!r})["Cases"](0, (70,))
target = context.target._replace(is_cpu=False, lanes=4)
print(cases.check(lambda *job: executable.DeviceProgram(context, *job, True, target), [cases.product(), cases.reduction()]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    sizes = [int(size) for size in re.findall(r"reqd_work_group_size\((\d+)", done.stdout)]
    assert sizes and max(sizes) <= 48, done.stderr


def test_a_kernel_takes_no_more_buffers_than_the_device_allows(device):
    cases = Cases(0, ())
    parts = [sum((cases.tensor(4) for _ in range(4)), cases.tensor(4)) for _ in range(30)]
    joined = builders.concatenate([builders.reshape(part, [1, 4]) for part in parts], 0)
    for most in (40, 128):
        schedule = Schedule(flatten(cases.inputs, [joined]), Target(False, 4, 1, most_buffers=most), fuse=True)
        assert max(len(launch.arguments) for launch in schedule.launches) <= most
    cases.check(lambda graph, arrays: device.load(graph, arrays, fuse=True), [joined])


@pytest.mark.parametrize("schedules", ["gpu"], indirect=True)
@pytest.mark.parametrize("fuse", [False, True])
def test_long_sums_with_few_results_are_shared_among_work_groups(device, schedules, fuse):
    cases = Cases(0, ())
    types = {"float32": 6000, "float16": 4099, "float64": 2501}
    pairs = [(cases.tensor(1, 9, k, dtype=type), cases.tensor(1, k, 12, dtype=type)) for type, k in types.items()]
    first, second, third = (builders.matmul(*pair) for pair in pairs)
    outputs = [arrays.transpose(first, [0, 2, 1]) + 1, second, third * third]
    graph = flatten(cases.inputs, outputs)
    schedule = Schedule(graph, Target(False, 4, 100), fuse)
    assert len(schedule.launches) == (6 if fuse else 7)
    cases.check(lambda graph, arrays: device.load(graph, arrays, fuse), outputs)


@pytest.mark.parametrize("schedules", ["gpu"], indirect=True)
def test_a_reduction_that_is_shared_keeps_its_order_and_counts_its_initial_value_once(device, schedules):
    cases = Cases(0, ())
    x, five = cases.tensor(3, 1001, dtype="int32"), builders.constant(5, np.dtype("int32"))
    last_nonzero = arrays.reduce([x], [five], [1], lambda a, b: arrays.where(b.equals(0), a, b))
    outputs = [*last_nonzero, *arrays.reduce([x], [five], [1], Tensor.__add__), arrays.arg_extremum(x, 1, True)]
    assert cases.check(device.load, outputs).count("gap *= 2") == 3


@pytest.mark.parametrize(("is_cpu", "size", "launches"), [(False, 1000, 2), (False, 1 << 20, 3), (True, 1000, 3)])
def test_a_gpu_computes_a_small_value_twice_to_spare_a_launch(is_cpu, size, launches):
    x = builders.placeholder([size], np.dtype("float32"))
    shared = x * x
    schedule = Schedule(flatten([x], [shared + 1, shared - 1]), Target(is_cpu, 4, 1), fuse=True)
    assert len(schedule.launches) == launches


def test_local_memory_is_aligned_for_the_vectors_that_are_read_from_it():
    cases = Cases(0, (64,))
    product = cases.product("float64")
    schedule = Schedule(flatten(cases.inputs, [product]), Target(False, 4, 1), fuse=True)
    source = "".join(launch.code.source for launch in schedule.launches)
    assert "local double4" in source
    assert set(re.findall(r"local double \w+\[\d+\] __attribute__\(\(aligned\((\d+)", source)) == {"32"}


def test_f32_product_keeps_all_its_bits(device, schedules, function):
    module = function("a: 40x64xf32, b: 64x48xf32", "r = tf.MatMul(a, b) : 40x48xf32")
    a = np.random.default_rng(0).normal(size=(40, 64)).astype(np.float32)
    np.testing.assert_array_equal(explorer.run(module, [a, np.eye(64, 48)], device=device).outputs[0], a[:, :48])


@pytest.mark.parametrize("name", ["Sin", "Cos", "Tan"])
def test_huge_angle_does_not_spoil_its_neighbours(function, name):
    angles = np.float32([1e30, 0.001, 1e7, -1e-20, np.nan, 3, np.inf, 0.3] * 8)
    module = function("x: 64xf32", f"r = tf.{name}(x) : 64xf32")
    with np.errstate(invalid="ignore"):
        expected = getattr(np, name.lower())(angles.astype(float))
    for device in (device for device in devices.all_devices() if not device.fault):
        np.testing.assert_allclose(explorer.run(module, [angles], device=device).outputs[0], expected, rtol=1e-5)
