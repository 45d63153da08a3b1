"""Stores what an import gave, which is the base of the next one's merge."""

from dataclasses import replace
from typing import Any

from models.base import new_token
from models.books import Content, FileVersion, ImportedFile
from models.bulk import insert_all
from services.books.storage import room_for
from services.commits.steps import Committer, Outcome
from services.importing.pairing import Part
from services.importing.updating import Update


async def record_import(
    committer: Committer, update: Update, outcome: Outcome, message: str
) -> Outcome:
    """A text takes room only if the book has another. That needs a commit, if there is none yet."""
    tx, book, identified = committer.tx, committer.book, update.pairing.identified
    number, rows, texts = book.head_number + (outcome.commit is None), [], []
    for parts in update.pairing.parts.values():
        source = parts[0].source
        earlier = identified.earlier(source)
        about = {
            "source_id": earlier.id if earlier else new_token("so"),
            "folder": identified.manuscript.folder,
            "source_path": source.path,
            "is_split": source.is_split,
            "is_lacking": False,
        }
        for part in parts:
            if file_id := _file_of(part, update, outcome):
                written_in = await _stored_in(part, update, number)
                row = about | {"file_id": file_id, "path": part.path, "written_in": written_in}
                own = earlier.own(file_id) if earlier and file_id not in earlier.removed else None
                if own is None or any(getattr(own, name) != row[name] for name in row):
                    rows.append(row)
                if written_in == -number:
                    texts.append({"file_id": file_id, "text": part.text})
    rows += _lacking(update, outcome)
    key, user_id = (
        {"team_id": book.team_id, "book_id": book.id},
        committer.permissions.caller.user_id,
    )
    if texts:
        outcome = replace(outcome, commit=outcome.commit or await committer.record(message, []))
        size = sum(len(one["text"].encode()) for one in texts)
        async with room_for(tx, book.team_id, size, committer.limits):
            await tx.execute(
                insert_all(Content, texts, written_in=-number, importer_id=user_id, **key)
            )
    if rows:
        made = {
            "id": new_token("im"),
            "user_id": user_id,
            "commit_number": number if outcome.commit else 0,
        }
        await tx.execute(insert_all(ImportedFile, rows, **made, **key))
    return outcome


def _file_of(part: Part, update: Update, outcome: Outcome) -> str | None:
    """The token of the part's file. None if it is withheld from the caller, or erased."""
    if edit := update.edits.get(part.path):
        return None if outcome.skips(edit) else edit.file_id
    return part.file.file_id if part.file and not part.file.erased else None


async def _stored_in(part: Part, update: Update, number: int) -> int:
    """The `written_in` of a content that has the part's text, or is to have it."""
    edit, texts = update.edits.get(part.path), update.pairing.identified.bases.texts
    if edit and edit.content == part.text:
        return number
    for stored in (update.chosen.get(part.file.file_id), part.file) if part.file else ():
        if stored and await texts.of(stored) == part.text:
            return stored.written_in
    return -number


def _lacking(update: Update, outcome: Outcome) -> list[dict[str, Any]]:
    """A row for each file that the caller's copy has lost, so that they are not asked twice."""
    deleted = {edit.file_id for edit in update.deletions if not outcome.skips(edit)}
    is_complete = all(part.path in update.edits for part in update.pairing.all_parts())

    def is_settled(file: FileVersion, was_own: bool) -> bool:
        if file.erased:
            return is_complete
        return file.file_id in deleted or (was_own and not file.marked)

    return [
        {
            name: getattr(earlier.own_or_last(file.file_id), name)
            for name in ("source_id", "folder", "source_path", "is_split", "file_id", "path")
        }
        | {"is_lacking": True, "written_in": file.written_in}
        for file, earlier in update.pairing.lacking.items()
        if earlier
        and file.file_id not in earlier.removed
        and is_settled(file, earlier.own(file.file_id) is not None)
    ]
