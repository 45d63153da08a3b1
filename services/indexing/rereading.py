"""Reads again, in the background, the files that an earlier release indexed."""

import asyncio
import logging
from collections.abc import AsyncIterator

from sqlalchemy import select

from models.books import Content, FileVersion
from models.database import Database
from models.identities import WORKER
from models.index import BookIndex, Passage
from services.books.contents import open_text
from services.books.locking import locked_index
from services.indexing.bookkeeping import carry_on
from services.indexing.passages import FileText, update_outdated
from services.text.formats import Format, format_of

RETRY_SECONDS = 30
IS_OUTDATED = Passage.outdated & Passage.until.is_(None)

log = logging.getLogger(__name__)


async def reread_outdated_files(db: Database) -> None:
    """Only a migration leaves a file outdated, so the work ends when none is left."""
    while True:
        try:
            if all([await _reread(db, *file) async for file in _outdated_files(db)]):
                return
        except Exception as error:
            log.debug("Outdated files could not be listed: %r", error)
        await asyncio.sleep(RETRY_SECONDS)


async def _outdated_files(db: Database) -> AsyncIterator[tuple[str, str, str]]:
    """Yield each one's team, book and id. The worker sees one team's passages at a time."""
    async with db.transaction(WORKER) as tx:
        teams = (await tx.scalars(select(BookIndex.team_id).distinct())).all()
    for team_id in teams:
        files = select(Passage.book_id, Passage.file_id).filter_by(team_id=team_id).distinct()
        async with db.transaction(WORKER.in_team(team_id)) as tx:
            found = (await tx.execute(files.where(IS_OUTDATED))).all()
        for book_id, file_id in found:
            yield team_id, book_id, file_id


async def _reread(db: Database, team_id: str, book_id: str, file_id: str) -> bool:
    """Say whether that went well. A file that fails holds up no other."""
    has_values = select(Passage.id).filter_by(file_id=file_id, until=None)
    has_values = has_values.where(Passage.pointer.is_not(None))
    present = select(FileVersion.path, open_text(FileVersion, Content.text), has_values.exists())
    present = present.where(FileVersion.file_id == file_id, FileVersion.standing_at(None))
    try:
        async with locked_index(db, WORKER.in_team(team_id), book_id) as (tx, index):
            path, content, is_json = (await tx.execute(present)).first() or ("", None, False)
            if index and content is not None:  # Unless a commit or another worker has come first.
                kind = Format.STRUCTURED if is_json else format_of(path, in_script_book=False)
                await update_outdated(tx, team_id, book_id, FileText(file_id, content, kind))
                index.arrangement += 1
                await carry_on(tx, index)
    except Exception as error:
        log.warning("Book %s: a file could not be read again: %s", book_id, type(error).__name__)
        return False
    return True
