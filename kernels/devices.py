"""Lists the devices that a graph can run on: the OpenCL devices that work, and the NumPy reference."""

import ctypes
import platform
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from kernels.opencl.client import WORKER, DeviceError
from kernels.opencl.remote import RemoteProgram
from kernels.primitives.builders import placeholder
from kernels.primitives.dtypes import F32, Array
from kernels.primitives.graph import Graph, flatten, nested_graphs
from kernels.reference.interpreter import ReferenceProgram
from kernels.runtime.execution import Executable, Roofline

_TIMEOUT = 60  # A driver gets so many seconds to list its devices, or to run a first kernel.
_PREFERENCE = ("gpu", "other", "cpu", "reference")


@dataclass(frozen=True)
class Device:
    name: str
    kind: str  # It is "gpu", "cpu", "other" or "reference".
    platform: str
    number: int = -1  # This is its position in the worker's list.
    fault: str = ""  # If it does not work, this says why.
    limits: Roofline | None = None  # A device on another machine cannot be measured, so it carries its roofline.

    @property
    def description(self) -> str:
        return f"{self.name} ({self.platform})"

    def load(self, graph: Graph, inputs: Iterable[Array], fuse: bool = False, is_optimized: bool = False) -> Executable:
        if not is_optimized and any(nested_graphs(graph)):
            from kernels.transforms.pipeline import optimized  # Most graphs have no loops, and start-up is spared it.

            graph = optimized(graph, fuse)
        return ReferenceProgram(graph, inputs) if self == REFERENCE else RemoteProgram(self.number, graph, inputs, fuse)

    def roofline(self) -> Roofline | None:
        """Measures the roofline when first asked, which takes under a second. The reference has none."""
        return self.limits if self.number < 0 else WORKER.ask("roofline", self.number)

    def __str__(self) -> str:
        return self.name


REFERENCE = Device("reference", "reference", "NumPy, not OpenCL")


def _elevation_advice() -> str:
    """Warns an administrator on Windows, for whom the loader ignores the variable that names the `[cpu]` runtime."""
    if sys.platform == "win32" and ctypes.windll.shell32.IsUserAnAdmin():
        return (
            " This process is elevated, so OpenCL ignores OCL_ICD_FILENAMES and cannot find the [cpu] extra's runtime:"
            ' start it without "Run as administrator".'
        )
    return ""


def driver_advice() -> str:
    has_extra = platform.machine().lower() in ("x86_64", "amd64") and platform.system() != "Darwin"
    extra = 'run `pip install ".[cpu]"` in the IR Explorer clone, or ' if has_extra else ""
    return (
        f"No OpenCL device works, so the NumPy reference runs instead. To get one, {extra}"
        f"install your GPU's driver or PoCL (the package pocl-opencl-icd on Debian and Ubuntu).{_elevation_advice()}"
    )


@cache
def _listed() -> list[Device]:
    try:
        found = WORKER.ask("devices", timeout=_TIMEOUT)
    except DeviceError as error:
        return [Device("OpenCL", "other", "", fault=error.problem.message)]
    devices = [Device(name, kind, vendor, number) for number, (name, vendor, kind) in enumerate(found)]
    return sorted(devices, key=lambda device: _PREFERENCE.index(device.kind))


@cache
def _tested(device: Device) -> Device:
    """Runs a test kernel and notes any fault, since some drivers list a device and then fail every build."""
    if device.fault or device == REFERENCE:
        return device
    x, values = placeholder([4], F32), np.arange(4, dtype=F32)
    try:
        with WORKER.lock:
            WORKER.ask("load", -1, device.number, flatten([x], [x * x + 1]), [values], timeout=_TIMEOUT)
            is_right = np.array_equal(WORKER.ask("run", -1, False, timeout=_TIMEOUT).outputs[0], values * values + 1)
    except DeviceError as error:
        return replace(device, fault=error.problem.message)
    return device if is_right else replace(device, fault="a test kernel gave the wrong answer")


def all_devices() -> list[Device]:
    """Returns every device, best first. That includes those that do not work, and the reference."""
    return [*map(_tested, _listed()), REFERENCE]


def choose(choice: Device | str | None) -> Device:
    """Picks a device by kind, or by part of its name or its platform's. None picks the best that works."""
    if isinstance(choice, Device):
        return choice
    wanted = (choice or "").lower()
    if wanted == "reference":
        return REFERENCE
    if wanted in _PREFERENCE:
        fitting = [device for device in _listed() if device.kind == wanted]
    else:
        fitting = [device for device in _listed() if wanted in f"{device.name} {device.platform}".lower()]
    for device in map(_tested, fitting):
        if not device.fault:
            return device
    if not choice:
        return REFERENCE
    if fitting:
        raise DeviceError(f"{fitting[0]} does not work: {_tested(fitting[0]).fault}")
    names = ", ".join(device.name for device in all_devices() if not device.fault)
    raise DeviceError(f"no device matches {choice!r}; there are: {names}.{_elevation_advice()}")
