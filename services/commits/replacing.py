"""Find and replace over a book, as one commit."""

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import NamedTuple

from sqlalchemy import select

from models.annotations import Name
from models.books import Commit, File, FileVersion
from models.identities import Caller
from services.books.contents import content_key, in_batches, open_sizes, read_open_contents
from services.books.files import commit_at, format_in, tree_at
from services.commits.changes import Change
from services.commits.commits import Commits, Committer
from services.commits.requests import ReplaceRequest
from services.deadline import Deadline
from services.errors import Conflict, Invalid
from services.limits import Limits
from services.names import NameList, NewName
from services.paging import Page, PageRequest
from services.reasons import Reason
from services.text.folding import Script, script_of, written_in
from services.text.names import plain
from services.text.paths import Format
from services.text.replacing import (
    FileReplacement,
    LinkedText,
    NearMiss,
    Pair,
    ReplacementPreview,
    Replacer,
    Substitution,
)
from services.validation import check_alternatives, check_query, check_storable


class Replaced(NamedTuple):
    """One occurrence that is replaced, or would be."""

    version: FileVersion
    spot: ReplacementPreview

    @property
    def id(self) -> str:
        return _occurrence_id(self.version, self.spot.start)


@dataclass(frozen=True)
class Replacement:
    """The result of a find and replace, or of its preview."""

    files: dict[FileVersion, FileReplacement]  # In reading order.
    near_misses: Counter[NearMiss]
    # The paths of all confidential files, since even whether one has a match is confidential.
    skipped: list[str]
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
class FindAndReplace:
    commits: Commits

    async def replace(
        self, caller: Caller, request: ReplaceRequest, deadline: Deadline
    ) -> Replacement:
        """Find and replace across a book, or preview the replacements.

        Given the base commit that a preview returned, replace only the matches found at that
        commit.
        """
        write, wanted, name = request.write, request.substitution, request.name
        limits = self.commits.limits
        _check(wanted, limits)
        async with self.commits.editing(caller, write.book_id) as committer:
            if name is not None:
                names = await NameList.of(committer.tx, committer.book)
                wanted = _rename(names, names.find(name, "name"), wanted, limits)
            number = await committer.number_of(write.base_commit_id) or committer.book.head_number
            versions, skipped = await _open_files(committer, number)
            files, near_misses = await _search(committer, versions, wanted, deadline)
            if request.skip:
                files = await asyncio.to_thread(_without, files, set(request.skip))
            commit = None
            if files and not request.preview:
                if name is not None:
                    await names.save(committer, limits)
                changes = await asyncio.to_thread(_changes, files, write.merge)
                message = f"Find and replace in {', '.join(one.path for one in list(files)[:5])}"
                message += "…" if len(files) > 5 else ""
                commit = await committer.commit(write.message or message, changes, number)
            base = await commit_at(committer.tx, committer.book, number) if number else None
        return Replacement(files, near_misses, skipped, base, commit)


def _check(wanted: Substitution, limits: Limits) -> None:
    # A query of only spaces is allowed here, for instance to replace two with one.
    check_query(re.sub(r"[^\S\r\n]", "_", wanted.find), limits, "find")
    check_alternatives(wanted.alternatives, limits)
    check_alternatives([pair.find for pair in wanted.pairs], limits, "pairs")
    check_alternatives(wanted.excluding, limits, "excluding")
    given = dict.fromkeys([wanted.find, *wanted.alternatives], wanted.replacement)
    for find, replacement in (*given.items(), *map(astuple, wanted.pairs)):
        check_storable(replacement, "replacement")
        if given.setdefault(find, replacement) != replacement:
            raise Invalid(Reason.TWO_REPLACEMENTS, "pairs", phrase=find[:100])


def _rename(names: NameList, name: Name, wanted: Substitution, limits: Limits) -> Substitution:
    """Update `name` in the book's list of names, and return the substitution that renames it.

    The substitution skips the name's excluded phrases and the forms that are not being renamed. The
    old forms remain as aliases, up to the limit on aliases, so that their mentions are still found
    if the commit is undone.
    """
    # A Chinese name may be written in Simplified or Traditional characters, so replace both.
    given = wanted.replacements
    pairs = {
        written_in(script, find): written_in(script, replacement)
        for script in (Script.SIMPLIFIED, Script.TRADITIONAL)
        for find, replacement in given.items()
        if script_of(find) is not Script.NEITHER
    } | given
    sought = set(map(plain, pairs))
    staying = [phrase for phrase in name.phrases if plain(phrase) not in sought]
    excluding = [*map(str.lower, wanted.excluding), *names.forms()[name.id].excluding, *staying]
    new = {find.casefold(): replacement for find, replacement in pairs.items()}
    renamed = [new.get(phrase.casefold(), phrase) for phrase in name.phrases]
    main, *aliases = dict.fromkeys(filter(str.strip, [*renamed, *name.phrases]))
    aliases = aliases[: limits.max_alternatives]
    names.put(NewName(main, name.kind, aliases, name.excluding, replaces=name.id), limits)
    return replace(
        wanted, pairs=[Pair(*pair) for pair in pairs.items()], excluding=excluding, is_rename=True
    )


def _occurrence_id(version: FileVersion, start: int) -> str:
    """Return an id for the occurrence at offset `start`. The id changes if the file's text does."""
    place = f"{version.file_id} {version.written_in} {start}"
    return hashlib.blake2s(place.encode(), digest_size=5).hexdigest()


def _without(
    files: dict[FileVersion, FileReplacement], skip: set[str]
) -> dict[FileVersion, FileReplacement]:
    """Remove the occurrences whose ids are in `skip`. Raise Conflict if an id matches none."""
    count = sum(file.count for file in files.values())
    for version, file in files.items():
        file.leave_out({start for start in file.starts if _occurrence_id(version, start) in skip})
    if count - sum(file.count for file in files.values()) != len(skip):
        raise Conflict(Reason.NO_SUCH_REPLACEMENT, "skip")
    return {version: file for version, file in files.items() if file.count}


async def _open_files(committer: Committer, number: int) -> tuple[list[FileVersion], list[str]]:
    """Return the versions to search at commit `number`, and the paths of the files to skip.

    A file is skipped if it is confidential, or has been at any time since that commit.
    """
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
