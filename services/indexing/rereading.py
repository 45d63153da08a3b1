"""Reads again, in the background, the files that an earlier release indexed."""

import asyncio
import logging

from sqlalchemy import text

from models.database import Database
from models.identities import WORKER
from services.books.locking import locked_index
from services.indexing.bookkeeping import carry_on
from services.indexing.passages import FileText, update_outdated
from services.text.formats import format_of

RETRY_SECONDS = 30
NEXT_FILE = text("SELECT * FROM next_outdated_file(:after)")
CONTENT = text("SELECT * FROM outdated_content(:file)")

log = logging.getLogger(__name__)


async def reread_outdated_files(db: Database) -> None:
    """Only a migration leaves a file outdated, so the work ends when none is left."""
    while True:
        if await _reread_each(db):
            return
        await asyncio.sleep(RETRY_SECONDS)


async def _reread_each(db: Database) -> bool:
    """Say whether all were read. A file that fails holds up no other."""
    after, all_were_read = "", True
    while True:
        last = after
        try:
            async with db.transaction(WORKER) as tx:
                found = (await tx.execute(NEXT_FILE, {"after": after})).first()
            if found is None:
                return all_were_read
            team_id, book_id, after = found
            await _reread(db, team_id, book_id, after)
        except Exception as error:
            log.warning("A file could not be read again: %s", type(error).__name__)
            all_were_read = False
            if after == last:
                return False


async def _reread(db: Database, team_id: str, book_id: str, file_id: str) -> None:
    async with locked_index(db, WORKER.in_team(team_id), book_id) as (tx, index):
        found = (await tx.execute(CONTENT, {"file": file_id})).first()
        if index and found:  # Unless a commit or another worker has come first.
            file_format = format_of(found.path, in_script_book=found.in_script_book)
            file = FileText(file_id, found.content.decode(), file_format)
            await update_outdated(tx, team_id, book_id, file)
            index.arrangement += 1
            await carry_on(tx, index)
