"""A kernel on a Jupyter server."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from jupyter_client.jsonutil import json_default
from tornado.httpclient import AsyncHTTPClient, HTTPClientError, HTTPRequest
from tornado.websocket import WebSocketClientConnection, websocket_connect

from explorer.notebook.cells import Json
from explorer.notebook.jupyter.places import Place
from ir.source import InputError, Problem


def kernels_at(address: str) -> list[Place]:
    """`address` is as a server prints it, with its token. Its default kernel comes first."""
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
    server = Place(host, "", f"{parts.scheme}://{host}{base}", parse_qs(parts.query).get("token", [""])[0])
    listed = asyncio.run(_call(server, "GET", "kernelspecs"))
    try:
        first, *others = sorted(listed["kernelspecs"], key=lambda name: name != listed["default"])
    except (KeyError, TypeError, ValueError):
        raise InputError(Problem("this is no Jupyter server with kernels", server.server)) from None
    return [Place(f"{name} on {host}", name, server.server, server.token) for name in (first, *others)]


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _request(place: Place, url: str, **options: Any) -> HTTPRequest:
    """A redirect could take the token elsewhere."""
    return HTTPRequest(url, headers={"Authorization": f"token {place.token}"}, follow_redirects=False, **options)


async def _call(place: Place, method: str, path: str, body: Json | None = None, patience: float = 10) -> Any:
    content = json.dumps(body or {}) if method == "POST" else None
    request = _request(place, f"{place.server}/api/{path}", method=method, body=content, request_timeout=patience)
    try:
        return json.loads((await AsyncHTTPClient().fetch(request)).body or "null")
    except (HTTPClientError, OSError, ValueError) as error:
        hint = "; give the address with its ?token=" * (getattr(error, "code", 0) in (401, 403))
        raise InputError(Problem(f"the server did not answer as it should: {error}{hint}", place.server)) from None


class ServerKernel:
    def __init__(self, place: Place) -> None:
        self._place, self._path = place, ""
        self._socket: WebSocketClientConnection | None = None

    async def open(self) -> None:
        started = await _call(self._place, "POST", "kernels", {"name": self._place.kernel}, patience=120)
        self._path = f"kernels/{quote(started['id'], safe='')}"
        request = _request(self._place, f"ws{self._place.server[4:]}/api/{self._path}/channels", request_timeout=120)
        self._socket = await websocket_connect(request, max_message_size=1 << 30)

    async def listen(self, received: Callable[[Json], None]) -> None:
        while self._socket and (text := await self._socket.read_message()) is not None:
            if isinstance(text, str):  # those with binary buffers are for widgets
                message = json.loads(text)
                if message["content"].get("execution_state") in ("dead", "restarting"):
                    return
                received(message)

    async def send(self, channel: str, message: Json) -> None:
        if self._socket:
            await self._socket.write_message(json.dumps(message | {"channel": channel}, default=json_default))

    async def interrupt(self) -> None:
        await _call(self._place, "POST", f"{self._path}/interrupt")

    async def close(self) -> None:
        if self._socket:
            self._socket.close()
        with suppress(InputError):
            if self._path:
                await _call(self._place, "DELETE", self._path)
