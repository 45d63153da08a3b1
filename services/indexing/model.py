"""The embedding model, identified by its name and by its vector for a fixed probe text.

A server can change its model at any moment and keep the name. So the probe is embedded again with
every request, unless the reply names the model's revision, as the bundled server's does.
"""

import asyncio
import itertools
import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, insert, select, text, update

from models.database import Database, Transaction, lock
from models.identities import WORKER
from models.index import BookIndex, EmbeddingModel
from services.errors import Message, ModelUnavailable, TooLarge
from services.indexing.chunks import CURRENT_MODEL, NO_MODEL_YET
from services.indexing.jobs import enqueue
from services.model_client import (
    MAX_BATCH,
    EmbeddingClient,
    InputRefused,
    ModelError,
    UnusableVector,
    Vector,
    back_off,
)
from services.reasons import Reason

PROBE = "Pasaje asks which model answers. ¿Qué modelo responde? 哪个模型在回答？"
SAME_MODEL_COSINE = 0.98  # The same model gives slightly different vectors on different processors.
# This allows time to load the model, since Ollama stops loading if its client disconnects.
PROBE_SECONDS = 60
COLD_AFTER_SECONDS = 240  # Ollama unloads a model after five idle minutes.
# How long the installation's model must be unused before a waiting process replaces it. After
# PostgreSQL restarts, the processes that use the model retake their locks sooner than this.
ABSENCE_SECONDS = 3
IN_USE = "hashtextextended('the model is in use', 0)"
# Keepalives let PostgreSQL release the lock of a machine that has died.
HOLD_IN_USE = f"SET tcp_keepalives_idle = 30; SELECT pg_advisory_lock_shared({IN_USE})"
IS_UNUSED = text(f"SELECT pg_try_advisory_xact_lock({IN_USE})")
RETRY_PAUSE_SECONDS = 0.2

log = logging.getLogger(__name__)


class OtherModel(ModelError):
    """Raised when this process's embedding model differs from the installation's."""


class Prefixes(NamedTuple):
    """The prefixes that some models need to tell a question from a passage."""

    question: str = ""
    passage: str = ""


@dataclass(frozen=True)
class ModelIdentity:
    """A model's row id, its vector for the probe, and the revision that its server reports."""

    id: int
    probe: Vector
    revision: str | None


class Model:
    """Embeds text, and notices when the server's model changes."""

    def __init__(
        self,
        db: Database,
        client: EmbeddingClient,
        prefixes: Prefixes,
        *,
        may_replace: bool,
        question_seconds: float,
    ) -> None:
        """Set up the model.

        With `may_replace`, this model replaces the installation's current model if no running
        process uses that model.
        """
        self._db, self._client, self._prefixes = db, client, prefixes
        self.question_seconds, self._last_call = question_seconds, time.monotonic()
        self._probe = prefixes.passage + PROBE
        self._known: ModelIdentity | None = None
        self._may_replace, self._identified = may_replace, asyncio.Event()
        self.is_mismatched, self._unused_since = False, math.inf

    @property
    def batch_size(self) -> int:
        return MAX_BATCH - self._needs_probe

    @property
    def _needs_probe(self) -> bool:
        return self._known is None or self._known.revision is None

    async def keep_in_use(self) -> None:
        """Wait until the model answers, then hold an advisory lock that marks it as in use.

        The lock stops a newer process from replacing the installation's model.
        """
        for attempt in itertools.count():
            if self._identified.is_set():
                break
            try:
                await self.identify(PROBE_SECONDS)
            except Exception as error:
                if attempt == 0 and not self.is_mismatched:
                    log.warning("The embedding model is not available yet: %s", error)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._identified.wait(), back_off(attempt))
        while True:
            try:
                await self._hold_the_lock()
            except Exception as error:
                log.warning("The lock on the model could not be taken: %s", type(error).__name__)
            await asyncio.sleep(1)

    async def _hold_the_lock(self) -> None:
        async with self._db.direct_connection() as connection:
            ended = asyncio.Event()
            connection.add_termination_listener(lambda _: ended.set())
            await connection.execute(HOLD_IN_USE)
            await ended.wait()

    async def identify(self, seconds: float) -> int:
        """Ask the server which model it runs, make that the current one, and return its id."""
        (probe,), revision = await self._client.embed([self._probe], seconds)
        return await self._register(probe, revision)

    async def embed_passages(self, texts: list[str], seconds: float) -> tuple[int, list[Vector]]:
        """Embed passages, and return the model's id with the vectors."""
        return await self._embed([self._prefixes.passage + text for text in texts], seconds)

    async def embed_question(self, question: str, expected_model: int) -> tuple[int, Vector]:
        is_cold = time.monotonic() - self._last_call > COLD_AFTER_SECONDS and self._needs_probe
        try:
            async with asyncio.timeout(max(self.question_seconds, PROBE_SECONDS * is_cold)):
                model_id, vector = await self._embed_with_retry(self._prefixes.question + question)
                if model_id != expected_model:  # Another process may have adopted a new model.
                    await self.identify(PROBE_SECONDS)
        except OtherModel:
            raise ModelUnavailable(Reason.MODEL_MISMATCH) from None
        except (ModelError, TimeoutError) as error:
            # Reset the idle timer, so that a server that hangs gets the long timeout only once.
            self._last_call = time.monotonic()
            raise ModelUnavailable(
                Reason.MODEL_UNAVAILABLE, cause=str(error) or "it is too slow"
            ) from None
        self._last_call = time.monotonic()
        return model_id, vector

    async def _embed(self, texts: list[str], seconds: float) -> tuple[int, list[Vector]]:
        if self._known is None:
            await self.identify(seconds)
        before = self._known
        assert before
        # Some servers accept only one text in a request.
        has_probe = self._needs_probe and len(texts) > 1
        vectors, revision = await self._client.embed(texts + [self._probe] * has_probe, seconds)
        self._last_call = time.monotonic()
        if has_probe or revision is None or revision != before.revision:
            if has_probe:
                probe = vectors.pop()
            else:
                (probe,), revision = await self._client.embed([self._probe], seconds)
            if not _is_same(probe, before.probe) or len(probe) != len(vectors[0]):
                await self._register(probe, revision)
                raise ModelError("it has just become another model")
        return before.id, vectors

    async def _embed_with_retry(self, question: str) -> tuple[int, Vector]:
        try:
            return await self._embed_one(question)
        except UnusableVector:
            raise
        except InputRefused:
            # This raises if the server refuses even the probe, in which case the question is not at
            # fault.
            await self.identify(PROBE_SECONDS)
            raise TooLarge(Reason.QUESTION_REFUSED, "query") from None
        except ModelError as error:
            if error.retry_after >= self.question_seconds or self.is_mismatched:
                raise
            await asyncio.sleep(max(error.retry_after, RETRY_PAUSE_SECONDS))
            return await self._embed_one(question)

    async def _embed_one(self, question: str) -> tuple[int, Vector]:
        """Embed a question, with the probe in the same call if needed and the server allows it."""
        known = self._known
        if self._needs_probe:
            with suppress(InputRefused):
                both, revision = await self._client.embed([question, self._probe], PROBE_SECONDS)
                if known and _is_same(both[1], known.probe):
                    return known.id, both[0]
                return await self._register(both[1], revision), both[0]
        model_id, (vector,) = await self._embed([question], PROBE_SECONDS)
        return model_id, vector

    async def _register(self, probe: Vector, revision: str | None) -> int:
        """Find or add the model that gave this probe vector, make it current, and return its id."""
        name = f"{self._client.model or ''} {self._prefixes.passage}".strip()
        async with self._db.transaction(WORKER) as tx:
            await lock(tx, "adopt a model")
            model_id = await _find(tx, name, probe)
            current_id = await tx.scalar(select(CURRENT_MODEL))
            if model_id is None or model_id != current_id:
                if current_id != NO_MODEL_YET and self._known is None:
                    await self._check_may_replace(tx)
                model_id = await _adopt(tx, model_id, name, probe)
        self._known, self.is_mismatched = ModelIdentity(model_id, probe, revision), False
        self._identified.set()
        return model_id

    async def _check_may_replace(self, tx: Transaction) -> None:
        """Raise OtherModel unless this process may replace the installation's model."""
        if not (self._may_replace and await tx.scalar(IS_UNUSED)):
            self._unused_since = math.inf
        elif not self.is_mismatched or time.monotonic() - self._unused_since > ABSENCE_SECONDS:
            return
        else:
            self._unused_since = min(self._unused_since, time.monotonic())
        if not self.is_mismatched:
            log.error("%s", Message.of(Reason.MODEL_MISMATCH))
        self.is_mismatched = True
        raise OtherModel("it is not the installation's model")


def _is_same(probe: Vector, other: Vector | list[float]) -> bool:
    return len(probe) == len(other) and np.dot(probe, other) >= SAME_MODEL_COSINE


async def _find(tx: Transaction, name: str, probe: Vector) -> int | None:
    namesakes = await tx.execute(
        select(EmbeddingModel.id, EmbeddingModel.probe).filter_by(name=name)
    )
    return next((model_id for model_id, known in namesakes if _is_same(probe, known)), None)


async def _adopt(tx: Transaction, model_id: int | None, name: str, probe: Vector) -> int:
    now = {"adopted_at": func.clock_timestamp()}
    if model_id is None:
        added = insert(EmbeddingModel).values(name=name, probe=probe, **now)
        model_id = (await tx.scalars(added.returning(EmbeddingModel.id))).one()
    else:
        await tx.execute(update(EmbeddingModel).filter_by(id=model_id).values(now))
    await enqueue(tx, BookIndex.wanted.is_(True))
    return model_id
