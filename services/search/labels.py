"""Reads files' present titles, and the tags and status in their front matter."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ARRAY, LargeBinary, any_, bindparam, func, select

from models.base import TokenType
from models.books import Content, FileVersion
from models.database import Database, Statement
from models.identities import Caller
from models.index import PROSE, Passage
from services.books.contents import content_subquery
from services.text import headings
from services.text.characters import unwrap
from services.text.front_matter import LONGEST, START, Labels
from services.text.paths import Format, format_of

# Look for a title only in this many paragraphs, which allows for hidden ones such as front matter.
MOST_HIDDEN = 100

# This selects the start of each current file. A current version is never compressed, and a
# confidential file gives NULL.
HEADS = Statement(
    select(
        FileVersion.file_id,
        FileVersion.path,
        content_subquery(FileVersion, func.substr(Content.text, 1, LONGEST, type_=LargeBinary)),
    ).where(
        FileVersion.file_id == any_(bindparam("file_ids", type_=ARRAY(TokenType()))),
        FileVersion.current_at(None),
    )
)
_SHOWN = (
    select(
        Passage.file_id,
        func.split_part(Passage.headings, "\n", 1).label("heading"),
        func.left(PROSE, headings.LONGEST_HEADING + 1).label("opening"),
        func.row_number()
        .over(partition_by=Passage.file_id, order_by=Passage.number)
        .label("place"),
    )
    .where(Passage.file_id == any_(bindparam("file_ids", type_=ARRAY(TokenType()))))
    .where(Passage.until.is_(None), Passage.pointer.is_(None))
    .where(Passage.number <= MOST_HIDDEN, PROSE != "")
    .subquery()
)
OPENINGS = Statement(select(_SHOWN).where(_SHOWN.c.place <= 3).order_by(_SHOWN.c.place.desc()))


@dataclass(frozen=True)
class FileLabels:
    db: Database

    async def of_files(self, caller: Caller, file_ids: Collection[str]) -> dict[str, Labels]:
        """Read each file's labels from its front matter, leaving out the files that have none."""
        rows = (
            await HEADS.rows(self.db.autocommit(caller), file_ids=list(file_ids))
            if file_ids
            else []
        )
        heads = {
            file_id: text
            for file_id, path, head in rows
            if head
            and format_of(path, in_script_book=False) is Format.MARKDOWN
            and START.match(text := head.decode(errors="ignore"))
        }
        return await asyncio.to_thread(_read, heads) if heads else {}

    async def titles(self, caller: Caller, file_ids: Collection[str]) -> dict[str, str]:
        """Return each file's title: from its front matter, an opening heading or a short line."""
        rows = await OPENINGS.rows(self.db.autocommit(caller), file_ids=list(file_ids))
        lines = {row["file_id"]: unwrap(row["opening"]) for row in rows}
        labels = await self.of_files(caller, file_ids)
        return (
            {file_id: line for file_id, line in lines.items() if headings.is_like_a_title(line)}
            | {row["file_id"]: row["heading"] for row in rows if row["heading"]}
            | {file_id: one.title for file_id, one in labels.items() if one.title}
        )


def _read(heads: dict[str, str]) -> dict[str, Labels]:
    return {file_id: labels for file_id, head in heads.items() if (labels := Labels.of(head))}
