"""Runs a kernel on a Jupyter server."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from jupyter_client.jsonutil import json_default
from tornado.httpclient import AsyncHTTPClient, HTTPClientError, HTTPRequest
from tornado.websocket import WebSocketClientConnection, WebSocketClosedError, websocket_connect

from explorer.notebook.cells import Json
from explorer.notebook.jupyter.kernel_choices import KernelChoice
from explorer.notebook.protocol import CHUNK_SIZE
from ir.text.source import InputError, Problem

_MOST_SENT, _MOST_RECEIVED = (
    10 << 20,
    1 << 32,
)  # These are bytes of one message. The first is a Jupyter server's default.
_TOO_BIG = 1009  # A WebSocket is closed with this code when a message is over its limit.


def kernels_at(address: str) -> list[KernelChoice]:
    """Lists a server's kernels, the default first. `address` is as the server prints it, with its token."""
    try:
        parts = urlsplit(address.strip())
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(Problem("expected an address such as http://localhost:8888/?token=…"))
    if parts.scheme == "http" and not _is_loopback(parts.hostname):
        advice = "use https, or a tunnel such as ssh -L 8888:localhost:8888"
        raise InputError(Problem(f"plain http would show your token and cells to the network; {advice}"))
    host, base = parts.netloc.rpartition("@")[2], re.sub(r"/(lab|tree|notebooks)(/.*)?$|/$", "", parts.path)
    server = KernelChoice(host, "", f"{parts.scheme}://{host}{base}", parse_qs(parts.query).get("token", [""])[0])
    listed = asyncio.run(_call(server, "GET", "kernelspecs"))
    try:
        first, *others = sorted(listed["kernelspecs"], key=lambda name: name != listed["default"])
    except (KeyError, TypeError, ValueError):
        raise InputError(Problem("this is no Jupyter server with kernels", server.server)) from None
    return [KernelChoice(f"{name} on {host}", name, server.server, server.token) for name in (first, *others)]


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _request(choice: KernelChoice, url: str, **options: Any) -> HTTPRequest:
    """Builds a request that follows no redirect, since one could take the token elsewhere."""
    return HTTPRequest(url, headers={"Authorization": f"token {choice.token}"}, follow_redirects=False, **options)


async def _call(choice: KernelChoice, method: str, path: str, body: Json | None = None, timeout: float = 10) -> Any:
    content = json.dumps(body or {}) if method == "POST" else None
    request = _request(choice, f"{choice.server}/api/{path}", method=method, body=content, request_timeout=timeout)
    try:
        return json.loads((await AsyncHTTPClient().fetch(request)).body or "null")
    except (HTTPClientError, OSError, ValueError) as error:
        hint = "; give the address with its ?token=" if getattr(error, "code", 0) in (401, 403) else ""
        raise InputError(Problem(f"the server did not answer as it should: {error}{hint}", choice.server)) from None


class ServerKernel:
    def __init__(self, choice: KernelChoice) -> None:
        self._choice, self._path = choice, ""
        self._socket: WebSocketClientConnection | None = None

    async def open(self) -> None:
        started = await _call(self._choice, "POST", "kernels", {"name": self._choice.kernel}, timeout=120)
        self._path = f"kernels/{quote(started['id'], safe='')}"
        request = _request(self._choice, f"ws{self._choice.server[4:]}/api/{self._path}/channels", request_timeout=120)
        self._socket = await websocket_connect(request, max_message_size=_MOST_RECEIVED)
        assert self._socket.protocol and self._socket.protocol.stream
        self._socket.protocol.stream.max_buffer_size = _MOST_RECEIVED  # Tornado has no argument for this second limit.

    async def listen(self, received: Callable[[Json], None]) -> None:
        while self._socket and (text := await self._socket.read_message()) is not None:
            if isinstance(text, str):  # Those with binary buffers are for widgets.
                message = json.loads(text)
                if message["content"].get("execution_state") in ("dead", "restarting"):
                    return
                received(message)
        if self._socket and self._socket.close_code == _TOO_BIG:
            raise ConnectionError("a message was over the server's limit, which is its websocket_max_message_size")
        raise ConnectionError("the connection to its server has closed")

    async def send(self, channel: str, message: Json) -> None:
        """Sends a message. If a server would refuse its size, a cell goes in chunks and a request for help is lost."""
        text = json.dumps(message | {"channel": channel}, default=json_default)
        if self._socket and len(text) <= _MOST_SENT:
            with suppress(WebSocketClosedError):  # `listen` says why.
                await self._socket.write_message(text)
        elif self._socket and message["header"]["msg_type"] == "execute_request":
            for request in _in_chunks(message):
                await self.send(channel, request)

    async def interrupt(self) -> None:
        await _call(self._choice, "POST", f"{self._path}/interrupt")

    async def close(self) -> None:
        if self._socket:
            self._socket.close()
        with suppress(InputError):
            if self._path:
                await _call(self._choice, "DELETE", self._path)


def _in_chunks(request: Json) -> Iterator[Json]:
    """Yields silent requests that carry a cell's text, then the request with a placeholder for that text."""

    def silent(call: str) -> Json:
        code = f"__import__('importlib').import_module('explorer.notebook.kernel.pieces').{call}"
        content = request["content"] | {"code": code, "silent": True, "store_history": False}
        return request | {"header": request["header"] | {"msg_id": uuid.uuid4().hex}, "content": content}

    cell = request["content"]["code"]
    failure = "this cell is over 10 MiB and did not arrive whole; the server needs this version of IR Explorer"
    placeholder = f"raise RuntimeError({failure!r})  # {request['header']['msg_id']}"
    for start in range(0, len(cell), CHUNK_SIZE):
        yield silent(f"add({placeholder!r}, {cell[start : start + CHUNK_SIZE]!r})")
    yield silent(f"finish({placeholder!r}, {len(cell)})")
    yield request | {"content": request["content"] | {"code": placeholder}}
