import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import numpy as np
import platformdirs
import pytest

import explorer
import samples
from explorer import InputError
from kernels import devices
from kernels.opencl.client import WORKER

pytestmark = pytest.mark.slow


def test_program_survives_the_death_of_its_worker(device, function):
    program = explorer.prepare(function("a: 2xf32", "r = tf.Neg(a) : 2xf32"), [[1, 2]], device=device)
    WORKER._process.kill()
    WORKER._process.wait()
    assert program.run().outputs[0].tolist() == [-1, -2]


def test_interrupt_ends_a_run_with_a_message(device, function):
    module = function("a: 3000x3000xi64", "b = tf.MatMul(a, a) : 3000x3000xi64", "c = tf.MatMul(b, b) : 3000x3000xi64")
    program = explorer.prepare(module, device=device)
    with ThreadPoolExecutor(1) as lane:
        run = lane.submit(program.run)
        while wait([run], timeout=0.01).not_done:  # An interrupt before the run has begun does nothing.
            WORKER.interrupt()
    with pytest.raises(InputError, match="driver stopped"):
        run.result()


def test_corrupt_cache_is_rebuilt(device, function):
    module = function("a: 3xf32", "r = tf.Square(a) : 3xf32")
    explorer.run(module, device=device)
    entries = list((platformdirs.user_cache_path("ir-explorer") / "kernels").iterdir())
    assert entries
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:100])
    WORKER.close()
    assert explorer.run(module, [[1, 2, 3]], device=device).outputs[0].tolist() == [1, 4, 9]


def test_only_the_kernels_that_changed_are_built_again(device, function):
    def new_kernels(*lines):
        folder = platformdirs.user_cache_path("ir-explorer") / "kernels"
        known = set(folder.glob("k*"))
        explorer.run(function("a: 37x5xf32", "b = tf.Tanh(a) : 37x5xf32", *lines), device=device)
        return len(set(folder.glob("k*")) - known)

    assert new_kernels("c = tf.Tanh(b) : 37x5xf32", "r = tf.Exp(c) : 37x5xf32") == 2
    WORKER.close()
    assert new_kernels("c = tf.Sin(b) : 37x5xf32", "r = tf.Exp(c) : 37x5xf32") == 1


def test_other_processes_build_a_share_of_many_kernels(device):
    if device.kind != "cpu" or os.cpu_count() == 1:
        pytest.skip("only a CPU with several cores shares the work")
    types = [f"tensor<{size}xi32>" for size in range(1001, 1091)]
    arguments = ", ".join(f"%x{k}: {type}" for k, type in enumerate(types))
    body = "".join(f"%y{k} = arith.muli %x{k}, %x{k} : {type}\n" for k, type in enumerate(types))
    returned = ", ".join(f"%y{k}" for k in range(len(types)))
    module = explorer.parse(
        f"func.func @main({arguments}) -> ({', '.join(types)}) {{\n{body}return {returned} : {', '.join(types)}\n}}"
    )
    folder = platformdirs.user_cache_path("ir-explorer") / "kernels"
    known = set(folder.glob("k*"))
    outputs = explorer.run(module, [3] * len(types), device=device).outputs
    assert all((output == 9).all() for output in outputs)
    assert len({entry.read_bytes() for entry in set(folder.glob("k*")) - known}) > 1


def test_cache_drops_what_was_used_longest_ago(tmp_path):
    from kernels.opencl.worker.kernel_cache import trim

    for age, name in enumerate("abc"):
        (tmp_path / name).write_bytes(bytes(10_000))
        os.utime(tmp_path / name, (0, 100 - age))
    trim(tmp_path, 25_000)
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["a", "b"]


@pytest.mark.parametrize("cache", ["folder", "file/in/the/way"])
def test_two_apps_share_a_cache_or_do_without_one(device, tmp_path, cache):
    (tmp_path / "file").touch()
    command = [sys.executable, "-c", "from explorer.cli.main import main; main()", "run", samples.FIRST]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / cache)}
    apps = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) for _ in range(2)]
    assert [app.communicate()[0].splitlines()[-1] for app in apps] == ["agrees with the reference"] * 2


def test_outputs_in_shared_memory_belong_to_their_result(device, function):
    given = np.ones((300, 300), np.float32)
    program = explorer.prepare(function("a: 300x300xf32", "r = tf.Neg(a) : 300x300xf32"), [given], device=device)
    given[:] = 5
    outputs = []
    for number in range(7):
        outputs.append(program.run().outputs[0][1:])
        outputs[-1] += number
    WORKER.close()
    assert [np.unique(output).tolist() for output in outputs] == [[number - 1] for number in range(7)]


def test_outputs_of_a_device_with_its_own_memory_are_pinned_from_the_second_run(device):
    script = f"""
import numpy as np
from kernels.primitives.graph import flatten
from kernels.opencl.worker import drivers
from kernels.opencl import shared_memory
from kernels.primitives.builders import placeholder
drivers.offer_cpu_runtime()
from kernels.opencl.worker import pinning
from kernels.opencl.worker import executable
from kernels.opencl.worker import device_context
context = device_context.context_of({device.number})
context.shares_memory = False
unpin, pinning._unpin = pinning._unpin, lambda *held: print("unpinned", unpin(*held))
x, block = placeholder([1 << 16], np.dtype("int32")), shared_memory.Segment.create(1 << 18, is_writable=True)
program = executable.DeviceProgram(context, flatten([x], [x + 1]), [np.ones(x.shape, x.dtype)], False)
output = block.bytes().view(np.int32)
for _ in range(3):
    output[:] = 0
    program.run(into=block.address)
    print(*np.unique(output))
del program
print(*np.unique(output))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert printed.stdout == "2\n2\n2\nunpinned None\n2\n", printed.stderr


def test_script_with_no_main_guard_in_a_folder_that_shadows_our_packages(device, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "numpy.py").write_text("raise SystemExit('imported from the working folder')")
    (tmp_path / "script.py").write_text(
        f"import explorer\nprint(explorer.run(explorer.load({str(samples.FIRST)!r})[0]).device)"
    )
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], cwd=tmp_path / "work", capture_output=True, text=True
    )
    assert done.stdout.strip() == str(device)


def test_with_no_driver_the_reference_runs_and_says_how_to_get_one(tmp_path):
    (tmp_path / "pyopencl.py").write_text(
        "class Error(Exception): pass\nclass device_type: GPU = CPU = 0\ndef get_platforms(): raise Error"
    )
    script = "from explorer.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "run", samples.FIRST],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert done.returncode == 0
    assert "on reference" in done.stdout
    assert "pocl-opencl-icd" in done.stderr


@pytest.mark.parametrize("is_elevated", [True, False])
def test_elevated_shell_on_windows_is_named_as_a_cause(monkeypatch, is_elevated):
    devices.all_devices()
    shell = SimpleNamespace(IsUserAnAdmin=lambda: is_elevated)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(shell32=shell), raising=False)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(InputError) as refusal:
        devices.choose("absent")
    assert ["administrator" in text for text in (devices.driver_advice(), str(refusal.value))] == [is_elevated] * 2


def test_value_larger_than_the_device_is_refused_and_the_next_run_works(device, function):
    huge = function("a: f32", "s = [100000, 10000000] : 2xi32", "r = tf.Fill(s, a) : 100000x10000000xf32")
    with pytest.raises(explorer.InputError, match="needs 4,000,000,000,000 bytes"):
        explorer.run(huge, device=device)
    assert explorer.run(function("a: f32", "r = tf.Neg(a) : f32"), [2], device=device).outputs[0] == -2


def test_f64_runs_on_the_host_of_a_device_without_it(device, tmp_path, function):
    (tmp_path / "f.mlir").write_text(
        function("a: 2xf32", "n = tf.Neg(a) : 2xf32", "d = tf.Cast(n) : 2xf64", "r = tf.Exp(d) : 2xf64").to_text()
    )
    script = f"""
import numpy as np, explorer
from explorer.running import lowering, targets
from kernels.opencl.worker import drivers
drivers.offer_cpu_runtime()
from kernels.opencl.worker import executable
from kernels.opencl.worker import device_context
module = explorer.load("f.mlir")[0]
graph = lowering.LoweredSubgraph(module, targets.Entry(module, "main").subgraph(None, ())).graph
context = device_context.context_of({device.number})
program = executable.DeviceProgram(context, graph, [np.float32([0, -1])], False, context.target._replace(has_float64=False))
print(*(stage.where for stage in program.facts), *program.run().outputs[0].round(3))
"""
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert printed.stdout == "device host host 1.0 2.718\n", printed.stderr
