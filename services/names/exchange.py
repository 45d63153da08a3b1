"""Names in an export, and putting them back on import."""

from pydantic import BaseModel

from models.books import Book
from models.database import Transaction
from models.names import NameKind
from services.books.locking import LockedBook
from services.errors import Refusal
from services.limits import Limits
from services.messages import Message
from services.names.names import NameList, NewName
from services.reasons import Reason
from services.validation import read_sidecar

MOST_EXPLAINED = 10


class Entry(BaseModel):
    name: str
    kind: NameKind | None = None
    aliases: list[str] = []
    excluding: list[str] = []


class Exported(BaseModel):
    names: list[Entry]


async def export_names(tx: Transaction, book: Book) -> str | None:
    """Return them as JSON, or None if there are none."""
    names = (await NameList.of(tx, book)).by_id.values()
    entries = [Entry.model_validate(name, from_attributes=True) for name in names]
    return Exported(names=entries).model_dump_json(indent=1) if entries else None


async def import_names(
    locked: LockedBook, path: str, content: str, limits: Limits
) -> list[Message]:
    """Add to the book's names, and take nothing away. Say which were left out, and why."""
    entries = read_sidecar(Exported, path, content).names
    limits.check("max_book_names", len(entries), Reason.TOO_MANY_NAMES)
    names, left_out = await NameList.of(locked.tx, locked.book), []
    for entry in entries:
        kind = None if names.holder_of(entry.name) else entry.kind
        try:
            names.put(NewName(entry.name, kind, entry.aliases, entry.excluding), limits)
        except Refusal as refusal:
            left_out.append(
                Message.of(Reason.NAME_LEFT_OUT, name=entry.name[:100], why=refusal.why)
            )
    await names.save(locked, limits)
    put_back = Message.of(
        Reason.NAMES_PUT_BACK, count=len(entries) - len(left_out), total=len(entries)
    )
    return [put_back, *left_out[:MOST_EXPLAINED]]
