"""`pasaje serve` and `pasaje worker`: starts the parts in order, and stops them in reverse."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

from api.app import running_app
from api.metrics import metrics_app
from models.database import Database
from pasaje.database import check_row_security, open_database
from pasaje.demo import prepare_demo, show_demo
from pasaje.http import listen, local_url, serving
from pasaje.lifetime import forever, in_background, in_thread
from pasaje.local_access import remember
from pasaje.model_server.process import ModelProcess, bundled_model
from pasaje.postgres.sharing import sole_server
from pasaje.settings import Settings, revealed
from services.indexing.client import EmbeddingClient, ModelError, ModelServer
from services.indexing.model import Model, Prefixes
from services.indexing.worker import Worker
from services.registry import Services
from services.search.reranker import Reranker
from services.search.semantic import Prices

FIRST_LOOK_SECONDS = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    db: Database
    model: Model
    bundled: ModelProcess | None

    async def is_ready(self) -> bool:
        return (self.bundled is None or self.bundled.loaded.is_set()) and await self.db.answers()


@asynccontextmanager
async def working_backend(
    settings: Settings, *, with_worker: bool = True
) -> AsyncIterator[Backend]:
    """The database, the model, metrics and a worker."""
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(settings))
        await check_row_security(db)
        if settings.metrics_port:
            where = settings.metrics_host, settings.metrics_port, "PASAJE_METRICS_PORT"
            await stack.enter_async_context(
                serving(metrics_app(db), stack.enter_context(listen(*where)))
            )
        bundled, url = None, settings.embedding_url
        if url is None:
            bundled = await stack.enter_async_context(bundled_model(settings))
            url = f"{bundled.url}/v1"
        client = EmbeddingClient(
            url, settings.embedding_model, revealed(settings.embedding_api_key)
        )
        stack.push_async_callback(client.aclose)
        model = Model(
            db, client, Prefixes(settings.embedding_query_prefix, settings.embedding_passage_prefix)
        )
        if not bundled:
            with suppress(ModelError):  # So that the first request finds a change of model known.
                await model.identify(FIRST_LOOK_SECONDS)
        if with_worker:
            await stack.enter_async_context(in_background(Worker(db, model).run()))
        yield Backend(db, model, bundled)


@asynccontextmanager
async def _reranker(settings: Settings, backend: Backend) -> AsyncIterator[Reranker | None]:
    url = settings.rerank_url or (backend.bundled and f"{backend.bundled.url}/v1")
    if not url:
        yield None
        return
    server = ModelServer(
        url.removesuffix("/rerank"), settings.rerank_model, revealed(settings.rerank_api_key)
    )
    async with aclosing(server):
        yield Reranker(server)


@asynccontextmanager
async def running_api(
    settings: Settings, listener: socket.socket, *, with_worker: bool = True
) -> AsyncIterator[Services]:
    async with (
        working_backend(settings, with_worker=with_worker) as backend,
        _reranker(settings, backend) as reranker,
    ):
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


async def serve(settings: Settings, host: str, port: int, *, demo: bool, with_worker: bool) -> None:
    # These come first, so that a refusal costs no download.
    with sole_server(settings), listen(host, port) as listener:
        url = local_url(listener)
        if demo or not settings.database_url:  # Otherwise it may have no data folder at all.
            remember(settings, url=url)
        async with running_api(settings, listener, with_worker=with_worker) as services:
            log.info("Serving GraphQL at %s/graphql", url)
            if demo:
                await in_thread(show_demo, settings, await prepare_demo(settings, services))
            await forever()


async def work(settings: Settings) -> None:
    async with working_backend(settings):
        log.info("Waiting for books to index")
        await forever()
