"""Keeps a question that was put to a knowledge book, for a team that has asked for that."""

import hashlib
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy import ARRAY, REAL, BigInteger, Text, cast, func, literal, select

from models.database import Database
from models.identities import Caller
from models.questions import Verdict, VerdictType
from services.indexing.status import IndexedBook
from services.search.hits import Hit
from services.text.characters import unwrap

log = logging.getLogger(__name__)


class Asked(NamedTuple):
    text: str
    model_id: int
    vector: ArrayLike
    is_repeat: bool
    verdict: Verdict | None = None  # A search has none.


async def keep_question(
    db: Database, caller: Caller, asked: Asked, books: Sequence[IndexedBook], hits: Sequence[Hit]
) -> str | None:
    """Return its id. The same words to one book on one day are one question.

    `hits` are a search's best one, or an answer's sources. With NOT_FOUND they are only near.
    """
    keeping, text = [book.id for book in books if book.keeps_questions], unwrap(asked.text)
    found = [] if asked.verdict is Verdict.NOT_FOUND else hits
    if hits and hits[0].book_id not in keeping:
        return None  # It is about a manuscript.
    best = next((hit for hit in hits if hit.book_id in keeping), None)
    book_id = best.book_id if best else keeping[0]
    same = f"{book_id} {datetime.now(UTC):%F} {text.casefold()}"
    question_id = f"qu_{hashlib.sha256(same.encode()).hexdigest()[:24]}"
    keep = func.keep_question(
        *(question_id, book_id, text, asked.model_id),
        np.asarray(asked.vector, np.float16).tobytes(),
        cast(asked.verdict, VerdictType),
        cast(best and best.id, BigInteger),
        cast(best and best.score, REAL),
        literal([hit.file_id for hit in found if hit.book_id in keeping], ARRAY(Text)),
    )
    try:
        if not asked.is_repeat:
            async with db.transaction(caller) as tx:
                await tx.execute(select(keep))
    except Exception as error:  # The answer has been paid for, and must not be lost over this.
        log.warning("A question was not kept: %s", type(error).__name__)
        return None
    return question_id
