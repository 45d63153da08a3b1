"""Replaces strings in files, in one commit, and tells what each replacement did."""

import asyncio
import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from models.books import Commit, FileVersion
from models.identities import Caller
from services.books.contents import read_content
from services.books.files import file_at, format_in
from services.commits.changes import Change
from services.commits.commits import Commits
from services.commits.requests import StringEdit, WriteRequest
from services.deadline import Deadline
from services.errors import Invalid, NotFound
from services.limits import Limits
from services.reasons import Reason
from services.text.chunks import Span
from services.text.layout import Layout
from services.text.matching import DeadlineCheck, occurrences, with_endings_of
from services.text.paths import Format
from services.text.sketches import SketchedText
from services.text.wrapping import WrappedText

MOST_EDITS = 100
MOST_PLACES = 20  # The most places that a result or a refusal lists.
CONTEXT = 60


class ChangedText(NamedTuple):
    paragraph: int  # The paragraph's number just before this edit.
    before: str
    found: str
    after: str


@dataclass(frozen=True)
class Applied:
    """What one string edit replaced, and the matches that it did not replace."""

    edit: StringEdit
    version: FileVersion
    count: int
    places: list[ChangedText]
    left: int  # How many matches lie outside the paragraph that the edit specified.
    paragraphs_left: list[int]


@dataclass(frozen=True)
class StringEdits:
    commits: Commits

    async def apply(
        self, caller: Caller, write: WriteRequest, edits: Sequence[StringEdit], deadline: Deadline
    ) -> tuple[Commit, list[Applied]]:
        """Apply edits in order, each to the result of the last. All are made, or none is."""
        if not 1 <= len(edits) <= MOST_EDITS:
            raise Invalid(Reason.EDIT_COUNT, "edits", amount=len(edits), limit=MOST_EDITS)
        async with self.commits.editing(caller, write.book_id) as committer:
            tx, book, limits = committer.tx, committer.book, committer.limits
            base = await committer.number_of(write.base_commit_id)
            texts, applied = dict[str, str](), list[Applied]()
            for edit in edits:
                version = await file_at(tx, book, edit.path, base)
                if version.path not in texts:
                    texts[version.path] = await read_content(tx, committer.permissions, version)
                file_format = format_in(book, version.path)
                step = await asyncio.to_thread(
                    EditInProgress, edit, version, texts[version.path], file_format, limits
                )
                await deadline.run(partial(step.find, sum(one.count for one in applied)))
                texts[version.path], done = await asyncio.to_thread(step.result)
                applied.append(done)
                size = sum(map(len, texts.values()))
                limits.check("max_commit_bytes", size, Reason.COMMIT_TOO_LARGE, "edits")
            changes = [Change(path, text, merge=write.merge) for path, text in texts.items()]
            message = write.message or f"Edit {', '.join(list(texts)[:5])}"
            return await committer.commit(message, changes, base), applied


class EditInProgress:
    """One string edit of one text. Call `find`, and then `result`."""

    def __init__(
        self,
        edit: StringEdit,
        version: FileVersion,
        content: str,
        file_format: Format,
        limits: Limits,
    ) -> None:
        if not edit.old:
            raise Invalid(Reason.OLD_STRING_EMPTY, "oldString")
        self._edit, self._version, self._format, self._limits = edit, version, file_format, limits
        self._old, self._new = (with_endings_of(content, text) for text in (edit.old, edit.new))
        self._text, self._layout = SketchedText(content), Layout(content, file_format)
        # Paragraphs are found now, so that the scan's time does not grow with their number.
        self._paragraph_starts = [start for start, _ in self._layout.spans]
        self._chosen: list[Span] = []
        self._elsewhere: list[Span] = []  # The first few matches outside the specified paragraph.
        self._left = 0

    def find(self, replaced_before: int, check: DeadlineCheck) -> None:
        edit, chosen = self._edit, self._chosen
        for span in occurrences(self._text, self._layout, self._old, check):
            if edit.paragraph not in (None, self._paragraph_of(span)):
                self._left += 1
                if self._left <= MOST_PLACES:
                    self._elsewhere.append(span)
            elif not (edit.everywhere and chosen and span[0] < chosen[-1][1]):
                chosen.append(span)
                count = replaced_before + len(chosen)
                self._limits.check(
                    "max_commit_replacements", count, Reason.TOO_MANY_REPLACEMENTS, "oldString"
                )
                if not edit.everywhere and len(chosen) > MOST_PLACES:
                    break
        if not chosen:
            text = self._old[:80]
            raise NotFound(Reason.OLD_STRING_NOT_FOUND, "oldString", path=edit.path, text=text)
        if len(chosen) > 1 and not edit.everywhere:
            raise self._ambiguous()

    def result(self) -> tuple[str, Applied]:
        layout, chosen, path = self._layout, self._chosen, self._version.path
        size = len(layout.content) + sum(len(self._new) - (stop - start) for start, stop in chosen)
        self._limits.check("max_file_bytes", size, Reason.FILE_TOO_LARGE, path=path)
        splices = [(span, self._new) for span in chosen]
        content = WrappedText(layout, path, self._format).with_splices(splices)
        places = [_place(layout, span) for span in chosen[:MOST_PLACES]]
        elsewhere = list(dict.fromkeys(map(self._paragraph_of, self._elsewhere)))
        applied = Applied(self._edit, self._version, len(chosen), places, self._left, elsewhere)
        return content, applied

    def _ambiguous(self) -> Invalid:
        numbers = dict.fromkeys(map(self._paragraph_of, self._chosen[:MOST_PLACES]))
        listed = ", ".join(f"§{number}" for number in numbers)
        listed += "…" if len(self._chosen) > MOST_PLACES else ""
        is_one = len(numbers) == 1
        reason = Reason.OLD_STRING_TWICE_IN_PARAGRAPH if is_one else Reason.OLD_STRING_AMBIGUOUS
        return Invalid(reason, "oldString", path=self._edit.path, paragraphs=listed)

    def _paragraph_of(self, span: Span) -> int:
        return max(1, bisect.bisect(self._paragraph_starts, span[0]))


def _place(layout: Layout, span: Span) -> ChangedText:
    (start, stop), text = span, layout.content
    before, after = text[max(0, start - CONTEXT) : start], text[stop : stop + CONTEXT]
    return ChangedText(layout.paragraph_at(start), before, text[start:stop], after)
