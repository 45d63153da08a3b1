"""Answers a question: the chat model rewords it, Pasaje searches, and the model reads the hits.

No connection to the database is held while the model works.
"""

import asyncio
import enum
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace

from cachetools import TTLCache
from sqlalchemy import bindparam, func, select

from models.base import TokenType
from models.books import Book
from models.database import Database, Statement
from models.identities import Caller
from models.questions import Verdict
from models.queues import FairQueue
from models.teams import EntryKind, Role, Team
from services import metrics
from services.access import no_such_book, no_such_team
from services.answers import prompts
from services.answers.prompts import verify_quotes
from services.books.books import Library
from services.books.scope import Scope
from services.chat import ChatClient, WindowTooSmall
from services.credits.ledger import RetryKey, charge, check_affordable
from services.deadline import Deadline
from services.errors import Conflict, Forbidden, Invalid, ModelUnavailable, Refusal
from services.indexing.status import unfinished
from services.model_client import ModelError
from services.reasons import Reason
from services.search.hits import Hit, fetch_hits
from services.search.labels import FileLabels
from services.search.requests import HitGroup, Question
from services.search.semantic import Asked, SearchResult, SemanticSearch, keep_question
from services.teams.teams import JoinedTeam, joined_team
from services.validation import check_query

PLACES, NEAREST = 20, 5
READINGS = 2  # The model gets a second attempt if the book's text changed during the first.
MOST_AT_ONCE = 64
REWORDING_SHARE = 0.25  # Rewording gets this share of the time allowed for reading.
WATCH_SECONDS = 0.1
# If a subscriber pauses for longer than this, search again: a file may have become confidential.
FRESH_SECONDS = 0.1
# The credit ledger remembers an idempotency key a little longer than answers are cached.
REMEMBERED_SECONDS = 23 * 3600
REMEMBERED_CHARACTERS = 8_000_000

_TEAM_OF_BOOK = select(Book.team_id).where(Book.id == bindparam("book", type_=TokenType))
ENABLED = Statement(
    select(Team.id, Team.answers_enabled).where(
        Team.id
        == func.coalesce(bindparam("team", type_=TokenType), _TEAM_OF_BOOK.scalar_subquery())
    )
)


class Stage(enum.Enum):
    REWORDING = "REWORDING"
    READING = "READING"
    DONE = "DONE"


@dataclass(frozen=True)
class Answer:
    found: SearchResult  # The last search made, with the best hit of each scene.
    verdict: Verdict | None = None  # None while every book's first index is still being built.
    text: str | None = None
    sources: Sequence[Hit] = ()  # Each has `quoted` set.
    rephrasings: Sequence[str] = ()
    samples: Sequence[Hit] = ()  # The hits that the model was shown when it wrote the rephrasings.
    read: Sequence[Hit] = ()  # Each paragraph that the model was sent.
    places_read: int = 0
    charged: int = 0
    charged_before: int = 0  # For a repeated request, what the first request cost.
    question_id: str | None = None  # Set if the team has kept the question.

    @property
    def nearest(self) -> list[Hit]:
        return self.found.hits[:NEAREST]

    @property
    def is_conclusive(self) -> bool:
        """Whether the verdict is final, or knowledge not yet indexed could still change it."""
        behind = unfinished([book for book in self.found.books if book.keeps_questions])
        return self.verdict is Verdict.COVERED or not behind


@dataclass(frozen=True)
class Progress:
    """One step of an answer. Only the last step has the answer itself."""

    stage: Stage
    hits: Sequence[Hit] = ()  # The best hits found so far.
    rephrasings: Sequence[str] = ()
    answer: Answer | None = None


def _size(answer: Answer) -> int:
    hits = (*answer.samples, *answer.read, *answer.nearest)
    return min(sum(len(hit.text) + 500 for hit in hits) + 500, REMEMBERED_CHARACTERS)


@dataclass
class Answers:
    db: Database
    search: SemanticSearch
    library: Library
    labels: FileLabels
    chat: ChatClient | None
    # Paid answers by user and idempotency key. They are never written to the database.
    _paid: TTLCache[object, Answer] = field(
        default_factory=lambda: TTLCache(REMEMBERED_CHARACTERS, REMEMBERED_SECONDS, getsizeof=_size)
    )

    def __post_init__(self) -> None:
        self.limits, self.price = self.search.limits, self.search.prices.answer
        share = self.limits.max_team_answers
        self._queue = FairQueue(
            "answer", width=max(MOST_AT_ONCE, 2 * share), share=share, seconds=self.db.turn_seconds
        )

    async def set_enabled(self, caller: Caller, team_id: str, *, enabled: bool) -> JoinedTeam:
        async with self.db.transaction(caller) as tx:
            joined = await joined_team(tx, caller, team_id)
            joined.permissions.require(Role.ADMIN)
            if enabled and self.chat is None:
                raise Invalid(Reason.ANSWERS_NEED_A_CHAT_MODEL)
            joined.team.answers_enabled = enabled
        return joined

    def are_on_for(self, team: Team) -> bool:
        return self.chat is not None and team.answers_enabled

    def forget(self, book_ids: set[str]) -> None:
        """Drop the cached answers that searched any of these books."""
        for key, answer in list(self._paid.items()):
            if any(book.id in book_ids for book in answer.found.books):
                self._paid.pop(key, None)

    async def ask(
        self,
        caller: Caller,
        question: Question,
        deadline: Deadline,
        *,
        keep: bool = True,
    ) -> Answer:
        """Answer a question and charge for it, unless the caller disconnects first.

        With `keep`, the question is also stored if the team stores its questions.
        """

        async def last_step() -> Answer:
            async with aclosing(self._steps(caller, question, deadline)) as steps:
                *_, last = [step async for step in steps]
            assert last.answer
            return last.answer

        work = asyncio.create_task(last_step())
        try:
            while not (await asyncio.wait([work], timeout=WATCH_SECONDS))[0]:
                if await deadline.hung_up():
                    return Answer(SearchResult([], []))
        finally:
            work.cancel()
        return await self._charge_and_keep(caller, question, work.result(), keep=keep)

    async def follow(
        self, caller: Caller, question: Question, deadline: Deadline
    ) -> AsyncGenerator[Progress, None]:
        """Yield the answer step by step.

        A caller who disconnects after receiving the first hits is charged for one search.
        """
        hits: Sequence[Hit] = ()
        try:
            async with aclosing(self._steps(caller, question, deadline)) as steps:
                async for step in steps:
                    if (answer := step.answer) is None:
                        hits = step.hits
                        yield step
        except (GeneratorExit, asyncio.CancelledError):
            if hits:
                await asyncio.shield(self._charge_for_hits(caller, question))
            raise
        assert answer
        answer = await self._charge_and_keep(caller, question, answer, keep=True)
        yield Progress(Stage.DONE, answer.nearest, answer.rephrasings, answer)

    async def _steps(
        self, caller: Caller, question: Question, deadline: Deadline
    ) -> AsyncGenerator[Progress, None]:
        """Yield each step. The last has the answer, which has not been paid for yet."""
        check_query(question.text, self.limits, "question")
        key, team_id = _retry_key(question), await self._require_enabled(caller, question.scope)
        question = replace(question, group_by=HitGroup.SCENE)
        earlier = self._paid.get((caller.user_id, key))
        if earlier and (answer := await self._revalidate(caller, team_id, earlier)):
            yield Progress(Stage.DONE, answer=answer)
            return
        with metrics.SEARCHES.labels("answer").time():
            first = await self.search.find(caller, question, deadline, self.price, key)
            if not first.hits:
                yield Progress(Stage.DONE, answer=_with_nothing_to_read(first))
                return
            yield Progress(Stage.REWORDING, first.hits)
            async with self._queue.turn(team_id):
                samples = first.hits[: prompts.SAMPLES]
                rephrasings = await self._reword(caller, question, samples)
                wider = replace(question, limit=PLACES, rephrasings=rephrasings, whole_groups=True)
                for _ in range(READINGS):
                    found, found_at = (
                        await self.search.find(caller, wider, deadline),
                        time.monotonic(),
                    )
                    yield Progress(Stage.READING, _without_others(found.hits), rephrasings)
                    if time.monotonic() - found_at > FRESH_SECONDS:
                        found = await self.search.find(caller, wider, deadline)
                    answer = await self._read(caller, wider, found)
                    answer = replace(
                        answer, rephrasings=rephrasings, samples=_without_others(samples)
                    )
                    if checked := await self._revalidate(caller, team_id, answer):
                        break
                else:
                    raise Conflict(Reason.TEXT_KEEPS_CHANGING)
        yield Progress(Stage.DONE, answer=checked)

    async def _require_enabled(self, caller: Caller, scope: Scope) -> str:
        """Return the id of the scope's team, or raise if that team cannot use answers."""
        rows = await ENABLED.rows(
            self.db.autocommit(caller), team=scope.team_id, book=scope.book_id
        )
        if not rows:
            raise no_such_team() if scope.book_id is None else no_such_book()
        if self.chat is None:
            raise Invalid(Reason.ANSWERS_NEED_A_CHAT_MODEL)
        if not rows[0]["answers_enabled"]:
            raise Forbidden(Reason.ANSWERS_OFF)
        return str(rows[0]["id"])

    async def _reword(self, caller: Caller, question: Question, hits: Sequence[Hit]) -> list[str]:
        """Ask the model to rephrase the question.

        Access and credits are checked again first, since the request has waited in a queue.
        """
        assert self.chat
        tx = self.db.autocommit(caller)
        team_id = await self._require_enabled(caller, question.scope)
        await check_affordable(tx, caller, team_id, self.price, _retry_key(question))
        samples = await fetch_hits(tx, team_id, [hit.as_candidate() for hit in hits])
        request = prompts.rewording_request(question.text, samples)
        seconds = REWORDING_SHARE * self.limits.max_answer_seconds
        with suppress(ModelError):
            return prompts.rephrasings_in(
                await self.chat.reply(prompts.REWORDING, request, seconds)
            )
        return []

    async def _read(self, caller: Caller, question: Question, found: SearchResult) -> Answer:
        if not found.hits:
            return _with_nothing_to_read(found)
        _, books, labels = await asyncio.gather(
            self._require_enabled(caller, question.scope),
            self.library.books(caller, {hit.book_id for hit in found.hits}),
            self.labels.of_files(caller, {hit.file_id for hit in found.hits}),
        )
        titles = {book_id: book.title for book_id, book in books.items()}
        places = prompts.choose_excerpts(found.hits, titles, labels, self.limits.max_answer_tokens)
        read = _without_others([hit for place in places for hit, _ in place.paragraphs])
        reply = await self._reply(prompts.reading_request(question.text, places))
        sources = [] if reply.verdict is Verdict.NOT_FOUND else verify_quotes(reply.quotes, read)
        if reply.verdict is not Verdict.NOT_FOUND and not sources:
            raise ModelUnavailable(Reason.ANSWER_UNSUPPORTED)
        nearest = replace(found, hits=_without_others(found.hits[:NEAREST]))
        return Answer(
            nearest, reply.verdict, reply.text, sources, read=read, places_read=len(places)
        )

    async def _reply(self, request: str) -> prompts.ParsedReply:
        assert self.chat
        try:
            reply = await self.chat.reply(prompts.READING, request, self.limits.max_answer_seconds)
            return prompts.read_reply(reply)
        except WindowTooSmall:
            raise ModelUnavailable(Reason.CHAT_WINDOW_TOO_SMALL) from None
        except ModelError as error:
            raise ModelUnavailable(Reason.ANSWER_FAILED, cause=str(error)) from None

    async def _revalidate(self, caller: Caller, team_id: str, answer: Answer) -> Answer | None:
        """Fetch an answer's paragraphs again, to check them and update their citations.

        Return None if a paragraph that the model read, or one of the nearest hits, has changed or
        is now hidden from the caller. The answer may repeat any paragraph that the model read, and
        not only the sources.
        """
        hits = {hit.id: hit for hit in (*answer.samples, *answer.read, *answer.nearest)}
        candidates = [hit.as_candidate() for hit in hits.values()]
        now = {
            hit.id: hit for hit in await fetch_hits(self.db.autocommit(caller), team_id, candidates)
        }
        gone = {
            hit.id
            for hit in hits.values()
            if hit.id not in now
            or (now[hit.id].current, now[hit.id].prose) != (hit.current, hit.prose)
        }
        if any(hit.id in gone for hit in (*answer.read, *answer.nearest)):
            return None
        return replace(
            answer,
            rephrasings=() if gone else answer.rephrasings,
            found=replace(answer.found, hits=[now[hit.id] for hit in answer.nearest]),
            sources=[replace(now[hit.id], quoted=hit.quoted) for hit in answer.sources],
        )

    async def _charge_and_keep(
        self, caller: Caller, question: Question, answer: Answer, *, keep: bool
    ) -> Answer:
        """Charge for the answer, cache it for a retry, and with `keep`, store the question."""
        if not answer.read:
            return answer
        found, key, scope = answer.found, _retry_key(question), question.scope
        team_id = found.searched[0].team_id
        charged, _ = await charge(
            self.db, caller, team_id, scope.book_id, self.price, key, EntryKind.ANSWER
        )
        is_repeat = charged < self.price or (caller.user_id, key) in self._paid
        if key:
            self._paid[caller.user_id, key] = answer
        kept = None
        if keep and found.embedded:
            is_about_all = not (scope.narrows_files or scope.with_name or question.history)
            verdict = answer.verdict if is_about_all and answer.is_conclusive else None
            asked = Asked(question.text, *found.embedded, is_repeat, verdict)
            hits = answer.sources or answer.nearest[:1]
            kept = await keep_question(self.db, caller, asked, found.searched, hits)
        return replace(
            answer, charged=charged, charged_before=self.price - charged, question_id=kept
        )

    async def _charge_for_hits(self, caller: Caller, question: Question) -> None:
        key, scope = _retry_key(question), question.scope
        with suppress(Refusal):  # The caller has disconnected, so the error cannot be reported.
            team_id = await self._require_enabled(caller, scope)
            if not (key and await key.earlier_entry(self.db.autocommit(caller), caller, team_id)):
                price = min(self.search.prices.search, self.price)
                # Clients' idempotency keys are trimmed, so a key with a leading space cannot
                # collide with one.
                once = key and replace(key, name=f" left {key.name}")
                await charge(self.db, caller, team_id, scope.book_id, price, once)


def _retry_key(question: Question) -> RetryKey | None:
    arguments = question.scope.fingerprint(), question.text, question.history
    return RetryKey.of(question.idempotency_key, "answer", *arguments)


def _with_nothing_to_read(found: SearchResult) -> Answer:
    is_building = found.left_out and not found.searched
    return Answer(found, None if is_building else Verdict.NOT_FOUND)


def _without_others(hits: Sequence[Hit]) -> list[Hit]:
    return [replace(hit, others=()) if hit.others else hit for hit in hits]
