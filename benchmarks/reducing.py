"""Measures `irx reduce` on wrong pass logs, and races it against `mlir-reduce` on failures of a wrapped `mlir-opt`.

python benchmarks/reducing.py LOG...   the CPU time to find each log's pass and reduce it, and the ops that are left
python benchmarks/reducing.py          the race; this needs mlir-opt and mlir-reduce, and a POSIX shell
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import explorer
from explorer.reducing.search import op_count

T, M = "tensor<32x48xf32>", "memref<32x48xf32>"
MAP = "affine_map<(d0, d1) -> (d0, d1)>"
PASSES = "--canonicalize"


def generic(name: str, op: str, a: str, b: str) -> str:
    return f"""
  %{name} = linalg.generic {{indexing_maps = [{MAP}, {MAP}, {MAP}], iterator_types = ["parallel", "parallel"]}}
      ins(%{a}, %{b} : {T}, {T}) outs(%empty : {T}) {{
  ^bb0(%p: f32, %q: f32, %out: f32):
    %0 = math.tanh %p : f32
    %1 = {op} %0, %q : f32
    linalg.yield %1 : f32
  }} -> {T}"""


STEPS = ["arith.addf", "arith.mulf", "arith.addf", "arith.maximumf", "arith.mulf", "arith.addf"]
PROGRAM = f"""
func.func @layers(%v0: {T}, %w: {T}) -> {T} {{
  %empty = tensor.empty() : {T}{"".join(generic(f"v{k + 1}", op, f"v{k}", "w") for k, op in enumerate(STEPS))}
  %slice = tensor.extract_slice %v6[0, 0] [16, 48] [2, 1] : {T} to tensor<16x48xf32>
  %twice = tensor.concat dim(0) %slice, %slice : (tensor<16x48xf32>, tensor<16x48xf32>) -> {T}
  return %twice : {T}
}}
func.func private @step(%x: f32, %y: f32) -> f32 {{
  %0 = arith.mulf %x, %y : f32
  %1 = arith.subf %0, %x : f32
  %2 = math.sin %1 : f32
  return %2 : f32
}}
func.func @loops(%m: {M}, %start: f32) -> f32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %sum = scf.for %i = %c0 to %c32 step %c1 iter_args(%acc = %start) -> (f32) {{
    %v = memref.load %m[%i, %i] : {M}
    %positive = arith.cmpf ogt, %v, %start : f32
    %next = scf.if %positive -> (f32) {{
      %s = func.call @step(%acc, %v) : (f32, f32) -> f32
      %d = arith.divf %s, %v : f32
      %t = math.atan %d : f32
      scf.yield %t : f32
    }} else {{
      %n = arith.negf %acc : f32
      scf.yield %n : f32
    }}
    scf.yield %next : f32
  }}
  return %sum : f32
}}
"""
# Each is a filter on mlir-opt's output, which is in "$out", and says whether it miscompiles or aborts.
FAULTS = {
    "aborts on a maximum in linalg.generic": (
        """echo "$out" | sed -n '/linalg.generic/,/linalg.yield/p' | grep -q maximumf && kill -ABRT $$; echo "$out" """,
        False,
    ),
    "aborts on a strided slice": (
        """echo "$out" | grep -q 'slice.*\\[2, 1\\] :' && kill -ABRT $$; echo "$out" """,
        False,
    ),
    "swaps the operands of a division": (
        """echo "$out" | sed -E 's/divf (%[a-z0-9_]+), (%[a-z0-9_]+)/divf \\2, \\1/'""",
        True,
    ),
}


def tool(name: str) -> str:
    found = shutil.which(f"{name}-22") or shutil.which(name)
    return found or sys.exit(f"{name} is not installed")


def script(path: Path, text: str) -> str:
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def by_mlir_reduce(source: Path, test: str) -> int:
    """Returns the fewest ops that it reaches, with its reduction tree and its clean-up passes repeated."""
    cleanups = [f"--opt-reduction-pass=opt-pass={name} test={test}" for name in ("symbol-dce", "canonicalize", "cse")]
    steps = [f"--reduction-tree=traversal-mode=0 test={test}", *cleanups]
    best, output = op_count(explorer.load(source)[0]), source.with_name("reduced.mlir")
    while True:
        known = best
        for step in steps:
            done = subprocess.run([tool("mlir-reduce"), source, step, "-o", output], capture_output=True)
            if done.returncode == 0 and subprocess.run([test, output], capture_output=True).returncode == 1:
                if (size := op_count(explorer.load(output)[0])) < best:
                    best, source = size, output.replace(source.with_name("best.mlir"))
        if best == known:
            return best


def race() -> None:
    for name, (fault, miscompiles) in FAULTS.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder, opt = Path(temporary), f"{tool('mlir-opt')} {PASSES}"
            source = folder / "input.mlir"
            source.write_text(PROGRAM)
            wrapper = script(folder / "opt", f'out=$({opt} "$@") || exit 1\n{fault}')
            # mlir-reduce cannot compare results, so it is told of any change that the fault makes to the output.
            changes = f'[ "$({wrapper} "$1")" = "$({opt} "$1")" ]'
            test = script(folder / "test", changes if miscompiles else f'{wrapper} "$1"; [ $? -ne 134 ]')
            start = time.perf_counter()
            ours = explorer.reduce(source, pipeline=shlex.quote(wrapper))
            middle = time.perf_counter()
            theirs = by_mlir_reduce(source, test)
            print(
                f"{name}: {ours.original_ops} ops; irx {ours.ops} in {middle - start:.1f} s, "
                f"mlir-reduce {theirs} in {time.perf_counter() - middle:.1f} s",
                flush=True,
            )


def cpu_seconds() -> float:
    """Counts this process and its children, such as the device's worker, whether they have ended or not."""
    process = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))


def measure(log: str) -> None:
    start, wall = cpu_seconds(), time.perf_counter()
    timeline = explorer.passes(log)
    timeline.first_difference()
    found = cpu_seconds()
    reduction = explorer.reduce(timeline)
    print(
        f"{Path(log).name}: {reduction.original_ops} ops to {reduction.ops}; CPU {found - start:.1f} s to find the "
        f"pass and {cpu_seconds() - found:.1f} s to reduce it; {time.perf_counter() - wall:.1f} s in all",
        flush=True,
    )


if __name__ == "__main__":
    for path in sys.argv[1:]:
        measure(path)
    if not sys.argv[1:]:
        race()
