"""Gives an assistant a long file in pages, and remembers which of them it has read."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert

from models.books import FileVersion, PageRead
from models.database import Database, Transaction
from models.identities import Caller
from models.teams import Role
from services.access import permissions_in
from services.books.files import OpenFile
from services.errors import Invalid
from services.reasons import Reason
from services.text.pages import page_spans
from services.text.sentences import Span

PAGE_WEIGHT = 30_000  # Han counts 3. About 8,000 tokens, which every client takes in one reply.


class FilePage(NamedTuple):
    span: Span
    total: int  # How many pages the file has.


@dataclass(frozen=True)
class FilePages:
    db: Database

    async def read(self, caller: Caller, file: OpenFile, page: int) -> FilePage:
        spans, version = page_spans(file.content, PAGE_WEIGHT), file.version
        if page > len(spans):
            raise Invalid(Reason.PAST_LAST_PAGE, path=version.path, last=len(spans))
        if len(spans) > 1 and not caller.read_only:
            async with self.db.transaction(caller) as tx:
                if (await permissions_in(tx, caller, version.team_id)).role >= Role.WRITER:
                    await _note(tx, caller, version, page)
        return FilePage(spans[page - 1], len(spans))


def page_count(content: str) -> int:
    return len(page_spans(content, PAGE_WEIGHT))


async def pages_read(tx: Transaction, caller: Caller, version: FileVersion) -> int:
    read = select(func.count()).select_from(PageRead).filter_by(**_key(caller, version))
    return await tx.scalar(read.filter_by(written_in=version.written_in)) or 0


async def _note(tx: Transaction, caller: Caller, version: FileVersion, page: int) -> None:
    """Asking for the first page again starts a new reading, as a new conversation would."""
    key = _key(caller, version)
    read = key | {"written_in": version.written_in, "page": page}
    forgotten = delete(PageRead).filter_by(**key)
    if not (page == 1 and await tx.scalar(select(PageRead.page).filter_by(**read))):
        forgotten = forgotten.where(PageRead.written_in != version.written_in)
    await tx.execute(forgotten)
    await tx.execute(insert(PageRead).values(read).on_conflict_do_nothing())


def _key(caller: Caller, version: FileVersion) -> dict[str, str]:
    where = {"team_id": version.team_id, "book_id": version.book_id, "file_id": version.file_id}
    return where | {"token_id": caller.token_id}
