"""Starts what `pasaje serve` and `pasaje worker` share: the database, models and workers."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from api.metrics import metrics_app
from models.database import Database, Health
from pasaje.database import check_row_security, open_database
from pasaje.http import listen, serving
from pasaje.lifetime import forever, in_background
from pasaje.model_server.process import ModelProcess, bundled_model
from pasaje.settings import Settings, secret_value
from services.chat import ChatClient
from services.cleanup import keep_sweeping
from services.indexing.model import Model, Prefixes
from services.indexing.passages import reread_outdated_files
from services.indexing.worker import Worker
from services.mail import Mailer, Smtp
from services.model_client import EmbeddingClient, ModelError
from services.scenes.automatic import SynopsisWorker
from services.search.loading import keep_writing_snapshots

IDENTIFY_MODEL_SECONDS = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    db: Database
    model: Model
    bundled: ModelProcess | None
    chat: ChatClient | None

    async def is_ready(self) -> bool:
        has_model = self.bundled is None or self.bundled.loaded.is_set()
        return has_model and await self.db.health() is Health.WELL


def chat_client(settings: Settings) -> ChatClient | None:
    if not settings.chat_url:
        return None
    return ChatClient(settings.chat_url, settings.chat_model, secret_value(settings.chat_api_key))


@asynccontextmanager
async def running_backend(
    settings: Settings, *, with_worker: bool = True, may_replace_model: bool
) -> AsyncIterator[Backend]:
    """Start the database, embedding model, metrics server and, if `with_worker`, the workers."""
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(settings))
        await check_row_security(db)
        await stack.enter_async_context(in_background(db.follow_primary()))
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
            url, settings.embedding_model, secret_value(settings.embedding_api_key)
        )
        stack.push_async_callback(client.aclose)
        prefixes = Prefixes(settings.embedding_query_prefix, settings.embedding_passage_prefix)
        model = Model(
            db,
            client,
            prefixes,
            may_replace=may_replace_model,
            question_seconds=settings.embedding_wait_seconds,
        )
        if not bundled:
            with suppress(ModelError):  # This detects a change of model before the first request.
                await model.identify(IDENTIFY_MODEL_SECONDS)
        await stack.enter_async_context(in_background(model.keep_in_use()))
        if with_worker:
            await stack.enter_async_context(in_background(Worker(db, model).run()))
            await stack.enter_async_context(in_background(keep_sweeping(db)))
            await stack.enter_async_context(in_background(reread_outdated_files(db)))
            await stack.enter_async_context(in_background(keep_writing_snapshots(db)))
        if with_worker and settings.smtp_url:
            assert settings.mail_from
            assert settings.public_url
            smtp = Smtp(settings.smtp_url.get_secret_value(), settings.mail_from)
            await stack.enter_async_context(
                in_background(Mailer(db, smtp, settings.public_url).run())
            )
        if chat := chat_client(settings):
            stack.push_async_callback(chat.aclose)
        if chat and with_worker:
            synopsis_worker = SynopsisWorker(db, chat, settings.synopsis_price)
            await stack.enter_async_context(in_background(synopsis_worker.run()))
        yield Backend(db, model, bundled, chat)


async def work(settings: Settings) -> None:
    """Run `pasaje worker` until it is cancelled."""
    async with running_backend(settings, may_replace_model=False):
        log.info("Waiting for books to index")
        await forever()
