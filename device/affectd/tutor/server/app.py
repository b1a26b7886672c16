"""Serves the pages until a signal comes."""

import asyncio
import gc
import resource
import signal
import socket
import ssl
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from affectd.common.errors import InputError
from affectd.mqtt.settings import BrokerSettings
from affectd.tutor.server.api import admin as admin_api
from affectd.tutor.server.api import held as held_api
from affectd.tutor.server.api import help as help_api
from affectd.tutor.server.api import learner as learner_api
from affectd.tutor.server.api import login as login_api
from affectd.tutor.server.api import monitoring, observing
from affectd.tutor.server.api import practice as practice_api
from affectd.tutor.server.api import tablets as tablets_api
from affectd.tutor.server.api import teacher as teacher_api
from affectd.tutor.server.api.platform.app import make_api
from affectd.tutor.server.api.web import ERROR_HANDLERS, Guard
from affectd.tutor.server.hub import Hub
from affectd.tutor.server.settings import Settings, Web

STATIC = Path(__file__).parent / "static"
_PAGES = {"teacher.html": "/", "learner.html": "/learn", "practice.html": "/practice"}
_PAGES["observe.html"] = "/observe"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_MAX_CONNECTIONS = 8000
ROUTES = [
    *learner_api.ROUTES,
    *admin_api.ROUTES,
    *observing.ROUTES,
    *teacher_api.ROUTES,
    *login_api.ROUTES,
]
ROUTES += [*help_api.ROUTES, *practice_api.ROUTES, *tablets_api.ROUTES]
ROUTES += held_api.ROUTES
# The client's threads wait this long for the GIL after each system call, while the pages keep the
# main thread busy. At Python's 5 ms they could renew only a few dozen leases a second.
_SWITCH_S = 0.0001
# At Python's 700, one round of a large site's renewals would outlive many collections, and so
# bring on those that look through every lesson and learner.
_OBJECTS_PER_COLLECTION = 50_000


def _static(path: Path) -> Route:
    content = path.read_bytes()

    async def endpoint(_: Request) -> Response:
        return Response(content, media_type=_TYPES[path.suffix])

    return Route(_PAGES.get(path.name, f"/static/{path.name}"), endpoint)


def make_app(hub: Hub, origins: Mapping[str, str]) -> ASGIApp:
    files = [_static(path) for path in STATIC.iterdir() if path.suffix in _TYPES]
    routes = [*ROUTES, *monitoring.routes(hub), *files]
    if hub.settings.sign_in:  # its libraries are slow to load
        from affectd.tutor.server.api.sign_in import SignInFlow

        routes += SignInFlow(hub.settings.sign_in).routes
    app = Starlette(routes=routes, exception_handlers=ERROR_HANDLERS)
    app.state.hub, app.state.origin = hub, next(iter(origins.values()))
    api = make_api(hub, app.state.origin)
    return Guard(app, api, origins, hub.settings.api.named_origins)


def _listen(web: Web) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
        listener = socket.create_server((web.host, web.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {web.host}:{web.port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _configure(app: ASGIApp, web: Web) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(web.url and not web.cert_file),
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=3,
        ssl_certfile=web.cert_file,
        ssl_keyfile=web.key_file,
        ssl_keyfile_password="-",  # so that OpenSSL never asks for one
    )
    try:
        config.load()
    except (OSError, ssl.SSLError) as error:
        raise InputError(
            f"{web.cert_file}, {web.key_file}: "
            "not a readable PEM certificate with its own unencrypted key"
        ) from error
    return config


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leaves signals to us. Uvicorn would raise one again before the history is written."""
        yield


async def _beat(alive: Callable[[], None]) -> None:
    while True:
        alive()
        await asyncio.sleep(1)


async def _serve(
    hub: Hub,
    server: _Server,
    listener: socket.socket,
    ready: Callable[[], None],
    alive: Callable[[], None],
) -> None:
    def stop(*_: object) -> None:
        hub.stop()
        server.should_exit = True

    async with hub.client:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        work = asyncio.create_task(hub.work())
        work.add_done_callback(stop)
        ready()
        beating = asyncio.create_task(_beat(alive))
        await server.serve([listener])
        beating.cancel()
        work.cancel()
        with suppress(asyncio.CancelledError):
            await work


def serve(
    settings: Settings,
    broker: BrokerSettings,
    site: str,
    ready: Callable[[str, str | None], None],
    alive: Callable[[], None] = lambda: None,
) -> None:
    """Runs the server. `ready` gets its address, and a set-up code if there is no teacher.

    `alive` is called each second from the server's own loop, for a watchdog.
    """
    sys.setswitchinterval(_SWITCH_S)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # each open page holds a connection
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
    with ExitStack() as stack:
        hub = Hub(settings, broker, site, stack)
        listener = stack.enter_context(_listen(settings.web))
        origins = settings.web.origins(listener.getsockname()[1])
        server = _Server(_configure(make_app(hub, origins), settings.web))
        address = next(iter(origins.values()))
        asyncio.run(_serve(hub, server, listener, lambda: ready(address, hub.setup_code), alive))
