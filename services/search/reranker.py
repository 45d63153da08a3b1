"""Rescores the best hits with a cross-encoder, through a server's /v1/rerank.

For each hit, the reranker reads the scene's synopsis or the preceding lines, followed by the part
of the hit that best matches the question.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ARRAY, BigInteger, any_, bindparam, func, select
from sqlalchemy.dialects.postgresql import aggregate_order_by
from sqlalchemy.orm import aliased

from models.annotations import Synopsis
from models.base import TokenType
from models.database import Runner, Statement
from models.index import Passage
from services.errors import ModelUnavailable
from services.model_client import ModelError, ModelServer
from services.reasons import Reason
from services.search.hits import Hit
from services.search.ranking import Candidate
from services.text.chunks import characters_for_weight, model_text, weight

# These lengths are in characters, where a Han character counts as 3.
LONGEST_EXCERPT, LONGEST_SYNOPSIS, ENOUGH_TO_STAND_ALONE = 1800, 600, 700
PARAGRAPHS_BEFORE = 4

_EARLIER = aliased(Passage)
_ITS_END = func.right(func.coalesce(_EARLIER.prose, _EARLIER.text), ENOUGH_TO_STAND_ALONE)
BACKGROUNDS = Statement(
    select(
        Passage.id,
        select(Synopsis.text)
        .where(Synopsis.file_id == Passage.file_id)
        .where(Passage.number.between(Synopsis.first_paragraph, Synopsis.last_paragraph))
        .label("synopsis"),
        select(func.array_agg(aggregate_order_by(_ITS_END, _EARLIER.number)))
        .where(_EARLIER.file_id == Passage.file_id, _EARLIER.until.is_(None))
        .where(_EARLIER.number.between(Passage.number - PARAGRAPHS_BEFORE, Passage.number - 1))
        .label("before"),
    ).where(
        Passage.team_id == bindparam("team"),
        Passage.book_id == any_(bindparam("books", type_=ARRAY(TokenType()))),
        Passage.id == any_(bindparam("ids", type_=ARRAY(BigInteger))),
        Passage.until.is_(None),
    )
)

CANDIDATES = 10
RELEVANCE_WEIGHT = 0.2
CALL_SECONDS = 10
# How long to keep retrying while the server downloads its model and replies 503 with Retry-After.
FIRST_USE_SECONDS = 90
# This probe detects a model that returns logits: it scores at least one of the two passages outside
# the range -1 to 1.
PROBE_QUESTION = "What is the capital of France?"
PROBE_PASSAGES = ["Paris is the capital of France.", "Knead the dough for ten minutes."]


async def in_context(tx: Runner, team_id: str, hits: Sequence[Hit]) -> list[str]:
    """Return the text that the reranker reads for each hit."""
    books, ids = list({hit.book_id for hit in hits}), [hit.id for hit in hits]
    rows = await BACKGROUNDS.rows(tx, team=team_id, books=books, ids=ids)
    backgrounds = {passage_id: (synopsis, before or ()) for passage_id, synopsis, before in rows}
    return [excerpt(hit, *backgrounds.get(hit.id, (None, ()))) for hit in hits]


def excerpt(hit: Hit, synopsis: str | None = None, before: Sequence[str] = ()) -> str:
    """Build the text that the reranker reads for one hit.

    The text is the scene's synopsis, or else the end of the preceding paragraphs, followed by the
    part of the hit that best matches the question.
    """
    if synopsis:
        lead = synopsis[: characters_for_weight(synopsis, LONGEST_SYNOPSIS)]
    else:
        lead = model_text("\n".join(before))
        room = characters_for_weight(lead, ENOUGH_TO_STAND_ALONE - weight(hit.prose))
        lead = lead[-room:] if room > 0 else ""
    return model_text(
        f"{model_text(lead)} {hit.excerpt(LONGEST_EXCERPT - weight(lead)).strip('…')}"
    )


class Reranker:
    def __init__(self, server: ModelServer) -> None:
        self._server = server
        self._gives_logits: bool | None = None

    async def rescore(
        self, question: str, hits: Sequence[Hit], excerpts: list[str]
    ) -> list[Candidate]:
        """Blend the reranker's relevance into the hits' scores, and sort by the result.

        Hits past the end of `excerpts` get a relevance of 0, so they stay below the reranked hits.
        """
        relevance = await self._relevance(question, excerpts)
        relevance += [0.0] * (len(hits) - len(relevance))
        rescored = (
            replace(
                hit.as_candidate(),
                score=RELEVANCE_WEIGHT * value + (1 - RELEVANCE_WEIGHT) * hit.score,
            )
            for hit, value in zip(hits, relevance, strict=True)
        )
        return sorted(rescored, key=lambda candidate: -candidate.score)

    async def _relevance(self, question: str, documents: list[str]) -> list[float]:
        """Score documents from 0 to 1, on one scale for all of this server's replies.

        Some servers give logits, as llama.cpp does. Others give probabilities, or cosines that may
        be a little under zero.
        """
        if self._gives_logits is None:
            self._gives_logits = _are_logits(await self._scores(PROBE_QUESTION, PROBE_PASSAGES))
        scores = await self._scores(question, documents)
        self._gives_logits |= _are_logits(scores)
        if self._gives_logits:
            return [(1 + math.tanh(logit / 2)) / 2 for logit in scores]
        return [min(max(score, 0.0), 1.0) for score in scores]

    async def _scores(self, question: str, documents: list[str]) -> list[float]:
        deadline = time.monotonic() + FIRST_USE_SECONDS
        request: dict[str, object] = {"query": question, "documents": documents}
        # The Text Embeddings Inference server has no /v1 in this path, and uses other field names.
        if self._server.url.path in ("/", "/rerank"):
            request |= {"texts": documents, "truncate": True}
        while True:
            try:
                return _in_order(
                    await self._server.post("rerank", request, CALL_SECONDS), len(documents)
                )
            except ModelError as error:
                if error.status != 503 or not 0 < error.retry_after < deadline - time.monotonic():
                    raise ModelUnavailable(
                        Reason.RERANKER_UNAVAILABLE, "precise", cause=str(error)
                    ) from None
                await asyncio.sleep(error.retry_after)


def _are_logits(scores: list[float]) -> bool:
    return any(abs(score) > 1.01 for score in scores)  # A cosine may be rounded to just over 1.


def _in_order(reply: Any, count: int) -> list[float]:
    try:
        items = reply if isinstance(reply, list) else reply.get("results") or reply["data"]
        by_index = {
            one["index"]: float(one.get("relevance_score", one.get("score"))) for one in items
        }
        scores = [by_index[index] for index in range(count)]
    except (ValueError, LookupError, TypeError, AttributeError):
        scores = [math.nan]
    if not all(map(math.isfinite, scores)):
        raise ModelError("its reply is not one score for each passage")
    return scores
