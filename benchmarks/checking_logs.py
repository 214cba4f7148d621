"""Races the check of a pass log against XLA, and measures how the cost grows with the length of a log.

python benchmarks/checking_logs.py LOG...   each log is of StableHLO, and right; this needs jax
python benchmarks/checking_logs.py          logs of 500 and 5,000 dumps that it writes itself
"""

import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import explorer

T = "tensor<8xf32>"
FUNCTIONS = 200  # The module that is dumped whole has so many.


def check(log: str) -> dict[str, float]:
    start = time.perf_counter()
    timeline = explorer.passes(log)
    assert timeline.first_difference() is None
    assert all(each.verdict in ("same", "edge") for each in timeline.passes[1:])
    return {"seconds": time.perf_counter() - start}


def run_with_xla(log: str) -> dict[str, float]:
    """Compiles each dump and runs it once. Reading the log and making the inputs are not timed."""
    import jax
    from jax.extend.backend import get_backend

    backend, dumps = get_backend("cpu"), explorer.load(log)
    types = [value.type for value in dumps[0].functions()["main"].body.arguments]
    inputs = [jax.device_put(np.ones(each.shape, each.dtype)) for each in types]
    texts = [part.read().text for part in dumps.parts]
    start = time.perf_counter()
    for text in texts:
        jax.block_until_ready(backend.compile_and_load(text, backend.devices()[:1]).execute(inputs))
    size = sum(math.prod(each.shape) * np.dtype(each.dtype).itemsize for each in types)
    return {"seconds": time.perf_counter() - start, "model": size}


def measured(job: Callable[[str], object], log: str | Path) -> dict[str, float]:
    """Runs a job in a process of its own, so that its peak memory is its own."""
    command = [sys.executable, __file__, "--job", job.__name__, str(log)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def usage() -> dict[str, float]:
    """Returns the peak bytes of this process, those with its largest worker's added, and the CPU time of all."""
    own, workers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    unit = 1 if sys.platform == "darwin" else 1024
    cpu = sum(each.ru_utime + each.ru_stime for each in (own, workers))
    return {"own": own.ru_maxrss * unit, "peak": (own.ru_maxrss + workers.ru_maxrss) * unit, "cpu": cpu}


def race(logs: list[str]) -> None:
    print("| log | ours | XLA | ours ÷ XLA | our memory | the model's inputs | XLA's memory |")
    print("| --- " * 7 + "|")
    for log in logs:
        measured(check, log)  # This fills the cache of kernels.
        ours, theirs = measured(check, log), measured(run_with_xla, log)
        times = f"{ours['seconds']:.2f} s | {theirs['seconds']:.2f} s | {ours['seconds'] / theirs['seconds']:.2f}"
        sizes = " | ".join(f"{size / 1e6:,.0f} MB" for size in (ours["peak"], theirs["model"], theirs["peak"]))
        print(f"| {Path(log).stem} | {times} | {sizes} |", flush=True)


def function(number: int, version: int) -> str:
    """Returns a function that is unlike any other, and computes the same in each version."""
    operands = "%x, %c" if version % 2 else "%c, %x"
    return f"""func.func @f{number}(%x: {T}) -> {T} {{
  %unused = arith.constant {version} : i32
  %c = arith.constant dense<{number}.0> : {T}
  %r = arith.addf {operands} : {T}
  return %r : {T}
}}"""


def module(versions: list[int]) -> str:
    body = "\n".join(function(number, version) for number, version in enumerate(versions))
    return "module {\n  " + body.replace("\n", "\n  ") + "\n}"


def function_by_function(count: int) -> Iterator[str]:
    yield module([0] * count)
    yield from (function(number, 1) for number in range(count))


def helper_by_helper(count: int) -> Iterator[str]:
    calls = "".join(f"  %v{k + 1} = call @f{k}(%v{k}) : ({T}) -> {T}\n" for k in range(count))
    main = f"func.func @main(%v0: {T}) -> {T} {{\n{calls}  return %v{count} : {T}\n}}"
    whole, *helpers = (dump.replace("func @", "func private @") for dump in function_by_function(count))
    yield f"{whole.removesuffix('}')}{main}\n}}"
    yield from helpers


def whole_each_time(count: int) -> Iterator[str]:
    versions = [0] * FUNCTIONS
    for number in range(count + 1):
        yield module(versions)
        versions[number % FUNCTIONS] += 1


def growth() -> None:
    print("| log | dumps | size | time | CPU time | memory, less the workers' |\n" + "| --- " * 6 + "|")
    shapes = {
        "a dump for each function": function_by_function,
        "the same, all called by one": helper_by_helper,
        f"{FUNCTIONS} functions in each": whole_each_time,
    }
    for title, dumps in shapes.items():
        for count in (500, 5000):
            with tempfile.TemporaryDirectory() as folder:
                log = Path(folder, "passes.log")
                with log.open("w", encoding="utf-8") as file:
                    file.writelines(f"// -----// IR Dump After P (p) //----- //\n{dump}\n\n" for dump in dumps(count))
                ours, size = measured(check, log), log.stat().st_size
            times = f"{ours['seconds']:.1f} s | {ours['cpu']:.1f} s"
            print(f"| {title} | {count:,} | {size / 1e6:.1f} MB | {times} | {ours['own'] / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--job", name, log]:
            print(json.dumps(globals()[name](log) | usage()))
        case []:
            growth()
        case logs:
            race(logs)
