"""Finds a row by its id alone, for Relay's `node` field."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select, tuple_

from models.accounts import AccessToken
from models.annotations import Comment, Note, Thread
from models.books import Commit, Draft, FileVersion
from models.database import Database
from models.identities import Caller
from models.teams import Group, Invitation, LedgerEntry
from services.books.contents import audit_reads

VERSION = re.compile(r"(fl_\w+)@([1-9]\d{0,8})", re.ASCII)
TABLES: dict[str, Any] = {
    **{"at": AccessToken, "cm": Commit, "co": Comment, "dr": Draft},
    **{"gr": Group, "in": Invitation, "le": LedgerEntry, "nt": Note, "th": Thread},
}


@dataclass(frozen=True)
class Nodes:
    db: Database

    async def rows(self, caller: Caller, ids: Collection[str]) -> dict[str, Any]:
        """Return the rows with these ids that the caller may see, keyed by id.

        Users, teams and books are not handled here, since their own services load them.
        """
        by_table = defaultdict[Any, list[str]](list)
        for one in ids:
            by_table[TABLES.get(one.partition("_")[0])].append(one)
        versions = [(m[1], int(m[2])) for m in map(VERSION.fullmatch, by_table.pop(None, [])) if m]
        if not caller.full_access:
            # Row security shows a scoped token its own row only so that it can revoke itself.
            by_table.pop(AccessToken, None)
        found: dict[str, Any] = {}
        async with self.db.transaction(caller) as tx:
            for table, wanted in by_table.items():
                rows = await tx.scalars(select(table).where(table.id.in_(wanted)))
                found |= {row.id: row for row in rows}
            if versions:
                key = tuple_(FileVersion.file_id, FileVersion.since)
                files = await tx.scalars(select(FileVersion).where(key.in_(versions)))
                found |= {row.version_id: row for row in files}
            threads = [row.thread_id for row in found.values() if isinstance(row, Comment)]
            threads += [row.id for row in found.values() if isinstance(row, Thread)]
            if threads:
                about = await tx.scalars(select(Thread.file_id).where(Thread.id.in_(threads)))
                await audit_reads(tx, set(about))
        return found
