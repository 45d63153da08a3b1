"""`pasaje serve` and `pasaje worker`: starts the parts in order, and stops them in reverse."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from pydantic import SecretStr

from api.app import running_app
from models.database import Database
from pasaje.database import open_database
from pasaje.demo import prepare_demo, show_demo
from pasaje.http import listen, local_url, serving
from pasaje.lifetime import forever, in_background, in_thread
from pasaje.local_access import remember
from pasaje.model_server.process import ModelProcess, bundled_model
from pasaje.settings import Settings
from services.indexing.client import EmbeddingClient, ModelServer
from services.indexing.model import Model
from services.indexing.worker import Worker
from services.registry import Services
from services.search.reranker import Reranker
from services.search.semantic import Prices

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    db: Database
    model: Model
    bundled: ModelProcess | None

    async def is_ready(self) -> bool:
        return (self.bundled is None or self.bundled.loaded.is_set()) and await self.db.answers()


@asynccontextmanager
async def working_backend(settings: Settings) -> AsyncIterator[Backend]:
    """The database, the model and a worker."""
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(settings))
        bundled, url = None, settings.embedding_url
        if url is None:
            bundled = await stack.enter_async_context(bundled_model(settings))
            url = f"{bundled.url}/v1"
        client = EmbeddingClient(
            url, settings.embedding_model, _revealed(settings.embedding_api_key)
        )
        stack.push_async_callback(client.close)
        model = Model(db, client)
        await stack.enter_async_context(in_background(Worker(db, model).run()))
        yield Backend(db, model, bundled)


@asynccontextmanager
async def _reranker(settings: Settings, backend: Backend) -> AsyncIterator[Reranker | None]:
    url = settings.rerank_url or (backend.bundled and f"{backend.bundled.url}/v1")
    if not url:
        yield None
        return
    server = ModelServer(
        url.removesuffix("/rerank"), settings.rerank_model, _revealed(settings.rerank_api_key)
    )
    try:
        yield Reranker(server)
    finally:
        await server.close()


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


@asynccontextmanager
async def running_api(settings: Settings, listener: socket.socket) -> AsyncIterator[Services]:
    async with working_backend(settings) as backend, _reranker(settings, backend) as reranker:
        precise_price = (
            3 * settings.search_price if settings.precise_price is None else settings.precise_price
        )
        services = Services(
            backend.db,
            backend.model,
            limits=settings,
            reranker=reranker,
            prices=Prices(settings.search_price, precise_price),
            index_on_commit=settings.index_on == "commit",
            open_sign_up=settings.open_sign_up,
        )
        running = running_app(services, backend.is_ready, settings.cors_origins)
        async with running as app, serving(app, listener):
            if backend.bundled:
                await backend.bundled.loaded.wait()
            yield services


async def serve(settings: Settings, host: str, port: int, *, demo: bool) -> None:
    with listen(host, port) as listener:  # First, so that a port in use costs no download.
        url = local_url(listener)
        if demo or not settings.database_url:  # Otherwise it may have no data folder at all.
            remember(settings, url=url)
        async with running_api(settings, listener) as services:
            log.info("Serving GraphQL at %s/graphql", url)
            if demo:
                await in_thread(show_demo, settings, await prepare_demo(settings, services))
            await forever()


async def work(settings: Settings) -> None:
    async with working_backend(settings):
        log.info("Waiting for books to index")
        await forever()
