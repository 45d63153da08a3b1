"""A copy of a book's index in arrays: its vectors, its hashed terms and a list of its words."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import simsimd
from numpy.typing import NDArray

from services.books.paragraphs import split_headings
from services.indexing.client import Vector
from services.search.postings import Mask, Postings, Terms, hashed, paired
from services.search.spelling import Vocabulary
from services.text.characters import HAN_RUN, MAY_BE_HAN
from services.text.chinese import Script, script_of
from services.text.chunks import chunk_spans, model_text, weight
from services.text.structure import ParagraphKind
from services.text.words import units

PASSAGE = np.dtype(
    [
        *((name, np.int64) for name in ("id", "file", "chunks", "size")),
        *(("present", bool), ("is_synopsis", bool), ("script", np.int8)),
        *(("section", np.int64), ("outer_section", np.int64), ("depth", np.int8)),
        *(("is_heading", bool), ("names_columns", bool)),
    ]
)
CHUNK = np.dtype([("start", np.int32), ("stop", np.int32), ("share", np.float32)])


class Selection(NamedTuple):
    """The part of a book that is searched. None is all of it."""

    file_ids: Collection[str] | None = None
    passage_ids: Collection[int] | None = None


@dataclass(frozen=True)
class MemoryIndex:
    """Never changed, so a search can use one while the next is made."""

    revision: int
    passages: NDArray[np.void]
    chunks: NDArray[np.void]  # These two have a row for each chunk, in the order of the passages.
    vectors: NDArray[np.float16]  # As they are stored.
    words: Postings
    pairs: Postings
    vocabulary: Vocabulary

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]]) -> "MemoryIndex":
        revision = max((row["revision"] for row in rows), default=0)
        rows = [row for row in rows if row["vectors"]]
        count = sum(len(row["vectors"]) for row in rows)
        # pgvector sends a header of two 16-bit numbers, and then the half floats.
        halves = np.frombuffer(b"".join(vector for row in rows for vector in row["vectors"]), ">f2")
        vectors = halves.reshape(count, -1 if count else 2)[:, 2:].astype(np.float16)
        texts, written = _terms(row["text"] for row in rows)
        return cls(
            revision,
            np.array([_passage(row) for row in rows], PASSAGE),
            np.fromiter(_chunks(rows, vectors), CHUNK, count),
            vectors,
            Postings.of(texts),
            Postings.of([paired(text) for text in texts]),
            Vocabulary.of(written),
        )

    def updated(self, rows: Sequence[Mapping[str, Any]], synopses: Sequence[int]) -> "MemoryIndex":
        """With these passages in place of any under their ids, and of synopses only those."""
        new = MemoryIndex.of(rows)
        kept = ~np.isin(self.passages["id"], [row["id"] for row in rows])
        kept &= ~self.passages["is_synopsis"] | np.isin(self.passages["id"], synopses)
        chunks = np.repeat(kept, self.passages["chunks"])
        vectors = [part for part in (self.vectors[chunks], new.vectors) if len(part)]
        return MemoryIndex(
            max(self.revision, new.revision),
            np.concatenate([self.passages[kept], new.passages]),
            np.concatenate([self.chunks[chunks], new.chunks]),
            np.concatenate(vectors) if vectors else new.vectors,
            self.words.updated(kept, new.words),
            self.pairs.updated(kept, new.pairs),
            self.vocabulary.joined(new.vocabulary),
        )

    def eligible(self, only: Selection, *, history: bool) -> Mask:
        """Which passages may be hits."""
        mask: Mask = ~self.passages["is_synopsis"] if history else self._present_paragraphs
        if only.file_ids is not None:
            mask = mask & np.isin(self.passages["file"], list(map(hash, only.file_ids)))
        if only.passage_ids is not None:
            mask = mask & np.isin(self.passages["id"], list(only.passage_ids))
        return mask

    @cached_property
    def _present_paragraphs(self) -> Mask:
        mask: Mask = self.passages["present"] & ~self.passages["is_synopsis"]
        return mask

    def cosines(self, vector: Vector) -> NDArray[np.float32]:
        """With each chunk. NumPy has no quick product of half floats."""
        products = simsimd.cdist(
            vector.astype(np.float16)[None], self.vectors, "dot", out_dtype="float32"
        )
        return np.asarray(products).ravel()

    @property
    def size(self) -> int:
        arrays = self.passages.nbytes + self.chunks.nbytes + self.vectors.nbytes
        return arrays + self.words.size + self.pairs.size + self.vocabulary.size + 2000

    @cached_property
    def first_chunks(self) -> NDArray[np.int64]:
        counts: NDArray[np.int64] = self.passages["chunks"]
        return np.cumsum(counts) - counts

    @cached_property
    def script(self) -> Script:
        return Script(np.sign(self.passages["script"][self.passages["present"]].sum()))

    @cached_property
    def typical_cosine(self) -> float:
        """Between two of its chunks. It differs by model, and is higher in a book all of a kind."""
        sample = self.vectors[:: 1 + len(self.vectors) // 1000]
        return float(np.square(sample.mean(axis=0, dtype=np.float32)).sum())


def _terms(texts: Iterable[str]) -> tuple[list[Terms], list[str]]:
    """Return each text's terms, and all their words.

    A book says the same words again and again, so each is worked out once.
    """
    terms, words = [], list[str]()

    @functools.cache
    def of_word(word: str) -> bytes:
        words.append(composed := normalize("NFC", word))
        return hashed(units(composed)).tobytes()

    for text in texts:
        if MAY_BE_HAN.search(text):
            terms.append(hashed(units(model_text(text))))
            words.append(HAN_RUN.sub(" ", text))
        else:
            terms.append(np.frombuffer(b"".join(map(of_word, text.split())), np.int64))
    return terms, words


def _passage(row: Mapping[str, Any]) -> tuple[int, ...]:
    sizes = len(row["vectors"]), weight(row["text"])
    kind = row["present"], row["is_synopsis"], script_of(row["text"])
    file_id, headings = row["file_id"], split_headings(row["headings"])
    section = hash((file_id, headings)), hash((file_id, headings[:-1])), len(headings)
    role = row["kind"] == ParagraphKind.HEADING, row["names_columns"]
    return row["id"], hash(file_id), *sizes, *kind, *section, *role


def _chunks(rows: Sequence[Mapping[str, Any]], vectors: NDArray[np.float16]) -> Iterator[Any]:
    """With the shares that sum a passage's vectors to a unit one. A window or sentence has none."""
    first = 0
    for row in rows:
        spans = [(start, stop) for start, stop in row["spans"]]
        whole = set(spans).intersection(chunk_spans(row["text"])) or set(spans)
        parts = [at for at, span in enumerate(spans, first) if span in whole]
        length = (
            (float(np.linalg.norm(vectors[parts].sum(axis=0, dtype=np.float32))) or 1)
            if len(parts) > 1
            else 1
        )
        yield from ((*span, (span in whole) / length) for span in spans)
        first += len(spans)
