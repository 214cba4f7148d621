"""Serves the app's requests in a process of its own. If a driver aborts or hangs it, the app starts another."""

from __future__ import annotations

import gc
import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from kernels.opencl.shared_memory import Address
from kernels.opencl.worker import drivers
from kernels.primitives.dtypes import Array
from kernels.primitives.graph import Graph
from kernels.runtime.execution import Execution, Roofline, StageFacts

# pyopencl may be imported only after `drivers.offer_cpu_runtime`, so the handlers import what needs it.
if TYPE_CHECKING:
    from kernels.opencl.worker.executable import DeviceProgram


class RequestHandlers:
    """Each public method is a request that `client.Worker.ask` can make."""

    def __init__(self) -> None:
        self._programs: dict[int, DeviceProgram] = {}

    def devices(self) -> list[tuple[str, str, str]]:
        """Returns the name, the platform and the kind of each device."""
        return [
            (device.name.strip(), device.platform.name.strip(), drivers.kind_of(device))
            for device in drivers.all_devices()
        ]

    def load(
        self, key: int, device: int, graph: Graph, inputs: Sequence[Array | Address], fuse: bool = False
    ) -> tuple[list[StageFacts], float, float]:
        """Loads a graph. Returns the facts of each stage, and the seconds spent building and placing the inputs."""
        from kernels.opencl.worker.device_context import context_of
        from kernels.opencl.worker.executable import DeviceProgram

        program = self._programs[key] = DeviceProgram(context_of(device), graph, inputs, fuse)
        return program.facts, program.build_seconds, program.transfer_seconds

    def compile(self, device: int, texts: Mapping[str, str], prelude: str) -> bytes:
        """Returns the binary of some kernels, on behalf of another worker."""
        import pyopencl as cl

        from kernels.opencl.worker.compiling import from_source

        return bytes(from_source(cl.Context([drivers.all_devices()[device]]), texts, prelude).binaries[0])

    def run(self, key: int, previews: bool, kept: Sequence[int] = (), into: Address | None = None) -> Execution:
        return self._programs[key].run(previews, set(kept), into)

    def facts(self, key: int) -> list[StageFacts]:
        return self._programs[key].facts

    def roofline(self, device: int) -> Roofline:
        from kernels.opencl.worker.device_context import context_of

        return context_of(device).roofline

    def release(self, keys: Sequence[int]) -> None:
        for key in keys:
            self._programs.pop(key, None)


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Drivers print, and must not do so into the replies.
    sys.setrecursionlimit(20_000)  # A kernel is written by recursion over its expression.
    os.environ["PYOPENCL_NO_CACHE"] = "1"  # Its own cache is a database that fails in a read-only folder.
    drivers.offer_cpu_runtime()
    gc.set_threshold(50_000)  # A graph is many small objects that live on.
    handlers = RequestHandlers()
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        try:
            reply = True, getattr(handlers, name)(*arguments)
        except Exception as error:
            reply = False, str(error) or type(error).__name__
        del arguments
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    serve()
    os._exit(0)  # Some drivers crash or hang as they unload.
