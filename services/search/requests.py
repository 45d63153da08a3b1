"""The request types for searches. The command line imports this module, so keep imports light."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from services.arguments import Argument
from services.books.scope import Scope

MOST_HITS = 50

History = Annotated[bool, Argument("Also searches text that later commits rewrote or removed.")]
IdempotencyKey = Annotated[
    str | None, Argument("A repeat with the same key, within 24 hours, is not charged again.")
]


class HitOrder(enum.Enum):
    RELEVANCE = "RELEVANCE"
    READING = "READING"


class HitGroup(enum.Enum):
    SCENE = "SCENE"
    FILE = "FILE"


@dataclass(frozen=True)
class LiteralQuery:
    scope: Scope
    text: Annotated[
        str,
        Argument(
            "A word or phrase, with no wildcards. A plain character also finds its variants: "
            "`Maria` finds `María`. Emphasis and line breaks are ignored.",
            "query",
        ),
    ]
    limit: Annotated[int, Argument("How many matches to quote, up to 100.")] = 20
    after: Annotated[str | None, Argument("The cursor at the end of the previous page.")] = None
    whole_word: Annotated[
        bool, Argument("Skips matches inside a longer word. Has no effect on Han characters.")
    ] = False
    match_case: Annotated[bool, Argument("Makes the search case-sensitive.")] = False
    exact: Annotated[
        bool, Argument("Each character matches only itself, apart from letter case.")
    ] = False
    loose: Annotated[
        bool, Argument("Ignores all accents: `María` finds `Maria`, and `n` finds `ñ`.")
    ] = False
    include_structured: Annotated[
        bool | None,
        Argument("Also searches structured (JSON) files. On by default, except in a SCRIPT book."),
    ] = None
    raw_json: Annotated[
        bool, Argument("Match structured files as raw JSON, field names included.")
    ] = False
    alternatives: Annotated[
        Sequence[str], Argument("More phrases to find, such as a character's other names.")
    ] = ()
    fuzzy: Annotated[bool, Argument("Also finds words with one typo.")] = False
    all_words: Annotated[
        bool, Argument("Paragraphs that have every word, in any order. Each is one match.")
    ] = False
    history: History = False
    excluding: Annotated[
        Sequence[str], Argument("Leaves out a match that lies inside one of these phrases.")
    ] = ()
    mentions: Annotated[
        bool,
        Argument(
            "Treats the query as a character or place from the book's names, and finds all its "
            "forms."
        ),
    ] = False

    @property
    def phrases(self) -> list[str]:
        return [self.text, *self.alternatives]


@dataclass(frozen=True)
class Question:
    """A semantic search."""

    scope: Scope
    text: Annotated[
        str, Argument("A question, or what the passage says, in any language.", "query")
    ]
    limit: Annotated[
        int,
        Argument(f"How many hits, {MOST_HITS} at most. Asking the same again for more is free."),
    ] = 10
    history: History = False
    precise: Annotated[bool, Argument("Reranks the best hits. Slower, and has its own price.")] = (
        False
    )
    idempotency_key: IdempotencyKey = None
    rephrasings: Annotated[
        Sequence[str],
        Argument(
            "Up to four rewordings of the query, or guesses at the passage's wording. No extra "
            "cost."
        ),
    ] = ()
    order: Annotated[HitOrder, Argument("How to sort the best hits.")] = HitOrder.RELEVANCE
    group_by: Annotated[
        HitGroup | None, Argument("One hit for each scene or file. The limit then counts groups.")
    ] = None
    # How many characters of the reply's size limit other parts of the same request have used.
    characters_answered: int = 0
    # If set, each hit comes with the rest of its scene or file, whatever those paragraphs score.
    whole_groups: bool = False

    @property
    def hits_wanted(self) -> int:
        return min(self.limit, MOST_HITS)


@dataclass(frozen=True)
class AnswerRequest:
    scope: Scope
    question: Annotated[str, Argument("In any language. The answer is in the same one.")]
    history: History = False
    idempotency_key: IdempotencyKey = None

    def as_search(self, characters_answered: int = 0) -> Question:
        return Question(
            self.scope,
            self.question,
            history=self.history,
            idempotency_key=self.idempotency_key,
            characters_answered=characters_answered,
        )
