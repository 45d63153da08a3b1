"""The commands that run until they are stopped."""

import asyncio
import socket
import threading
from asyncio import CancelledError
from contextlib import suppress
from typing import Annotated

import typer

from pasaje.client import save_local_access
from pasaje.lifetime import interrupt_once, run
from pasaje.logs import start_logging
from pasaje.settings import Settings, read_settings

commands = typer.Typer()

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]


@commands.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    demo: Annotated[
        bool, typer.Option("--demo", help="Start with sample books, and ask one.")
    ] = False,
    worker: Annotated[bool, typer.Option(help="Whether to index in this process too.")] = True,
) -> None:
    """Run the API and the worker, with PostgreSQL and the model unless their URLs are set."""
    from pasaje.http import listen, local_url
    from pasaje.postgres.cluster import serve_lock

    settings = _server_settings()
    # Take the lock and the port first, so that a conflict is reported at once, before any download.
    with serve_lock(settings), listen(host, port) as listener, suppress(CancelledError):
        from pasaje.cli.demo import run_demo
        from pasaje.serve import serve

        # With an external database and no demo, there may be no data folder.
        if demo or not settings.database_url:
            save_local_access(settings, url=local_url(listener))
        run(serve(settings, listener, run_demo if demo else None, with_worker=worker))


@commands.command()
def worker() -> None:
    """Index books, without serving the API."""
    from pasaje.backend import work

    with suppress(CancelledError):
        run(work(_server_settings()))


@commands.command()
def cluster(
    port: Annotated[int, typer.Option(min=1, max=65521, help="The first of 15 ports.")] = 8000,
) -> None:
    """Try three PostgreSQL nodes, two API processes and a worker, all on this machine."""
    from pasaje.cluster import running_cluster

    interrupt_once()
    with suppress(KeyboardInterrupt), running_cluster(_server_settings(), port) as running:
        for one in running.api_ports:
            print(f"Serving GraphQL at http://127.0.0.1:{one}/graphql")
        print(f"For other commands, first run: . {running.folder / 'env'}", flush=True)
        threading.Event().wait()


@commands.command()
def model_server(
    host: Host = "127.0.0.1",
    port: Port = 8001,
    parent_socket: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Serve the bundled model at /v1/embeddings."""
    from pasaje.http import listen
    from pasaje.model_server.app import serve_model

    listener = listen(host, port) if parent_socket is None else socket.socket(fileno=parent_socket)
    with suppress(CancelledError):
        run(serve_model(_server_settings(), listener, is_child=parent_socket is not None))


@commands.command()
def mcp() -> None:
    """Speak MCP on stdin and stdout, for a desktop assistant, through the API."""
    from pasaje.client import Client
    from pasaje.mcp_bridge import forward_stdio

    asyncio.run(forward_stdio(Client.from_settings(read_settings())))


def _server_settings() -> Settings:
    settings = read_settings()
    start_logging(settings.log_format)
    return settings
