"""A book's row in `book_indexes`: its lock, its totals and its next job."""

from sqlalchemy import func, select

from models.books import Book
from models.database import Transaction
from models.index import BookIndex, Piece
from services.indexing.jobs import Turn, enqueue
from services.indexing.vectors import is_pending


async def lock_index(tx: Transaction, book_id: str) -> BookIndex | None:
    row = select(BookIndex).filter_by(book_id=book_id).with_for_update(key_share=True)
    return await tx.scalar(row)


async def take_stock(tx: Transaction, book: Book, *, wanted: bool) -> None:
    """After a book's passages have changed."""
    index = await tx.get_one(BookIndex, (book.team_id, book.id))
    count = select(func.count(Piece.passage_id.distinct())).filter_by(book_id=book.id)
    index.paragraphs = (await tx.scalars(count.where(Piece.present))).one()
    index.wanted = index.wanted or wanted
    await carry_on(tx, index)


async def start(tx: Transaction, book_id: str) -> None:
    """For a search, which is what a deferred index waits for. Harmless if it is under way."""
    if index := await tx.scalar(select(BookIndex).filter_by(book_id=book_id)):
        index.wanted = True
        await tx.flush()
        await enqueue(tx, [Turn(index.book_id, index.team_id, index.turn)])


async def carry_on(tx: Transaction, index: BookIndex) -> None:
    """Queues the book if there is work to do, and otherwise records that it has been complete."""
    if not await tx.scalar(select(select(Piece.start).where(is_pending(index.book_id)).exists())):
        index.was_complete = index.was_complete or index.paragraphs > 0
    elif index.wanted:
        await enqueue(tx, [Turn(index.book_id, index.team_id, index.turn)])
