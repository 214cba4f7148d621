"""Runs a kernel as a child of this process."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

from explorer.notebook.cells import Json
from explorer.notebook.jupyter.kernel_choices import KernelChoice
from kernels.runtime import reaper

_CHANNELS = ("iopub", "shell", "stdin")


class _OwnPython(KernelSpecManager):
    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        # -P keeps the notebook's folder off the path until the kernel is up.
        launch = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*launch, "--IPKernelApp.code_to_run=__import__('sys').path.append('')"])


class LocalKernel:
    def __init__(self, choice: KernelChoice, folder: Path) -> None:
        self._folder, self._private = folder, tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        reaper.watch(self._private.name)
        options: dict[str, Any] = (
            {"kernel_name": choice.kernel} if choice.kernel else {"kernel_spec_manager": _OwnPython()}
        )
        if not choice.kernel and os.name == "posix":  # Any user of the machine could listen to a port's outputs.
            options |= {"transport": "ipc", "ip": str(Path(self._private.name, "k"))}
        self._manager = AsyncKernelManager(connection_file=str(Path(self._private.name, "kernel.json")), **options)
        self._client: Any = None

    async def open(self) -> None:
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        await self._manager.start_kernel(cwd=str(self._folder), **quiet)
        if isinstance(provisioner := self._manager.provisioner, LocalProvisioner) and provisioner.pid:
            reaper.watch(provisioner.pid)
        self._client = self._manager.client()
        self._client.start_channels(hb=False)
        await self._client.wait_for_ready(timeout=120)

    async def listen(self, received: Callable[[Json], None]) -> None:
        async def relay(channel: Any) -> None:
            while True:
                received(await channel.get_msg())
                await asyncio.sleep(0)  # This yields, so that a flood of outputs cannot keep an interrupt waiting.

        relays = [asyncio.create_task(relay(getattr(self._client, f"{name}_channel"))) for name in _CHANNELS]
        try:
            while await self._manager.is_alive() and not any(task.done() for task in relays):
                await asyncio.sleep(0.1)
        finally:
            for task in relays:
                task.cancel()

    async def send(self, channel: str, message: Json) -> None:
        getattr(self._client, f"{channel}_channel").send(message)

    async def interrupt(self) -> None:
        await self._manager.interrupt_kernel()

    async def close(self) -> None:
        if self._client:
            self._client.stop_channels()
        with self._private, suppress(OSError, RuntimeError):
            if self._manager.has_kernel:
                self._manager.shutdown_wait_time = 2.0
                await self._manager.shutdown_kernel()
