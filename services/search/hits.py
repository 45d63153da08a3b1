"""Turns candidates into hits, reading their text, place and permission afresh from PostgreSQL.

A search of history gives one hit for all the versions of a paragraph.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import ARRAY, BigInteger, any_, bindparam, func, select

from models.base import TokenType
from models.books import Book, Commit, FileVersion
from models.database import Runner, Statement
from models.index import Passage
from services.books.books import ScopedStatement
from services.books.citations import citation
from services.books.paragraphs import BLOCK_COLUMNS, stored_block
from services.books.scope import Scope
from services.search.ranking import Candidate
from services.text.characters import unwrap, utf16_length
from services.text.chunks import Span, characters_for_weight, model_text
from services.text.elements import Prose
from services.text.hidden import without_inline_data
from services.text.paths import reading_order
from services.text.structure import Block
from services.text.words import Wording, best_sentences, terms

_HEAD = (
    select(Book.head_number).where(Book.id == Passage.book_id).correlate(Passage).scalar_subquery()
)
_LAST_STOOD_AT = func.coalesce(Passage.until - 1, _HEAD)

# One statement, so that commits, paths and § numbers agree even if a commit has just landed.
PASSAGES = Statement(
    select(
        Passage.id,
        Passage.book_id,
        Passage.file_id,
        select(FileVersion.path)
        .where(
            FileVersion.file_id == Passage.file_id,
            FileVersion.since < func.coalesce(Passage.until, 2**31 - 1),
        )
        .order_by(FileVersion.since.desc())
        .limit(1)
        .label("path"),
        select(Commit.id)
        .where(Commit.book_id == Passage.book_id, Commit.number == _LAST_STOOD_AT)
        .label("commit_id"),
        _LAST_STOOD_AT.label("commit_number"),
        Passage.number.label("paragraph"),
        *(Passage.since, Passage.until, *BLOCK_COLUMNS),
    ).where(
        Passage.team_id == bindparam("team"),
        Passage.book_id == any_(bindparam("books", type_=ARRAY(TokenType()))),
        Passage.id == any_(bindparam("ids", type_=ARRAY(BigInteger))),
    )
)
CITED = (
    *("id", "book_id", "file_id", "path", "commit_id", "commit_number", "paragraph", "text"),
    *("since", "until"),
)
PATHS = ScopedStatement(
    select(FileVersion.file_id, FileVersion.path, FileVersion.until, Book.kind).join(
        Book, Book.id == FileVersion.book_id
    )
)


# These match a possibly partial word at the start or the end of a truncated text.
BROKEN_START, BROKEN_END = re.compile(r"\A\S{0,30}\s+"), re.compile(r"\s\S{0,30}\Z")

Ranked = TypeVar("Ranked", Candidate, "Hit")

# A paragraph's current version is preferred if it scores within this of the top-scoring version.
SCORE_TOLERANCE = 0.03


@dataclass(frozen=True)
class Hit:
    """A paragraph that a semantic search found, with its place and score."""

    id: int
    book_id: str
    file_id: str
    path: str
    commit_id: str
    commit_number: int
    paragraph: int
    text: str
    since: int
    until: int | None
    block: Block = field(compare=False)
    score: float
    closest: Span  # The span of `prose` that is closest in meaning to the question.
    group: int
    others: tuple["Hit", ...] = ()  # The other hits in the same scene or file, best first.
    # The span of `prose` that supports an answer, or that is similar to another paragraph.
    quoted: Span | None = None

    @property
    def prose(self) -> str:
        return self.block.prose

    @property
    def heading(self) -> str | None:
        return self.block.headings[-1] if self.block.headings else None

    @property
    def quote(self) -> str:
        return self.prose[slice(*self.quoted)] if self.quoted else ""

    @property
    def current(self) -> bool:
        return self.until is None

    @property
    def citation(self) -> str:
        return citation(self.file_id, self.paragraph, self.commit_number)

    @cached_property
    def passage(self) -> str:
        return without_inline_data(self.text)

    @property
    def place(self) -> tuple[str, str, int]:
        """A sort key that puts hits in reading order."""
        return self.book_id, reading_order(self.path), self.paragraph

    def as_candidate(self) -> Candidate:
        return Candidate(self.book_id, self.id, self.score, self.closest, self.group)

    def excerpt(self, most: int) -> str:
        """Shorten `prose` to about `most` characters, around the part closest to the question.

        A Han character counts as 3.
        """
        room = characters_for_weight(self.prose, most)
        start = max(0, min((sum(self.closest) - room) // 2, len(self.prose) - room))
        stop = start + room
        text = self.prose[start:stop]
        if start > 0:
            text = "…" + BROKEN_START.sub("", text)
        if stop < len(self.prose):
            text = BROKEN_END.sub("", text) + "…"
        return unwrap(text)

    def marks(self, question: str) -> list[Span]:
        """Return the spans to highlight, as offsets into `block.text`.

        They cover `quoted` if that is set, or else the sentences that best match the question.
        """
        spans = [self.quoted] if self.quoted else best_sentences(self.prose, self.closest, question)
        if not spans or self.prose == self.block.text:
            return spans
        written = map(Prose(self.block.text, self.block.elements).written, spans)
        return [(start, stop) for start, stop in written if start < stop]

    def highlights(self, question: str) -> list[Span]:
        """Return the spans of `marks` as offsets into `passage`, in UTF-16 units."""

        def units(offset: int) -> int:
            return utf16_length(without_inline_data(self.text[:offset]))

        marks = self.marks(question) if self.block.text == self.text else []
        return [(units(start), units(stop)) for start, stop in marks]


def in_groups(ranked: Sequence[Ranked]) -> list[list[Ranked]]:
    """Split ranked items into lists by their `group`, preserving their order."""
    groups: dict[int, list[Ranked]] = {}
    for one in ranked:
        groups.setdefault(one.group, []).append(one)
    return list(groups.values())


def with_others(hits: Sequence[Hit]) -> list[Hit]:
    """Return the best hit of each group, with the group's remaining hits in its `others`."""
    return [replace(best, others=tuple(rest)) if rest else best for best, *rest in in_groups(hits)]


async def files_in(tx: Runner, scope: Scope, *, history: bool) -> set[str]:
    """Return the ids of the files that pass the scope's filters."""
    versions = await PATHS.rows(tx, scope)
    scope.check_range({path for _, path, until, _ in versions if until is None})
    searched = [(file_id, path) for file_id, path, until, _ in versions if history or until is None]
    scope.check_folder(path for _, path in searched)
    return {file_id for file_id, path in searched if scope.admits_path(path)}


async def fetch_hits(tx: Runner, team_id: str, candidates: Sequence[Candidate]) -> list[Hit]:
    """Fetch the candidates' hits in order, leaving out those that are gone or hidden."""
    books, ids = {one.book_id for one in candidates}, [one.passage_id for one in candidates]
    rows = {
        row["id"]: row for row in await PASSAGES.rows(tx, team=team_id, books=list(books), ids=ids)
    }
    return [_hit(rows[one.passage_id], one) for one in candidates if one.passage_id in rows]


def _hit(row: Any, candidate: Candidate) -> Hit:
    return Hit(
        **{name: row[name] for name in CITED},
        block=stored_block(row, row["path"]),
        score=candidate.score,
        closest=candidate.closest,
        group=candidate.group,
    )


def one_for_each_paragraph(hits: Sequence[Hit], most: int, question: str) -> list[Hit]:
    """Keep one version of each paragraph. Both `hits` and the result are best first."""
    groups: list[tuple[list[Hit], Wording]] = []
    by_text: dict[str, list[Hit]] = {}
    for hit in hits:
        text = model_text(hit.passage)
        if text not in by_text:
            wording = Wording(text)
            near = (
                versions
                for versions, best in groups
                if _could_be_a_version(hit, versions) and wording.is_nearly(best)
            )
            by_text[text] = next(near, [])
            if not by_text[text] and len(groups) < most:
                groups.append((by_text[text], wording))
        by_text[text].append(hit)
    asked = set(terms(question))
    chosen = (_preferred_version(versions, asked) for versions, _ in groups)
    return sorted(chosen, key=lambda hit: -hit.score)


def _preferred_version(versions: list[Hit], asked: set[str]) -> Hit:
    """Choose which version of a paragraph to show. `versions` are sorted best first.

    Prefer the current version, unless the top-scoring version is clearly better or matches query
    words that the current one lacks.
    """
    best = versions[0]
    remembered = asked.intersection(terms(model_text(best.prose)))
    as_good = (
        hit
        for hit in versions
        if hit.current
        and hit.score >= best.score - SCORE_TOLERANCE
        and remembered.issubset(terms(model_text(hit.prose)))
    )
    return next(as_good, best)


def _could_be_a_version(hit: Hit, versions: list[Hit]) -> bool:
    """Say whether `hit` could be another version of the paragraph in `versions`.

    Two paragraphs that existed in the same commit cannot be versions of each other.
    """
    return all(
        other.book_id == hit.book_id
        and (other.since >= (hit.until or math.inf) or hit.since >= (other.until or math.inf))
        for other in versions
    )
