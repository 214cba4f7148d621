"""Talks to one kernel from its start to its end, on a thread of its own."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from jupyter_client.session import Session

from explorer.notebook.cells import Json
from explorer.notebook.jupyter.kernel_choices import KernelChoice
from explorer.notebook.jupyter.local import LocalKernel
from explorer.notebook.jupyter.server import ServerKernel
from explorer.notebook.protocol import MARK

_Kernel = LocalKernel | ServerKernel


class Connection:
    """A Connection's methods may be called from any thread, and never wait.

    It calls `received` and `ended` on its own thread. `ended` gets the reason, and is not called after `close`.
    """

    def __init__(
        self, choice: KernelChoice, folder: Path, received: Callable[[Json], None], ended: Callable[[str], None]
    ) -> None:
        self._received, self._ended, self._session = received, ended, Session()
        self._commands: asyncio.Queue[Callable[[_Kernel], Awaitable[None]]] = asyncio.Queue()
        self._loop = asyncio.new_event_loop()
        self._session_task = self._loop.create_task(self._serve(choice, folder))
        self._is_closing = False
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def send(self, kind: str, content: Json, parent: Json | None = None) -> str:
        """Sends a request or, with a `parent`, the answer to a request for input. Returns the message's id."""
        message = self._session.msg(kind, content, parent, metadata={MARK: True})
        self._queue(lambda kernel: kernel.send("stdin" if parent else "shell", message))
        return message["header"]["msg_id"]

    def interrupt(self) -> None:
        self._queue(lambda kernel: kernel.interrupt())

    def close(self) -> None:
        def cancel() -> None:
            if not self._is_closing:
                self._session_task.cancel()

        self._call(cancel)

    def _queue(self, command: Callable[[_Kernel], Awaitable[None]]) -> None:
        self._call(lambda: self._commands.put_nowait(command))

    def _call(self, function: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # It has already ended.
            self._loop.call_soon_threadsafe(function)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            asyncio.set_event_loop(self._loop)
            runner.run(asyncio.wait([self._session_task]))

    async def _serve(self, choice: KernelChoice, folder: Path) -> None:
        async def run_commands(kernel: _Kernel) -> None:
            while True:
                command = await self._commands.get()
                await command(kernel)

        kernel: _Kernel | None = None
        jobs: list[asyncio.Task[None]] = []
        try:
            kernel = ServerKernel(choice) if choice.server else LocalKernel(choice, folder)
            await kernel.open()
            jobs = [asyncio.create_task(job) for job in (kernel.listen(self._received), run_commands(kernel))]
            finished, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            for job in finished:
                job.result()
            self._ended("The kernel has stopped. Its variables are gone, and the next cell starts a new one.")
        except Exception as error:
            self._ended(f"The kernel cannot be reached: {str(error) or type(error).__name__}")
        finally:
            self._is_closing = True
            for job in jobs:
                job.cancel()
            if kernel:
                await kernel.close()
