"""Serves an ASGI application."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp

from pasaje.errors import CommandError

DRAIN_SECONDS = 10
# This is longer than load balancers' idle timeouts of 60 to 600 seconds, so that a balancer never
# reuses a connection that this server has closed.
KEEP_ALIVE_SECONDS = 620
LARGEST_SOCKET_MESSAGE = 16 * 1024  # WebSockets carry only subscriptions.


def listen(host: str, port: int, option: str = "--port") -> socket.socket:
    """Open a listening socket. An error tells the user to check `option`."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause = (
                f"Port {port} is in use. Stop what is using it, or choose another with {option}."
            )
        else:
            cause = (
                f"Cannot listen on {host}, port {port}: {error.strerror}. Check it and {option}."
            )
        raise CommandError(cause) from None


def local_url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no signal handlers. The command handles signals, since it has more to stop."""
        yield


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Serve the application during the block, and then let the requests under way finish."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        ws_max_size=LARGEST_SOCKET_MESSAGE,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await running
