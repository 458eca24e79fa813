"""Serves the page on loopback. Every address begins with a secret, and other origins are refused."""

import asyncio
import secrets
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from ...config.errors import GazedError, InputError
from ...daemon.camera_link import ask_camera
from ...daemon.client import Client
from ...daemon.protocol import Document

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES, TIMEOUT_S = 1024, 2.0
_FILES = {"": ("page.html", "text/html"), "page.js": ("page.js", "text/javascript")}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class View:
    def __init__(self, control: Path) -> None:
        self._control, self.secret = control, secrets.token_urlsafe(24)
        # A stop never queues behind requests that wait for a hung camera.
        self._stopper = ThreadPoolExecutor(8)

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard], client_max_size=MAX_BODY_BYTES)
        application.router.add_get("/{secret}/{name:|page\\.js}", self._file)
        application.router.add_get("/{secret}/{name:status|picture}", self._act)
        application.router.add_post("/{secret}/{name:track|hold|estop}", self._act)
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any port, for an SSH tunnel; but no other name, which a foreign site could point at this computer.
        is_local = request.host.partition(":")[0] in (LOOPBACK, "localhost")
        is_own = request.headers.get("Origin") in (None, f"http://{request.host}")
        given = request.match_info.get("secret", "").encode(errors="replace")
        if not (is_local and is_own and secrets.compare_digest(given, self.secret.encode())):
            raise web.HTTPForbidden(text="Open the address that `gazed view` printed.")
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def _file(self, request: web.Request) -> web.Response:
        name, kind = _FILES[request.match_info["name"]]
        return web.Response(
            text=files(__package__ or "").joinpath(name).read_text("utf-8"), content_type=kind
        )

    async def _act(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        try:
            box = await _box_in(request) if name == "track" else None
            pool = self._stopper if name == "estop" else None
            return web.json_response(
                await asyncio.get_running_loop().run_in_executor(pool, self._ask, name, box)
            )
        except GazedError as error:
            return web.json_response({"error": str(error)}, status=409)

    def _ask(self, name: str, box: list[float] | None) -> Any:
        if name == "picture":
            return ask_camera(self._control, "picture")
        with Client(self._control, timeout_s=TIMEOUT_S) as client:
            match name:
                case "estop":
                    return client.estop()
                case "track":
                    return client.track(box)
                case "hold":
                    return client.turn(0, 0)
            return client.status()


async def _box_in(request: web.Request) -> list[float]:
    try:
        document: Document = await request.json()
        return [float(value) for value in document["box"]]
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise InputError('Send {"box": [x, y, w, h]}.') from None


async def serve(control: Path, port: int, on_ready: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM. `on_ready` gets the page's address."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
    view, ended = View(control), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, ended.set)
    runner = web.AppRunner(view.application(), access_log=None, shutdown_timeout=TIMEOUT_S)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        on_ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}/{view.secret}/")
        await ended.wait()
    finally:
        await runner.cleanup()
