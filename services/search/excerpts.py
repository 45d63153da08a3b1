"""What the reranker reads of a hit: its best part, after its synopsis or the lines before it."""

from collections.abc import Sequence

from sqlalchemy import ARRAY, BigInteger, any_, bindparam, func, select
from sqlalchemy.dialects.postgresql import aggregate_order_by
from sqlalchemy.orm import aliased

from models.base import TokenType
from models.database import Runner
from models.direct import Statement
from models.index import Passage
from models.synopses import Synopsis
from services.search.hits import Hit
from services.text.chunks import characters_weighing, model_text, weight

# Han counts 3.
LONGEST, LONGEST_SYNOPSIS, ENOUGH_TO_STAND_ALONE = 1800, 600, 700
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


async def in_context(tx: Runner, team_id: str, hits: Sequence[Hit]) -> list[str]:
    books, ids = list({hit.book_id for hit in hits}), [hit.id for hit in hits]
    rows = await BACKGROUNDS.rows(tx, team=team_id, books=books, ids=ids)
    backgrounds = {passage_id: (synopsis, before or ()) for passage_id, synopsis, before in rows}
    return [excerpt(hit, *backgrounds.get(hit.id, (None, ()))) for hit in hits]


def excerpt(hit: Hit, synopsis: str | None = None, before: Sequence[str] = ()) -> str:
    if synopsis:
        lead = synopsis[: characters_weighing(synopsis, LONGEST_SYNOPSIS)]
    else:
        lead = model_text("\n".join(before))
        room = characters_weighing(lead, ENOUGH_TO_STAND_ALONE - weight(hit.prose))
        lead = lead[-room:] if room > 0 else ""
    return model_text(f"{model_text(lead)} {hit.excerpt(LONGEST - weight(lead)).strip('…')}")
