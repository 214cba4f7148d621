"""Runs a notebook's cells in turn, and puts what the kernel sends into them. No kernel starts until one is needed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from explorer.events import Post
from explorer.notebook.cell_list import CellList
from explorer.notebook.cells import Cell, Json
from explorer.notebook.jupyter.kernel_choices import OWN, KernelChoice
from explorer.notebook.protocol import CHUNK_SIZE, MARK, MORE

if TYPE_CHECKING:
    from explorer.notebook.jupyter.connection import Connection

Answer = Callable[[str], None]
RequestHandler = Callable[[str, Answer], None]  # It takes the requests that cells send to the window.
_FIELDS = {
    "stream": ("name", "text"),
    "display_data": ("data", "metadata"),
    "execute_result": ("data", "metadata", "execution_count"),
    "error": ("ename", "evalue", "traceback"),
}


class Prompt(NamedTuple):
    """A Prompt is the question of a cell that has called `input`."""

    text: str
    is_password: bool
    answer: Answer


@dataclass
class _Execution:
    cell: Cell
    awaited: set[str] = field(default_factory=lambda: {"reply", "idle"})  # These come on different channels.
    clears_next: bool = False
    has_failed: bool = False


class CellExecutor:
    def __init__(self, book: CellList, post: Post, folder: Callable[[], Path], handle_request: RequestHandler) -> None:
        self.choice: KernelChoice = OWN
        self.notice = ""  # It says why the kernel ended.
        self.prompt: Prompt | None = None
        self.connection: Connection | None = None
        self.started_in: Path | None = None
        self.closing: list[Connection] = []
        self._book, self._post, self._folder, self._handle_request = book, post, folder, handle_request
        self._waiting: deque[Cell] = deque()
        self._running: _Execution | None = None
        self._runs: dict[str, _Execution] = {}  # They stay, as a thread may still print after its cell has ended.
        self._replies: dict[str, Callable[[Json], object]] = {}
        self._displays: dict[str, list[tuple[Cell, Json]]] = {}
        self._unsent: deque[str] = deque()  # The cell has yet to ask for these chunks of a long answer.
        self._has_answered = False

    @property
    def state(self) -> str:
        if not self.connection:
            return "no kernel"
        if not self._has_answered:
            return "starting"
        return "busy" if self._running else "idle"

    def run(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            if cell.is_code and cell.source.strip() and cell.state != "waiting":
                self._waiting.append(cell)
                cell.state = "waiting"
        self._run_next()

    def request(self, kind: str, code: str, position: int, then: Callable[[Json], object]) -> None:
        """Asks the kernel for completions or for help."""
        content = {"code": code, "cursor_pos": position, "detail_level": 0}
        self._replies[self._connected().send(f"{kind}_request", content)] = then

    def interrupt(self) -> None:
        self._drop_waiting()
        if self.connection and self._running:
            if self._has_answered:
                self.connection.interrupt()
            else:
                self.stop()

    def stop(self, notice: str = "") -> None:
        """Ends the kernel. The next cell to run starts a new one."""
        if self.connection:
            self.connection.close()
            self.closing = [self.connection, *(other for other in self.closing if other.thread.is_alive())]
        if self._running:
            self._running.cell.state = ""
        self.connection, self._running, self.prompt, self.notice = None, None, None, notice
        self._runs, self._replies, self._displays, self._has_answered = {}, {}, {}, False
        self._drop_waiting()

    def use(self, choice: KernelChoice) -> None:
        self.choice = choice
        self.stop()

    def _connected(self) -> Connection:
        from explorer.notebook.jupyter.connection import Connection

        def while_current(handle: Callable[..., None]) -> Callable[..., None]:
            def deliver(message: object) -> None:
                if self.connection is connection:
                    handle(message)

            return lambda message: self._post(lambda: deliver(message))

        if not self.connection:
            handlers = while_current(self._receive), while_current(self.stop)
            self.started_in = self._folder()
            connection = self.connection = Connection(self.choice, self.started_in, *handlers)
            self.notice = ""
        return self.connection

    def _drop_waiting(self) -> None:
        while self._waiting:
            self._waiting.pop().state = ""
        self._book.changed.emit()

    def _run_next(self) -> None:
        while self._waiting and not self._running:
            cell = self._waiting.popleft()
            cell.state = ""
            if cell in self._book.cells:
                cell.state, cell.data["execution_count"] = "running", None
                cell.set_outputs([])
                content = {"code": cell.source, "silent": False, "store_history": True, "user_expressions": {}}
                request = self._connected().send(
                    "execute_request", content | {"allow_stdin": True, "stop_on_error": False}
                )
                self._running = self._runs[request] = _Execution(cell)
                self._book.touch()
        self._book.changed.emit()

    def _receive(self, message: Json) -> None:
        kind, content = message["header"]["msg_type"], message["content"]
        request, self._has_answered = message["parent_header"].get("msg_id"), True
        if kind.endswith("_reply") and request in self._replies:
            self._replies.pop(request)(content)
        elif kind == "input_request":
            self._ask_for_input(message)
        elif run := self._runs.get(request):
            self._take_output(run, kind, content)
            run.awaited.discard("reply" if kind == "execute_reply" else content.get("execution_state", ""))
            if run is self._running and not run.awaited:
                self._running, self.prompt = None, None
                run.cell.state = "waiting" if run.cell in self._waiting else ""
                if run.has_failed:
                    self._drop_waiting()
                else:
                    self._run_next()
        self._book.changed.emit()

    def _take_output(self, run: _Execution, kind: str, content: Json) -> None:
        cell, display = run.cell, content.get("transient", {}).get("display_id")
        if kind in _FIELDS:
            output = {"output_type": kind} | {name: content.get(name, {}) for name in _FIELDS[kind]}
            cell.set_outputs([] if run.clears_next else cell.outputs)
            cell.add_output(output)
            run.clears_next = False
            if display:
                self._displays.setdefault(display, []).append((cell, output))
        elif kind == "update_display_data":
            outputs = self._displays.get(display, [])
            for number, (holder, old) in enumerate(outputs):
                new = old | {"data": content["data"], "metadata": content["metadata"]}
                holder.set_outputs([new if output is old else output for output in holder.outputs])
                outputs[number] = holder, new
        elif kind == "clear_output":
            run.clears_next = content["wait"]
            cell.set_outputs(cell.outputs if run.clears_next else [])
        elif kind == "execute_reply":
            cell.data["execution_count"], run.has_failed = content.get("execution_count"), content["status"] != "ok"
            for page in (page for page in content.get("payload", ()) if page.get("source") == "page"):
                cell.add_output({"output_type": "display_data", "data": page["data"], "metadata": {}})
        else:
            return
        self._book.touch()

    def _ask_for_input(self, message: Json) -> None:
        connection, text = self._connected(), message["content"]["prompt"]

        def answer(value: str) -> None:
            connection.send("input_reply", {"value": value}, message)
            self.prompt = None
            self._book.changed.emit()

        def answer_in_chunks(whole: str) -> None:
            self._unsent = deque(_chunks_of(whole))
            answer(self._unsent.popleft())

        if text == MARK + MORE:
            answer(self._unsent.popleft() if self._unsent else "")
        elif text.startswith(MARK):
            self._handle_request(text.removeprefix(MARK), answer_in_chunks)
        else:
            self.prompt = Prompt(text, bool(message["content"].get("password")), answer)


def _chunks_of(answer: str) -> list[str]:
    """Splits a long answer. The last chunk is just the closing character, which cannot be taken for `MORE`."""
    if len(answer) <= CHUNK_SIZE:
        return [answer]
    body, closing = answer[:-1], answer[-1]
    return [*(MORE + body[start : start + CHUNK_SIZE] for start in range(0, len(body), CHUNK_SIZE)), closing]
