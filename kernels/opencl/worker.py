"""The process that drivers run in. They may abort or hang it, and the app only has to start another."""

import gc
import os
import pickle
import sys
from collections.abc import Sequence
from typing import Any

from kernels.opencl import drivers
from kernels.opencl.shared import Address
from kernels.primitives.graph import Graph
from kernels.primitives.tensor import Array
from kernels.runtime.execution import Execution, Roofline, StageFacts


class Service:
    """Each public method is a request that `client.Worker.ask` can make."""

    def __init__(self) -> None:
        self._programs: dict[int, Any] = {}

    def devices(self) -> list[tuple[str, str, str]]:
        import pyopencl as cl

        kinds = {cl.device_type.GPU: "gpu", cl.device_type.CPU: "cpu"}
        return [
            (
                device.name.strip(),
                device.platform.name.strip(),
                next((v for k, v in kinds.items() if device.type & k), "other"),
            )
            for device in drivers.all_devices()
        ]

    def load(
        self, key: int, device: int, graph: Graph, inputs: Sequence[Array | Address], fuse: bool = False
    ) -> tuple[list[StageFacts], float, float]:
        """What each stage is, and the seconds of building and of placing the inputs."""
        from kernels.opencl.device_context import station
        from kernels.opencl.runtime import DeviceProgram

        program = self._programs[key] = DeviceProgram(station(device), graph, inputs, fuse)
        return program.facts, program.build_seconds, program.transfer_seconds

    def run(self, key: int, previews: bool, kept: Sequence[int] = (), into: Address | None = None) -> Execution:
        return self._programs[key].run(previews, set(kept), into)

    def roofline(self, device: int) -> Roofline:
        from kernels.opencl.device_context import station

        return station(device).roofline

    def release(self, keys: Sequence[int]) -> None:
        for key in keys:
            self._programs.pop(key, None)


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers print, and must not do so into the replies
    sys.setrecursionlimit(20_000)  # a kernel is written by recursion over its expression
    os.environ["PYOPENCL_NO_CACHE"] = "1"  # its own cache is a database that fails in a read-only folder
    drivers.offer_cpu_runtime()
    gc.set_threshold(50_000)  # a graph is many small objects that live on
    service = Service()
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        try:
            reply = True, getattr(service, name)(*arguments)
        except Exception as error:
            reply = False, str(error) or type(error).__name__
        del arguments
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    serve()
    os._exit(0)  # some drivers crash or hang as they unload
