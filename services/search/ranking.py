"""Ranks a book's paragraphs by their closest piece.

The scan is exact. One approximate index over all teams, filtered to a book, misses most hits.
"""

from dataclasses import dataclass

from sqlalchemy import func, select

from models.books import Book, Commit, FileVersion
from models.database import Transaction
from models.index import Passage, Piece
from services.indexing.client import Vector


@dataclass(frozen=True)
class Hit:
    book_id: str
    file_id: str
    path: str
    commit_id: str
    paragraph: int
    passage: str
    score: float


PATH = (
    select(FileVersion.path)
    .where(FileVersion.file_id == Passage.file_id, FileVersion.standing_at(None))
    .scalar_subquery()
)


async def rank(
    tx: Transaction, team_id: str, book_id: str, model_id: int, question: Vector, limit: int
) -> list[Hit]:
    # Vectors have length 1, so the inner product, which pgvector negates, is the cosine.
    distance = func.min(Piece.embedding.max_inner_product(question)).label("distance")
    closest = await tx.execute(
        select(Piece.passage_id, distance)
        .filter_by(book_id=book_id, model_id=model_id)
        .where(Piece.present, Piece.embedding.is_not(None))
        .group_by(Piece.passage_id)
        .order_by(distance, Piece.passage_id)
        .limit(limit)
    )
    scores = {passage_id: min(1.0, max(0.0, -distance)) for passage_id, distance in closest}

    # One statement, so the commit, paths and § numbers agree even if a commit has just landed.
    head_number = select(Book.head_number).filter_by(id=book_id).scalar_subquery()
    head = select(Commit.id).filter_by(book_id=book_id, number=head_number).scalar_subquery()
    rows = await tx.execute(
        select(Passage.id, Passage.file_id, PATH, head, Passage.number, Passage.text)
        .filter_by(team_id=team_id, book_id=book_id, until=None)
        .where(Passage.id.in_(scores))
    )
    hits = {
        passage_id: Hit(book_id, file_id, path, commit_id, number, text, scores[passage_id])
        for passage_id, file_id, path, commit_id, number, text in rows
    }
    return [hits[passage_id] for passage_id in scores if passage_id in hits]
