"""Runs the bundled model server as a child process, and starts it again if it dies."""

import asyncio
import logging
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx

from pasaje.errors import CommandError
from pasaje.http import listen, local_url
from pasaje.lifetime import in_background, in_thread
from pasaje.model_server.weights import download
from pasaje.settings import Settings

LOAD_SECONDS = 120

log = logging.getLogger(__name__)


class ModelProcess:
    """The model server's child process.

    The parent owns the listening socket, so the address stays the same when the child restarts.
    """

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self.url = local_url(listener)
        self.loaded = asyncio.Event()

    async def keep_running(self) -> None:
        status = await self._run()
        if not self.loaded.is_set():
            raise CommandError(f"The model server ended with status {status} before it was ready.")
        while True:
            self.loaded.clear()
            log.warning("The model server ended with status %d, and is being started again", status)
            await asyncio.sleep(1)
            status = await self._run()

    async def _run(self) -> int:
        descriptor = self._listener.fileno()
        child = await asyncio.create_subprocess_exec(
            *(
                sys.executable,
                "-P",
                "-m",
                "pasaje",
                "model-server",
                "--parent-socket",
                str(descriptor),
            ),
            pass_fds=[descriptor],
            # The child exits when this pipe closes, even if the parent is killed.
            stdin=asyncio.subprocess.PIPE,
            # Ctrl-C must not stop the child while searches are still finishing.
            start_new_session=True,
        )
        try:
            async with in_background(self._watch_loading()):
                return await child.wait()
        finally:
            with suppress(ProcessLookupError):
                child.kill()  # The child has no state to save.
            await child.wait()

    async def _watch_loading(self) -> None:
        async with httpx.AsyncClient(timeout=LOAD_SECONDS, trust_env=False) as http:
            while not self.loaded.is_set():
                with suppress(httpx.HTTPError):
                    (await http.get(f"{self.url}/readyz")).raise_for_status()
                    self.loaded.set()
                await asyncio.sleep(0.1)


@asynccontextmanager
async def bundled_model(settings: Settings) -> AsyncIterator[ModelProcess]:
    """Download the embedding model if needed, and keep its server running during the block."""
    await in_thread(download, settings.cache_dir)
    with listen("127.0.0.1", 0) as listener:
        process = ModelProcess(listener)
        async with in_background(process.keep_running()):
            yield process
