"""Compiles kernels into programs. A CPU's driver uses one core for that, so other processes take a share of many."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import pyopencl as cl

from kernels.opencl.client import DeviceError, Worker
from kernels.opencl.codegen.storage import PREAMBLE
from kernels.opencl.codegen.vectors import HELPERS
from kernels.opencl.worker import drivers

# Times are counted in the characters of source that a compiler gets through meanwhile.
_PER_KERNEL = 1_000
_PER_PROCESS = 45_000
_MOST_PROCESSES = 8


def options_for(device: cl.Device) -> str:
    is_exact = device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
    return "-cl-fp32-correctly-rounded-divide-sqrt" if is_exact else ""


def from_source(context: cl.Context, texts: Mapping[str, str], prelude: str) -> cl.Program:
    """Builds kernels as one program, since a driver's compiler costs far more to start than to run."""
    body = "".join(texts.values())
    source = PREAMBLE + (HELPERS if "float16_" in body else "") + prelude + body
    return cl.Program(context, source).build(options_for(context.devices[0]), cache_dir=False)  # type: ignore[arg-type]


def from_binary(context: cl.Context, binary: bytes) -> cl.Program:
    return cl.Program(context, context.devices, [binary]).build(options_for(context.devices[0]))


def programs(context: cl.Context, texts: Mapping[str, str], prelude: str) -> Iterator[tuple[cl.Program, list[str]]]:
    """Yields programs that hold all the kernels between them, each with the names of its own."""
    (device,) = context.devices
    own, *others = shares(texts, device.max_compute_units if drivers.kind_of(device) == "cpu" else 1)
    with ThreadPoolExecutor(_MOST_PROCESSES) as threads:
        number = drivers.all_devices().index(device)
        binaries = [threads.submit(_compile_elsewhere, number, share, prelude) for share in others]
        yield from_source(context, own, prelude), list(own)
        for share, binary in zip(others, binaries, strict=True):
            try:
                program = from_binary(context, binary.result())
            except (DeviceError, cl.Error):  # If the source is at fault, this raises with the compiler's log.
                program = from_source(context, share, prelude)
            yield program, list(share)


def shares(texts: Mapping[str, str], cores: int) -> list[dict[str, str]]:
    """Deals kernels out to processes, so that they finish together. The first share is for the one that is running."""
    costs = {name: _PER_KERNEL + len(text) for name, text in texts.items()}
    count = min(cores, _MOST_PROCESSES, 1 + sum(costs.values()) // (2 * _PER_PROCESS))
    loads, dealt = [0, *[_PER_PROCESS] * (count - 1)], [dict[str, str]() for _ in range(count)]
    for name in sorted(texts, key=costs.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += costs[name]
        dealt[lightest][name] = texts[name]
    return list(filter(None, dealt))


def _compile_elsewhere(device: int, texts: Mapping[str, str], prelude: str) -> bytes:
    worker = Worker()
    try:
        return worker.ask("compile", device, texts, prelude)
    finally:
        worker.close()
