"""What a team's knowledge books fail to answer, and which of their pages nobody finds."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import ARRAY, and_, delete, func, literal, or_, select, update
from sqlalchemy.dialects.postgresql import aggregate_order_by, insert

from models.base import TokenType
from models.books import Book, FileVersion
from models.database import Database, Transaction
from models.identities import Caller
from models.kinds import BookKind
from models.questions import FoundFile, KeptQuestion, QuestionKeeping, Verdict, VerdictType
from models.queues import Work
from models.teams import Role
from services.access import managed_teams, permissions_in
from services.answers.answers import Answers
from services.books.scope import Scope
from services.deadline import Deadline
from services.errors import Invalid, NotFound
from services.limits import Limits
from services.paging import Page, PageRequest
from services.reasons import Reason
from services.search.hits import Hit, fetch_hits
from services.search.ranking import Candidate
from services.search.requests import Question
from services.teams.teams import joined_team
from services.text.chunks import LONGEST_CHUNK
from services.validation import check_seen

LONGEST_DAYS = 365
# Only this many questions, the most asked, are grouped, since grouping compares every pair.
MOST_QUESTIONS = 2000
ALIKE = 0.72  # With the bundled model, two questions count as similar from this cosine upwards.
MOST_ALIKE = 20  # The most questions in one gap.

# The table has a row for each day on which a question was asked.
_SAME_WORDS = func.lower(KeptQuestion.text)
_NEWEST_FIRST = KeptQuestion.day.desc(), KeptQuestion.id
_IDS = func.array_agg(aggregate_order_by(KeptQuestion.id, *_NEWEST_FIRST), type_=ARRAY(TokenType))
_VERDICTS = func.array_agg(
    aggregate_order_by(KeptQuestion.verdict, *_NEWEST_FIRST), type_=ARRAY(VerdictType)
).filter(KeptQuestion.verdict.is_not(None))
OVER_ALL_DAYS = select(
    _IDS[1].label("id"),
    func.sum(KeptQuestion.times).label("times"),
    _VERDICTS[1].label("verdict"),
    func.bool_or(KeptQuestion.is_unanswered).label("was_reported"),
    func.bool_or(KeptQuestion.is_dismissed).label("was_dismissed"),
).group_by(_SAME_WORDS)


@dataclass(frozen=True)
class AskedQuestion:
    """One wording of a question, summed over all the days that are kept."""

    latest: KeptQuestion
    times: int
    verdict: Verdict | None  # The verdict of the latest answer to this question.
    was_reported: bool
    best_hit: Hit | None = None


@dataclass(frozen=True)
class Gap:
    """Questions that mean much the same, the most asked first."""

    questions: list[AskedQuestion]

    @property
    def times(self) -> int:
        return sum(question.times for question in self.questions)

    @property
    def was_reported(self) -> bool:
        return any(question.was_reported for question in self.questions)

    @property
    def book_id(self) -> str:
        return self.questions[0].latest.book_id


@dataclass(frozen=True)
class Check:
    """The result of asking a question again."""

    verdict: Verdict | None  # None with no chat model, or while the books are being indexed.
    best_hit: Hit | None
    charged: int
    question: str


@dataclass(frozen=True)
class Gaps:
    db: Database
    limits: Limits
    answers: Answers

    async def days_kept_by(self, caller: Caller, team_id: str) -> int:
        return (await self.days_kept(caller, [team_id])).get(team_id, 0)

    async def days_kept(self, caller: Caller, team_ids: Collection[str]) -> dict[str, int]:
        """Return how many days each team keeps its questions, omitting teams that keep none.

        Any member of a team may read this setting.
        """
        days = select(QuestionKeeping.team_id, QuestionKeeping.days).where(
            QuestionKeeping.team_id.in_(team_ids)
        )
        async with self.db.transaction(caller) as tx:
            return dict((await tx.execute(days)).all())

    async def keep_for(
        self, caller: Caller, team_id: str, days: int, seen: int | None = None
    ) -> None:
        """Set how many days the team keeps questions. 0 keeps none, and erases those stored."""
        async with self.db.transaction(caller) as tx:
            (await permissions_in(tx, caller, team_id)).require(Role.OWNER)
            if not 0 <= days <= LONGEST_DAYS:
                raise Invalid(Reason.OUT_OF_RANGE, "days", least=0, most=LONGEST_DAYS)
            present = await tx.scalar(select(QuestionKeeping.days).filter_by(team_id=team_id))
            check_seen(seen, present or 0, days, "days")
            if days:
                row = insert(QuestionKeeping).values(team_id=team_id, days=days)
                await tx.execute(
                    row.on_conflict_do_update(index_elements=["team_id"], set_={"days": days})
                )
            else:
                await tx.execute(delete(QuestionKeeping).filter_by(team_id=team_id))

    async def mark_unanswered(self, caller: Caller, question_id: str) -> None:
        """Report a question as unanswered.

        The result never shows whether the question exists, since that would reveal what others
        asked.
        """
        async with self.db.transaction(caller) as tx:
            await tx.execute(select(func.mark_unanswered(literal(question_id, TokenType))))

    async def dismiss(self, caller: Caller, team_id: str, question_id: str) -> None:
        """Hide a question from the list of gaps and from the list of unjudged questions.

        The question returns if a later answer fails to cover it, or a person reports it as
        unanswered.
        """
        async with self.db.transaction(caller) as tx:
            text = await _text_of(tx, caller, team_id, question_id)
            await _change(tx, team_id, text, is_dismissed=True, is_unanswered=False, verdict=None)

    async def check_again(
        self,
        caller: Caller,
        team_id: str,
        question_id: str,
        deadline: Deadline,
    ) -> Check:
        """Ask the knowledge books a stored question again, and record the result.

        This requests an answer if the team has answers turned on, and otherwise runs a search.
        """
        async with self.db.transaction(caller) as tx:
            text = await _text_of(tx, caller, team_id, question_id)
            team = (await joined_team(tx, caller, team_id)).team
        question = Question(Scope(team_id=team_id, kinds=[BookKind.KNOWLEDGE]), text)
        if self.answers.are_on_for(team):
            answer = await self.answers.ask(caller, question, deadline, keep=False)
            hits, charged = answer.sources or answer.nearest, answer.charged
            verdict = answer.verdict if answer.is_conclusive else None
        else:
            found = await self.answers.search.find_and_charge(caller, question, deadline)
            hits, charged, verdict = found.hits, found.charged, None
        best, changes = hits[0] if hits else None, dict[str, Any]()
        if best:
            changes |= {"book_id": best.book_id, "passage_id": best.id, "score": best.score}
        if verdict:
            changes["verdict"] = verdict
        if verdict is Verdict.COVERED:
            changes["is_unanswered"] = False
        if changes:
            async with self.db.transaction(caller) as tx:
                await _change(tx, team_id, text, **changes)
        return Check(verdict, best, charged, text)

    async def page(self, caller: Caller, team_id: str, request: PageRequest) -> Page[Gap] | None:
        """List the unanswered questions, grouped by meaning. Return None except to an admin."""
        async with self.db.transaction(caller) as tx:
            if not await managed_teams(tx, [team_id]):
                return None
            questions = await _most_asked(tx, team_id, judged=True)
        async with self.db.turn(Work.RANK, team_id):
            gaps = await asyncio.to_thread(group_into_gaps, questions)
        page = Page.of_list("gaps", gaps.__getitem__, len(gaps), request, self.limits)
        shown = [one for gap in page.items.values() for one in gap.questions]
        with_hit = await self._with_best_hits(caller, team_id, shown)
        return page.mapped(lambda gap: Gap(list(map(with_hit, gap.questions))))

    async def unjudged(
        self, caller: Caller, team_id: str, request: PageRequest
    ) -> Page[AskedQuestion] | None:
        """List the questions that have no verdict yet. Return None except to an admin."""
        async with self.db.transaction(caller) as tx:
            if not await managed_teams(tx, [team_id]):
                return None
            asked = await _most_asked(tx, team_id, judged=False)
        page = Page.of_list("unjudged", asked.__getitem__, len(asked), request, self.limits)
        return page.mapped(await self._with_best_hits(caller, team_id, page.items.values()))

    async def _with_best_hits(
        self, caller: Caller, team_id: str, questions: Collection[AskedQuestion]
    ) -> Callable[[AskedQuestion], AskedQuestion]:
        """Return a function that fills in a question's `best_hit`.

        The hit is None if its paragraph has been removed or has become confidential.
        """
        candidates = {
            row.passage_id: Candidate(row.book_id, row.passage_id, 0, (0, LONGEST_CHUNK), 0)
            for row in (question.latest for question in questions)
            if row.passage_id
        }
        cited = await fetch_hits(self.db.autocommit(caller), team_id, list(candidates.values()))
        hits = {hit.id: hit for hit in cited if hit.current}

        def with_hit(question: AskedQuestion) -> AskedQuestion:
            hit = hits.get(question.latest.passage_id or 0)
            return replace(
                question, best_hit=hit and replace(hit, score=question.latest.score or 0)
            )

        return with_hit

    async def never_found(
        self, caller: Caller, team_id: str, request: PageRequest
    ) -> Page[FileVersion] | None:
        """List the knowledge files that no stored question has found.

        Confidential files are left out. Return None except to an admin.
        """
        found = select(FoundFile).filter_by(
            team_id=team_id, book_id=FileVersion.book_id, file_id=FileVersion.file_id
        )
        files = (
            select(FileVersion)
            .join(Book, Book.id == FileVersion.book_id)
            .join(QuestionKeeping, QuestionKeeping.team_id == Book.team_id)
            .where(Book.team_id == team_id, Book.kind == BookKind.KNOWLEDGE)
            .where(FileVersion.current_at(None), ~FileVersion.confidential, ~found.exists())
            .order_by(FileVersion.book_id, FileVersion.reading_order)
        )
        async with self.db.transaction(caller) as tx:
            if not await managed_teams(tx, [team_id]):
                return None
            unfound = list(await tx.scalars(files))
        return Page.of_list("never found", unfound.__getitem__, len(unfound), request, self.limits)


async def _most_asked(tx: Transaction, team_id: str, *, judged: bool) -> list[AskedQuestion]:
    """List the unanswered questions if `judged`, or else the questions with no verdict."""
    asked = OVER_ALL_DAYS.where(KeptQuestion.team_id == team_id).subquery().c
    is_gap = or_(asked.was_reported, asked.verdict != Verdict.COVERED)
    is_unjudged = and_(asked.verdict.is_(None), ~asked.was_reported, ~asked.was_dismissed)
    rows = await tx.execute(
        select(KeptQuestion, asked.times, asked.verdict, asked.was_reported)
        .where(KeptQuestion.team_id == team_id, KeptQuestion.id == asked.id)
        .where(is_gap if judged else is_unjudged)
        .order_by(asked.times.desc(), KeptQuestion.day.desc(), KeptQuestion.text)
        .limit(MOST_QUESTIONS)
    )
    return [AskedQuestion(*row) for row in rows]


async def _text_of(tx: Transaction, caller: Caller, team_id: str, question_id: str) -> str:
    (await permissions_in(tx, caller, team_id)).require(Role.ADMIN)
    text = await tx.scalar(select(KeptQuestion.text).filter_by(team_id=team_id, id=question_id))
    if text is None:
        raise NotFound(Reason.NO_SUCH_QUESTION, "questionToken")
    return text


async def _change(tx: Transaction, team_id: str, text: str, **values: object) -> None:
    """Update all the rows of a question, which has one for each day that it was asked."""
    rows = update(KeptQuestion).filter_by(team_id=team_id).where(func.lower(text) == _SAME_WORDS)
    await tx.execute(rows.values(values), execution_options={"synchronize_session": False})


def group_into_gaps(questions: Sequence[AskedQuestion]) -> list[Gap]:
    """Group similar questions into gaps.

    Each gap takes the most asked question not yet grouped, and the questions similar to that one.
    Comparing with a single question keeps a gap from drifting to another topic.
    """
    gaps = []
    for model_id in {question.latest.model_id for question in questions}:
        asked = [one for one in questions if one.latest.model_id == model_id]
        embeddings = [np.frombuffer(one.latest.embedding, np.float16) for one in asked]
        vectors = np.array(embeddings, np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        is_left = np.ones(len(asked), bool)
        for first in range(len(asked)):
            if is_left[first]:
                alike = np.flatnonzero(is_left & (vectors @ vectors[first] >= ALIKE))
                members = sorted({first, *alike})[:MOST_ALIKE]
                is_left[members] = False
                gaps.append(Gap([asked[at] for at in members]))
    return sorted(gaps, key=lambda gap: (-gap.times, gap.questions[0].latest.text))
