"""Races IREE on linalg, and `mlir-runner -O3` on scalar loops: `python benchmarks/lowered.py LINALG_FILE...`.

It needs iree-base-compiler and iree-base-runtime, and `mlir-opt-22` and `mlir-runner-22` on the path. Each program's
outputs are held to the peer's.
"""

import argparse
import subprocess
import time
from pathlib import Path

import iree.compiler
import iree.runtime
import numpy as np
from first_results import first_results
from racing import steady_time

import explorer

MATMUL = """
func.func @work(%a: memref<256x256xf32>, %b: memref<256x256xf32>, %c: memref<256x256xf32>) {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 256 {
    affine.for %j = 0 to 256 {
      affine.store %zero, %c[%i, %j] : memref<256x256xf32>
      affine.for %k = 0 to 256 {
        %x = affine.load %a[%i, %k] : memref<256x256xf32>
        %y = affine.load %b[%k, %j] : memref<256x256xf32>
        %sum = affine.load %c[%i, %j] : memref<256x256xf32>
        %product = arith.mulf %x, %y : f32
        %next = arith.addf %sum, %product : f32
        affine.store %next, %c[%i, %j] : memref<256x256xf32>
      }
    }
  }
  return
}"""


def _sweep(source, target):
    places = ["%i, %j", "%i - 1, %j", "%i + 1, %j", "%i, %j - 1", "%i, %j + 1"]
    loads = [f"%x{k} = affine.load {source}[{place}] : memref<256x256xf32>" for k, place in enumerate(places)]
    sums = [f"%s{k} = arith.addf {'%x0' if k == 1 else f'%s{k - 1}'}, %x{k} : f32" for k in range(1, 5)]
    store = f"%mean = arith.mulf %s4, %fifth : f32\naffine.store %mean, {target}[%i, %j] : memref<256x256xf32>"
    return "\n".join(["affine.for %i = 1 to 255 {", "affine.for %j = 1 to 255 {", *loads, *sums, store, "}", "}"])


# Five-point Jacobi sweeps go from %a to %b, and then twenty times to %c and back.
STENCIL = f"""
func.func @work(%a: memref<256x256xf32>, %b: memref<256x256xf32>, %c: memref<256x256xf32>) {{
  %fifth = arith.constant 0.2 : f32
  {_sweep("%a", "%b")}
  affine.for %t = 0 to 20 {{
    {_sweep("%b", "%c")}
    {_sweep("%c", "%b")}
  }}
  return
}}"""

# It fills the arguments as `_filled` does, prints the least time of 30 calls, and then one element of the result.
TIMED_CALLER = """
func.func private @rtclock() -> f64
func.func @main() {
  %a = memref.alloc() {alignment = 64} : memref<256x256xf32>
  %b = memref.alloc() {alignment = 64} : memref<256x256xf32>
  %c = memref.alloc() {alignment = 64} : memref<256x256xf32>
  affine.for %i = 0 to 256 {
    affine.for %j = 0 to 256 {
      %index = affine.apply affine_map<(i, j) -> ((i * 7 + j * 3) mod 11)>(%i, %j)
      %integer = arith.index_cast %index : index to i32
      %x = arith.sitofp %integer : i32 to f32
      affine.store %x, %a[%i, %j] : memref<256x256xf32>
      affine.store %x, %b[%i, %j] : memref<256x256xf32>
      affine.store %x, %c[%i, %j] : memref<256x256xf32>
    }
  }
  %never = arith.constant 1.0e9 : f64
  %least = affine.for %n = 0 to 30 iter_args(%best = %never) -> f64 {
    %start = func.call @rtclock() : () -> f64
    func.call @work(%a, %b, %c) : (memref<256x256xf32>, memref<256x256xf32>, memref<256x256xf32>) -> ()
    %end = func.call @rtclock() : () -> f64
    %seconds = arith.subf %end, %start : f64
    %better = arith.minimumf %best, %seconds : f64
    affine.yield %better : f64
  }
  vector.print %least : f64
  %element = affine.load %c[100, 77] : memref<256x256xf32>
  vector.print %element : f32
  return
}"""


def _filled():
    return np.fromfunction(lambda i, j: (i * 7 + j * 3) % 11, (256, 256), dtype=np.float32)


def _output_of(command, text):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def race_mlir_runner(name, text):
    passes = ["--lower-affine", "--convert-scf-to-cf", "--convert-vector-to-llvm", "--convert-to-llvm"]
    llvm = _output_of(["mlir-opt-22", *passes, "--reconcile-unrealized-casts"], text + TIMED_CALLER)
    library = next(Path("/usr/lib/llvm-22/lib").glob("libmlir_c_runner_utils.so*"))
    runner = ["mlir-runner-22", "-O3", "--entry-point-result=void", f"--shared-libs={library}"]
    theirs, element = map(float, _output_of(runner, llvm).split())
    program = explorer.prepare(explorer.parse(text), [_filled()] * 3, entry="work", device="cpu", fuse=True)
    np.testing.assert_allclose(program.run().outputs[-1][100, 77], element, rtol=1e-4)
    ours = min(steady_time(program.run) for _ in range(3))
    print(f"| `{name}` | `mlir-runner -O3` | {theirs * 1e3:.3g} ms | {theirs / ours:.2f} | | | |", flush=True)


def race_iree(name, text):
    module = explorer.parse(text)
    program = explorer.prepare(module, device="cpu", fuse=True)
    given = {value.name: np.array(array) for value, array in program.inputs.items()}
    config = iree.runtime.Config("local-task")
    arguments = module.functions()["main"].body.arguments
    inputs = [iree.runtime.asdevicearray(config.device, given[value.name]) for value in arguments]
    start = time.perf_counter()
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
    binary = iree.compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=flags)
    loaded = iree.runtime.load_vm_module(iree.runtime.VmModule.copy_buffer(config.vm_instance, binary), config)
    result = loaded["main"](*inputs).to_host()
    their_first = time.perf_counter() - start
    np.testing.assert_allclose(program.run().outputs[0], result, rtol=1e-3, atol=1e-4 * np.abs(result).max())
    jobs = [program.run, lambda: loaded["main"](*inputs).to_host()]
    ours, theirs = map(min, zip(*(map(steady_time, jobs) for _ in range(3)), strict=True))
    cold, warm = first_results(text, given, "cpu", repeats=2)
    firsts = f"{their_first:.2f} s | {their_first / warm:.2f} | {their_first / cold:.2f}"
    print(f"| `{name}` | IREE | {theirs * 1e3:.3g} ms | {theirs / ours:.2f} | {firsts} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    titles = ["program", "peer", "its steady time", "fused", "its first result", "kernels cached", "empty cache"]
    print(f"| {' | '.join(titles)} |\n|{' --- |' * len(titles)}")
    for file in parser.parse_args().files:
        race_iree(file.stem, file.read_text())
    race_mlir_runner("matmul", MATMUL)
    race_mlir_runner("stencil", STENCIL)
