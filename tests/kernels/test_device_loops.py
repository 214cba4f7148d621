"""Loops and branches on an OpenCL device: in one kernel or replayed, in place, timed, and cancelled."""

import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import explorer
from kernels.algebra import arrays
from kernels.opencl.client import WORKER
from kernels.opencl.codegen.steps import Repeat, walk
from kernels.opencl.codegen.target import Target
from kernels.opencl.remote import RemoteProgram
from kernels.opencl.scheduling.schedule import Schedule
from kernels.primitives import builders
from kernels.primitives.builders import arange, constant, placeholder, take
from kernels.primitives.dtypes import F32, I32, I64
from kernels.primitives.graph import flatten

SCRIPT = Path(__file__).with_name("loop_cases.py")
CASES = runpy.run_path(str(SCRIPT))
case, check, loop, store = (CASES[name] for name in ("case", "check", "loop", "store"))
CPU, GPU = Target(True, 16, 4), Target(False, 4, 100)

HALVING = """
func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %r:2 = stablehlo.while(%i = %n, %y = %x) : tensor<i32>, tensor<4xf32> cond {
    %c = stablehlo.compare NE, %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  } do {
    %j = stablehlo.subtract %i, %two : tensor<i32>
    %z = stablehlo.add %y, %x : tensor<4xf32>
    stablehlo.return %j, %z : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}"""


def loader(device, fuse=True):
    """Loads graphs as they are, with no pass over them."""
    return partial(RemoteProgram, device.number, fuse=fuse)


def scheduled(inputs, outputs, target=CPU, fuse=True):
    return Schedule(flatten(inputs, outputs), target, fuse)


def replayed_launches(schedule):
    repeat = next(step for step in schedule.steps if isinstance(step, Repeat))
    return [step for step in walk(repeat.body.steps) if step in schedule.launches]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "size", "fuse"), [(0, 8, True), (1, 72, True), (2, 96, False)])
def test_values_that_alias_keep_their_meaning(device, seed, size, fuse):
    CASES["RandomProgram"](seed, size).check(loader(device, fuse))


@pytest.mark.parametrize("fuse", [True, False])
def test_values_that_are_swapped_or_carried_twice(device, fuse):
    x, y = inputs = [placeholder([80], I32) for _ in range(2)]
    swapped = loop(3, [x, y], lambda i, a, b: (store(b, i, take(a, i)), a))
    twice = loop(3, [x, x], lambda i, a, b: [store(a, i, take(b, i + 1))] * 2)
    given = [np.arange(80, dtype=I32), np.arange(80, dtype=I32) * -3]
    check(loader(device, fuse), inputs, given, [*swapped, *twice])


def test_vectors_that_lie_across_an_edge_keep_their_lanes(device):
    x, at = placeholder([40], F32), placeholder([], I64)
    starts = [at - 3, at + 30, at + 2**40, at + 5]
    outputs = [take(x, arange(16, I64) + start) for start in starts]
    outputs += [store(x, arange(size, I64) + start, -arange(size, F32)) for start in starts for size in (16, 19)]
    outputs.append(store(x, arrays.where(arange(32, I64) < at + 20, arange(32, I64) + at, -1), arange(32, F32)))
    check(loader(device), [x, at], [np.arange(40, dtype=F32), np.int64(1)], outputs)


def test_concatenations_and_reductions_in_a_body(device):
    x, w = inputs = [placeholder([3, 48], F32), placeholder([21, 115], F32)]

    def rolled(y, by):
        parts = (arrays.slice_ranges(y, [range(3), columns]) for columns in (range(by, 48), range(by)))
        return builders.concatenate(list(parts), 1)

    def body(i, y, across, down):
        z = w + arrays.convert(i, F32)
        across = across + arrays.reduce_with("add", z, [1]) * arrays.reduce_with("maximum", z, [1])
        return rolled(y, 1) - rolled(y, 47) + rolled(y, 20), across, down - arrays.reduce_with("add", z * z, [0])

    given = [np.random.default_rng(0).integers(-9, 9, tensor.shape).astype(F32) for tensor in inputs]
    check(loader(device), inputs, given, loop(3, [x, arrays.full([21], 0, F32), arrays.full([115], 0, F32)], body))


@pytest.mark.parametrize("target", [CPU, GPU])
def test_a_nest_of_scalar_loops_is_one_kernel_with_its_parallel_loops_spread(target):
    inputs, _, outputs = CASES["parallel_nest"](64, 32, 50)
    _, nest = scheduled(inputs, outputs, target).launches  # The first copies an input, which is never written.
    assert nest.code.work_items == (32, 64)
    assert "clamp" not in nest.code.source


def test_parallel_loops_whose_counts_are_inputs(device):
    x, n = placeholder([500], I32), placeholder([], I64)

    def row(i, y):
        return loop(i, [y], lambda j, y: [store(y, i, take(y, i) + take(x, j))])

    outputs = loop(n, [x], lambda i, y: loop(999, [y], lambda _, y: row(i, y)), is_parallel=True)
    assert scheduled([x, n], outputs).launches[-1].code.work_items != (1,)
    expected = np.arange(500, dtype=I32)
    expected[:77] += 999 * np.cumsum(expected[:77]) - 999 * expected[:77]
    program = loader(device)(flatten([x, n], outputs), [np.arange(500, dtype=I32), np.int64(77)])
    np.testing.assert_array_equal(program.run().outputs[0], expected)


def test_a_large_body_is_replayed_with_no_copies():
    x, history = placeholder([1 << 24], F32), placeholder([10, 1 << 24], F32)

    def body(i, y, history):
        return y * y + 1, store(history, arange(1 << 24, I64) + i * (1 << 24), y)

    for fuse in (True, False):
        assert len(replayed_launches(scheduled([x, history], loop(10, [x, history], body), fuse=fuse))) <= 2


def test_a_sequential_loop_around_large_nests_is_replayed_with_a_kernel_for_each():
    def sweep(source, target):
        return loop(1 << 24, [target], lambda i, y: [store(y, i, take(source, i) + 1)], is_parallel=True)[0]

    def step(_, a, b):
        b = sweep(a, b)
        return sweep(b, a), b

    inputs = [placeholder([1 << 24], F32) for _ in range(2)]
    assert len(replayed_launches(scheduled(inputs, loop(10, inputs, step)))) == 2


def sweeps(rows, columns, stride, start):
    """Returns the inputs, their arrays and the outputs of a stencil that goes back and forth between two buffers."""
    given = [np.arange(rows * stride + 40, dtype=F32) % 13 for _ in range(2)]

    def sweep(source, target):
        def element(i, j, y):
            at = i * stride + j + start
            return [store(y, at, (take(source, at + 1) + take(source, at + 7) + take(y, at)) * 0.25)]

        return loop(rows, [target], lambda i, y: loop(columns, [y], partial(element, i), None, True), None, True)[0]

    def step(_, a, b):
        b = sweep(a, b)
        return sweep(b, a), b

    inputs = [placeholder(array.shape, F32) for array in given]
    return inputs, given, loop(3, inputs, step)


@pytest.mark.parametrize(("columns", "stride", "start"), [(9, 9, 0), (254, 256, 1), (130, 160, 15), (200, 203, 5)])
def test_an_innermost_parallel_loop_is_vectorized(device, columns, stride, start):
    inputs, given, outputs = sweeps(5, columns, stride, start)
    assert any("vstore" in launch.code.text("k") for launch in scheduled(inputs, outputs).launches)
    check(loader(device), inputs, given, outputs)


def test_a_loop_around_nests_that_are_brief_is_one_kernel_for_a_team():
    inputs, _, outputs = sweeps(250, 250, 256, 1)
    assert scheduled(inputs, outputs).launches[-1].code.work_items == (CPU.units,)
    assert not any(isinstance(step, Repeat) for step in scheduled(inputs, outputs).steps)


@pytest.mark.slow
def test_teams_give_the_results_of_the_reference(device):
    command = [sys.executable, SCRIPT, "teams", device.platform]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.stdout.split() == ["True"] * 3, done.stderr


def test_a_matmul_reads_a_slice_of_a_captured_tensor_in_place(device):
    def recurrence(rows, size):
        xs, w, h = inputs = [placeholder(shape, F32) for shape in ([5, rows, size], [1, size, size], [1, rows, size])]

        def body(i, h):
            x = take(xs, builders.reshape(arange(h.size, I64), h.shape) + i * h.size)
            return [builders.matmul(x, w) + h]

        return inputs, loop(5, [h], body)

    assert len(replayed_launches(scheduled(*recurrence(1024, 1024)))) == 1
    inputs, outputs = recurrence(3, 16)
    check(loader(device), inputs, [np.arange(x.size, dtype=F32).reshape(x.shape) % 5 for x in inputs], outputs)


def test_a_branch_updates_in_place_and_a_load_goes_before_the_store_that_would_overwrite_it():
    x, at = placeholder([1 << 20], I32), placeholder([], I64)
    y = x + 1
    swapped = store(store(y, at, take(y, at + 1)), at + 1, take(y, at))
    outputs = case(at, lambda: [swapped], lambda: [store(swapped, at, constant(0, I32))])
    launches = scheduled([x, at], outputs).launches
    assert sum(launch.code.bytes >= 1 << 22 for launch in launches) == 1


@pytest.mark.parametrize("trips", [0, 3])
def test_op_by_op_each_op_in_a_body_has_its_own_time_and_its_last_value(device, trips):
    module = explorer.parse(HALVING)
    (add,) = (op for op in module.walk() if op.name == "stablehlo.add")
    result = explorer.prepare(module, [[1, 2, 3, 4], 2 * trips], device=device).run(previews=True, keep=[add])
    timings = [timing for timing in result.timings if timing.op is add]
    assert [(timing.flops, timing.seconds > 0) for timing in timings] == ([(4 * trips, True)] if trips else [])
    if trips:
        assert result.values[add.results[0]].tolist() == [4, 8, 12, 16]
        assert result.previews[add.results[0]].high == 16


@pytest.mark.slow
def test_a_loop_that_is_too_long_to_replay_is_fused_even_op_by_op(device):
    result = explorer.run(explorer.parse(HALVING), [[1, 2, 3, 4], 2_000_000], device=device)
    assert result.outputs[0][0] == 1_000_001
    (timing,) = (timing for timing in result.timings if timing.op.name == "stablehlo.while")
    assert "stablehlo.add" in [op.name for op in timing.fused]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="there only an interrupt ends a request")
@pytest.mark.parametrize("schedules", ["", "gpu"])
def test_an_endless_loop_is_cancelled(device, monkeypatch, schedules):
    monkeypatch.setenv("IR_EXPLORER_SCHEDULES", schedules)
    WORKER.close()
    program = explorer.prepare(explorer.parse(HALVING), [[1, 2, 3, 4], 1], device=device, fuse=True)
    with ThreadPoolExecutor(1) as executor:
        run = executor.submit(program.run)
        assert wait([run], timeout=0.2).not_done
        program.cancelled.set()
    with pytest.raises(explorer.InputError, match="cancelled"):
        run.result()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("oclgrind") and not os.environ.get("CI"), reason="oclgrind is not installed")
def test_kernels_that_run_out_of_fuel_resume_and_wild_indices_in_loops_stay_in_bounds(tmp_path):
    command = ["oclgrind", "--data-races", "--log", "log", sys.executable, SCRIPT, "fuel", "Oclgrind"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
    assert done.stdout == "True True True\n", done.stderr
    assert (tmp_path / "log").read_text() == ""
