"""Holds what all documents' runs share: the device, the options and the run executor.

NumPy and OpenCL are imported only when first needed.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from explorer.events import Post
from explorer.session.model.events import Events
from explorer.session.model.executor import Report, SerialExecutor
from ir.text.source import Problem

if TYPE_CHECKING:
    from explorer.running.result import Result
    from kernels.devices import Device
    from kernels.runtime.execution import Roofline

_MEASURING = "Measuring the device"


class Runner:
    def __init__(self, post: Post, events: Events, report: Report, withdraw: Callable[[list[Problem]], None]) -> None:
        self.devices: list[Device] = []
        self.device: Device | None = None  # None picks the best.
        self.runs_feeders = True  # Without this, a selection's inputs are generated.
        self.fuses = False
        self.typed_inputs: dict[str, dict[str, str]] = {}  # These are kept for each file, by its path and part.
        self.rooflines: dict[Device, Roofline | None] = {}
        self.executor = SerialExecutor(post, events.status, report)
        self.cancelled = Event()  # It is set to end the jobs that were submitted since the last cancel.
        self.report, self.withdraw = report, withdraw
        self._events = events
        self._prober = SerialExecutor(post, events.devices, report)

    def find_devices(self) -> None:
        def find() -> tuple[list[Device], str]:
            from kernels import devices

            return devices.all_devices(), devices.driver_advice()

        def show(found: tuple[list[Device], str]) -> None:
            self.devices, advice = found
            self.device = self.device or next(device for device in self.devices if not device.fault)
            if self.device.kind == "reference":
                self.report(Problem(advice, severity="warning"))

        self._prober.submit("Finding devices", find, show)

    def inputs_for(self, file: str, part: int) -> dict[str, str]:
        """Returns the inputs that were typed for a part of a file, as a dict for its document to change in place."""
        key = f"{Path(file).resolve()}#{part}"
        self.typed_inputs[key] = self.typed_inputs.pop(key, {})  # The latest comes last, and is the last forgotten.
        return self.typed_inputs[key]

    def measure_roofline(self, device: Device) -> None:
        def show(limit: Roofline | None) -> None:
            self.rooflines[device] = limit
            self._events.result.emit()

        if device not in self.rooflines and _MEASURING not in self.executor.titles:
            self.executor.submit(_MEASURING, device.roofline, show)

    def save_outputs(self, result: Result, path: Path) -> None:
        self.executor.submit(f"Saving {path.name}", lambda: result.save(path))

    def save_timings(self, result: Result, path: Path) -> None:
        self.executor.submit(f"Saving {path.name}", lambda: result.save_timings(path))

    def cancel(self) -> None:
        if self.executor.titles:
            self.executor.abandon()
            self.cancelled.set()
            self.cancelled = Event()
            if not self._prober.titles:
                from kernels.opencl.client import WORKER

                WORKER.interrupt()

    def close(self, wait: bool) -> None:
        self.cancel()
        self.executor.close(wait)
        self._prober.close(wait)
