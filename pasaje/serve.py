"""Runs `pasaje serve`, which starts the parts in order and stops them in reverse."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from functools import partial

from api.app import running_app
from pasaje.backend import Backend, running_backend
from pasaje.http import local_url, serving
from pasaje.lifetime import forever, in_background
from pasaje.programs import find_pandoc
from pasaje.settings import Settings, secret_value
from services.accounts.single_sign_on import IdentityProvider
from services.model_client import ModelServer
from services.registry import Services
from services.search.reranker import Reranker
from services.search.semantic import Prices

# The interpreter's thread switch interval. It is short because a request reacquires the GIL dozens
# of times, and may wait this long each time.
SWITCH_SECONDS = 0.0002
# There are more threads than the fair queues admit tasks, so work waits in the fair queues and
# never for a thread.
THREADS = 64

log = logging.getLogger(__name__)


@asynccontextmanager
async def _reranker(settings: Settings, backend: Backend) -> AsyncIterator[Reranker | None]:
    url = settings.rerank_url or (backend.bundled and f"{backend.bundled.url}/v1")
    if not url:
        yield None
        return
    server = ModelServer(url, settings.rerank_model, secret_value(settings.rerank_api_key))
    async with aclosing(server):
        yield Reranker(server)


def _identity_provider(settings: Settings) -> IdentityProvider | None:
    if not settings.oidc_issuer:
        return None
    client = settings.oidc_client_id, secret_value(settings.oidc_client_secret)
    return IdentityProvider(settings.oidc_issuer, *client, settings.oidc_domains)


@asynccontextmanager
async def running_api(
    settings: Settings, listener: socket.socket, *, with_worker: bool = True
) -> AsyncIterator[Services]:
    """Run the backend and serve the API during the block, and yield the services."""
    async with (
        running_backend(settings, with_worker=with_worker, may_replace_model=True) as backend,
        _reranker(settings, backend) as reranker,
    ):
        precise_price = (
            3 * settings.search_price if settings.precise_price is None else settings.precise_price
        )
        services = Services(
            backend.db,
            backend.model,
            limits=settings,
            find_pandoc=partial(find_pandoc, settings),
            reranker=reranker,
            chat=backend.chat,
            prices=Prices(settings.search_price, precise_price, settings.answer_price),
            index_on_commit=settings.index_on == "commit",
            public_url=settings.public_url,
            sends_mail=bool(settings.smtp_url),
            provider=_identity_provider(settings),
            fetch_client_documents=settings.fetch_client_documents,
            open_sign_up=settings.open_sign_up,
            synopsis_price=settings.synopsis_price if settings.chat_url else None,
        )
        running = running_app(services, backend.is_ready, settings.cors_origins)
        async with (
            running as app,
            serving(app, listener),
            in_background(services.cache_invalidator.run()),
        ):
            if backend.bundled:
                await backend.bundled.loaded.wait()
            yield services


async def serve(
    settings: Settings,
    listener: socket.socket,
    once_serving: Callable[[Settings, Services], Awaitable[None]] | None,
    *,
    with_worker: bool,
) -> None:
    async with running_api(settings, listener, with_worker=with_worker) as services:
        # Otherwise each full garbage collection would pause requests to scan every imported object.
        gc.freeze()
        sys.setswitchinterval(SWITCH_SECONDS)
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        log.info("Serving GraphQL at %s/graphql", local_url(listener))
        if once_serving:
            await once_serving(settings, services)
        await forever()
