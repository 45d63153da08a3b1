"""Find and replace over a book, as one commit."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sqlalchemy import select

from models.books import Commit, File, FileVersion
from models.identities import Caller
from services.books.contents import content_key, in_batches, open_sizes, read_open_contents
from services.books.files import commit_at, format_in, tree_at
from services.commits.changes import Change
from services.commits.commits import Commits
from services.commits.operations import Intent
from services.commits.steps import Committer
from services.deadline import Deadline
from services.limits import Limits
from services.paging import Page, PageRequest
from services.reasons import Reason
from services.text.formats import Format
from services.text.replacing import (
    FileReplacement,
    LinkedText,
    NearMiss,
    Replacer,
    Spot,
    Substitution,
)
from services.validation import check_alternatives, check_query, check_storable


class Replaced(NamedTuple):
    version: FileVersion
    spot: Spot


@dataclass(frozen=True)
class Replacement:
    files: dict[FileVersion, FileReplacement]  # In reading order.
    near_misses: Counter[NearMiss]
    skipped: list[str]  # Every confidential file: whether one has a match is confidential too.
    base: Commit | None  # The commit that was searched.
    commit: Commit | None

    @property
    def count(self) -> int:
        return sum(file.count for file in self.files.values())

    async def page(self, request: PageRequest, limits: Limits) -> Page[Replaced]:
        return await asyncio.to_thread(
            Page.of_list, "replacements", self._part, self.count, request, limits
        )

    def _part(self, wanted: slice) -> Iterator[Replaced]:
        start, stop = wanted.start, wanted.stop
        for version, file in self.files.items():
            if start < file.count and stop > 0:
                for spot in file.spots(slice(max(0, start), stop)):
                    yield Replaced(version, spot)
            start, stop = start - file.count, stop - file.count


@dataclass(frozen=True)
class Replacing:
    commits: Commits

    async def replace(
        self,
        caller: Caller,
        intent: Intent,
        wanted: Substitution,
        deadline: Deadline,
        *,
        preview: bool,
    ) -> Replacement:
        """With a base commit, it searches that one, and so changes only what a preview showed."""
        # Spaces are worth finding here: two may give way to one.
        check_query(re.sub(r"[^\S\r\n]", "_", wanted.find), self.commits.limits, "find")
        check_alternatives(wanted.alternatives, self.commits.limits)
        check_storable(wanted.replacement, "replacement")
        async with self.commits.editing(caller, intent.book_id) as committer:
            number = await committer.number_of(intent.base_commit_id) or committer.book.head_number
            versions, skipped = await _open_files(committer, number)
            files, near_misses = await _search(committer, versions, wanted, deadline)
            commit = None
            if files and not preview:
                changes = await asyncio.to_thread(_changes, files, intent.merge)
                message = f"Find and replace in {', '.join(one.path for one in list(files)[:5])}"
                message += "…" if len(files) > 5 else ""
                commit = await committer.commit(intent.message or message, changes, number)
            base = await commit_at(committer.tx, committer.book, number) if number else None
        return Replacement(files, near_misses, skipped, base, commit)


async def _open_files(committer: Committer, number: int) -> tuple[list[FileVersion], list[str]]:
    """Those that have been open from that commit on, and the paths of the rest."""
    tree = await tree_at(committer.tx, committer.book, number)
    files = select(File.id).filter_by(team_id=committer.book.team_id, book_id=committer.book.id)
    closed = set(
        await committer.tx.scalars(files.where(File.confidential | (File.flipped_in > number)))
    )
    versions = sorted(tree.values(), key=lambda version: version.reading_order)
    return (
        [version for version in versions if version.file_id not in closed],
        [version.path for version in versions if version.file_id in closed],
    )


async def _search(
    committer: Committer, versions: list[FileVersion], wanted: Substitution, deadline: Deadline
) -> tuple[dict[FileVersion, FileReplacement], Counter[NearMiss]]:
    limits, found, near_misses, count, size = committer.limits, {}, Counter[NearMiss](), 0, 0
    replacer = await asyncio.to_thread(Replacer, wanted)
    sizes = await open_sizes(committer.tx, list(map(content_key, versions)))
    for batch in in_batches(versions, lambda version: sizes[content_key(version)]):
        texts = await read_open_contents(committer.tx, list(map(content_key, batch)))
        for version in batch:
            key, room = content_key(version), limits.max_commit_replacements - count
            file_format = format_in(committer.book, version.path)
            file, text = await asyncio.to_thread(_prepare, texts[key], version.path, file_format)
            await deadline.run(partial(file.search, text, replacer, room))
            near_misses += file.near_misses
            if file.count:
                found[version] = file
                count += file.count
                size += sizes[key] + file.growth
                limits.check("max_commit_replacements", count, Reason.TOO_MANY_REPLACEMENTS, "find")
                limits.check("max_commit_bytes", size, Reason.COMMIT_TOO_LARGE, "find")
    return found, near_misses


def _prepare(content: str, path: str, file_format: Format) -> tuple[FileReplacement, LinkedText]:
    file = FileReplacement(content, path, file_format)
    return file, LinkedText(file.text)


def _changes(files: dict[FileVersion, FileReplacement], merge: bool) -> list[Change]:
    return [Change(version.path, file.result(), merge=merge) for version, file in files.items()]
