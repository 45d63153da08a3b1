"""Keeps a question that was put to a knowledge book, for a team that has asked for that."""

import hashlib
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy import ARRAY, Text, func, literal, select

from models.database import Database
from models.identities import Caller
from services.indexing.status import IndexedBook
from services.search.hits import Hit
from services.text.characters import HAN_RUN, unwrap

# Under these, the bundled model's best hit is seldom an answer: see docs/performance.md.
WEAK, WEAK_IN_CHINESE = 0.64, 0.72

log = logging.getLogger(__name__)


class Asked(NamedTuple):
    text: str
    model_id: int
    vector: ArrayLike
    is_repeat: bool


async def keep_question(
    db: Database, caller: Caller, asked: Asked, books: Sequence[IndexedBook], hits: Sequence[Hit]
) -> str | None:
    """Returns its id. The same words to one book on one day are one question."""
    weak, text = WEAK_IN_CHINESE if HAN_RUN.search(asked.text) else WEAK, unwrap(asked.text)
    keeping, strong = (
        [book.id for book in books if book.keeps_questions],
        [hit for hit in hits if hit.score >= weak],
    )
    if strong and strong[0].book_id not in keeping:
        return None  # A manuscript answered it.
    book_id = next((hit.book_id for hit in hits if hit.book_id in keeping), keeping[0])
    same = f"{book_id} {datetime.now(UTC):%F} {text.casefold()}"
    question_id = f"qu_{hashlib.sha256(same.encode()).hexdigest()[:24]}"
    vector = np.asarray(asked.vector, np.float16).tobytes()
    found = literal([hit.file_id for hit in strong if hit.book_id in keeping], ARRAY(Text))
    keep = func.keep_question(question_id, book_id, text, asked.model_id, vector, not strong, found)
    try:
        if not asked.is_repeat:
            async with db.transaction(caller) as tx:
                await tx.execute(select(keep))
    except Exception as error:  # The answer has been paid for, and must not be lost over this.
        log.warning("A question was not kept: %s", type(error).__name__)
        return None
    return question_id
