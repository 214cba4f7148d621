"""Times our first result from the text, with the worker already started, and without placing the inputs."""

import os
import tempfile
import time
from unittest import mock

import explorer
from kernels.opencl.client import WORKER

WARM_UP = """func.func @main(%x: tensor<99xf32>) -> tensor<99xf32> {
  %y = stablehlo.tanh %x : tensor<99xf32>
  return %y : tensor<99xf32>
}"""


def _first_result(text, arrays, device):
    WORKER.close()
    explorer.run(explorer.parse(WARM_UP.replace("99", str(time.time_ns() % 9999))), device=device)
    start = time.perf_counter()
    result = explorer.run(explorer.parse(text), arrays, device=device, fuse=True)
    return time.perf_counter() - start - result.costs.placing


def first_results(text, arrays, device, repeats):
    """Returns the best times with no kernels cached, and with all."""
    times = []
    for _ in range(repeats):
        # NVIDIA's driver has a cache of its own, which must be as empty or as full as ours.
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict(os.environ, XDG_CACHE_HOME=folder, CUDA_CACHE_PATH=folder),
        ):
            times.append([_first_result(text, arrays, device) for _ in ("empty cache", "cached")])
            WORKER.close()
    return tuple(map(min, zip(*times, strict=True)))
