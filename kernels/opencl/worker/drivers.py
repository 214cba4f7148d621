"""Finds the OpenCL devices."""

import os
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

_CPU_RUNTIME_FILES = ("libintelocl.so", "intelocl64.dll")


def offer_cpu_runtime() -> None:
    """Names the `[cpu]` extra's runtime to the loader, as nothing registers it. Call this before importing pyopencl."""
    with suppress(metadata.PackageNotFoundError):
        files = metadata.files("intel-opencl-rt") or []
        paths = [str(Path(file.locate()).resolve()) for file in files if file.name in _CPU_RUNTIME_FILES]
        named = os.environ.get("OCL_ICD_FILENAMES")
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(filter(None, [named, *paths[:1]]))
        if sys.platform == "win32" and paths:
            os.environ["PATH"] += os.pathsep + str(Path(paths[0]).parent)


@cache
def all_devices() -> list[Any]:
    import pyopencl as cl

    devices: list[Any] = []
    with suppress(cl.Error):  # There may be no platform at all.
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # A platform may have no device.
                devices += platform.get_devices()
    return devices


def kind_of(device: Any) -> str:
    import pyopencl as cl

    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "other"
