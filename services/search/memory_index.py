"""A copy of a book's index in arrays: its vectors, its hashed terms and a list of its words."""

import functools
import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import simsimd
from numpy.typing import NDArray

from services.books.paragraphs import split_headings
from services.search.postings import Mask, Numbers, Postings, Terms, hashed, paired
from services.search.spelling import Vocabulary
from services.text.characters import HAN_RUN, MAY_BE_HAN
from services.text.chunks import chunk_spans, model_text, weight
from services.text.folding import Script, script_of
from services.text.structure import ParagraphKind
from services.text.words import units

PASSAGE = np.dtype(
    [
        *((name, np.int64) for name in ("id", "file", "section", "outer_section")),
        *(("chunks", np.int32), ("size", np.int32), ("script", np.int8), ("depth", np.int8)),
        *((name, bool) for name in ("present", "is_synopsis", "is_heading", "names_columns")),
    ],
    align=True,
)
# A chunk's vector is the book's `centre` plus `scale` times the chunk's row of 8-bit integers.
# `lean` is the dot product of those two terms. Weighting each of a passage's chunk vectors by its
# `share` and summing them gives the passage's unit vector.
CHUNK = np.dtype(
    [
        *(("start", np.int32), ("stop", np.int32)),
        *((name, np.float32) for name in ("share", "scale", "lean")),
    ]
)
ROWS_AT_ONCE = 4096  # Vectors are quantised in batches of this size, to limit memory use.


class Selection(NamedTuple):
    """The files and passages of a book to search. A field that is None excludes nothing."""

    file_ids: Collection[str] | None = None
    passage_ids: Collection[int] | None = None


class Cosines(NamedTuple):
    """A question's cosines with a book's chunks and passages."""

    of_chunks: Numbers
    best: Numbers  # For each passage, the cosine of its closest chunk.
    whole: Numbers  # For each passage, the cosine of its whole text.


@dataclass(frozen=True)
class MemoryIndex:
    """A book's index in arrays.

    It is immutable, so a search can keep using it while an updated copy is built.
    """

    revision: int
    passages: NDArray[np.void]
    # `chunks` and `vectors` have a row for each chunk, in the order of the passages.
    chunks: NDArray[np.void]
    vectors: NDArray[np.int8]
    # The mean vector. It is subtracted before quantising, which halves the rounding error.
    centre: Numbers
    words: Postings
    pairs: Postings
    vocabulary: Vocabulary

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]], centre: Numbers | None = None) -> "MemoryIndex":
        revision = max((row["revision"] for row in rows), default=0)
        rows = [row for row in rows if row["vectors"]]
        count = len(vectors := stored_vectors(rows))
        if centre is None:
            centre = vectors.sum(axis=0, dtype=np.float32) / max(1, count)
        chunks = np.fromiter(_chunks(rows, vectors), CHUNK, count)
        rounded = np.empty(vectors.shape, np.int8)
        for start in range(0, count, ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            rest = vectors[some] - centre
            rounded[some], chunks["scale"][some] = _quantise(rest)
            chunks["lean"][some] = rest @ centre
        texts, written = _terms(row["text"] for row in rows)
        return cls(
            revision,
            np.array([_passage(row) for row in rows], PASSAGE),
            chunks,
            rounded,
            centre,
            Postings.of(texts),
            Postings.of([paired(text) for text in texts]),
            Vocabulary.of(written),
        )

    def updated(self, rows: Sequence[Mapping[str, Any]], synopses: Sequence[int]) -> "MemoryIndex":
        """Return a copy with the passages in `rows` added or replaced.

        Existing synopses whose passage ids are not in `synopses` are dropped.
        """
        new = MemoryIndex.of(rows, self.centre.copy() if len(self.centre) else None)
        kept = ~np.isin(self.passages["id"], [row["id"] for row in rows])
        kept &= ~self.passages["is_synopsis"] | np.isin(self.passages["id"], synopses)
        chunks = np.repeat(kept, self.passages["chunks"])
        vectors = [part for part in (self.vectors[chunks], new.vectors) if len(part)]
        return MemoryIndex(
            max(self.revision, new.revision),
            np.concatenate([self.passages[kept], new.passages]),
            np.concatenate([self.chunks[chunks], new.chunks]),
            np.concatenate(vectors) if vectors else new.vectors,
            new.centre,
            self.words.updated(kept, new.words),
            self.pairs.updated(kept, new.pairs),
            self.vocabulary.joined(new.vocabulary),
        )

    def eligible(self, only: Selection, *, history: bool) -> Mask:
        """Return a mask of the passages that may be hits."""
        mask: Mask = ~self.passages["is_synopsis"] if history else self._present_paragraphs
        if only.file_ids is not None:
            mask = mask & np.isin(self.passages["file"], list(map(_key, only.file_ids)))
        if only.passage_ids is not None:
            mask = mask & np.isin(self.passages["id"], list(only.passage_ids))
        return mask

    @cached_property
    def _present_paragraphs(self) -> Mask:
        mask: Mask = self.passages["present"] & ~self.passages["is_synopsis"]
        return mask

    def cosines(self, vector: Numbers) -> Cosines:
        """Compute the cosines of a unit vector with every chunk and passage.

        This uses SimSIMD, since NumPy has no fast matrix product for integers.
        """
        rounded, scale = _quantise(vector - self.centre)
        products = np.asarray(
            simsimd.cdist(rounded[None], self.vectors, "dot", out_dtype="float32")
        )
        rest = products.ravel() * self.chunks["scale"] * scale
        return self.by_passage(rest + self.chunks["lean"] + vector @ self.centre)

    def by_passage(self, each: Numbers) -> Cosines:
        """Compute each passage's cosines from `each`, the cosine of every chunk."""
        best = np.maximum.reduceat(each, self.first_chunks)
        return Cosines(each, best, np.add.reduceat(each * self.chunks["share"], self.first_chunks))

    def unit_vectors(self, chunks: Numbers | slice) -> NDArray[np.float32]:
        vectors: Numbers = self.centre + self.vectors[chunks] * self.chunks["scale"][chunks, None]
        return vectors

    @property
    def size(self) -> int:
        arrays = self.passages.nbytes + self.chunks.nbytes + self.vectors.nbytes
        return arrays + self.words.size + self.pairs.size + self.vocabulary.size + 2000

    @cached_property
    def first_chunks(self) -> NDArray[np.int64]:
        counts: Numbers = self.passages["chunks"]
        return np.cumsum(counts, dtype=np.int64) - counts

    @cached_property
    def script(self) -> Script:
        return Script(np.sign(self.passages["script"][self.passages["present"]].sum()))

    @cached_property
    def typical_cosine(self) -> float:
        """The mean cosine between two of the book's chunks.

        It varies by model, and is higher in a book whose text is all alike.
        """
        scales = self.chunks["scale"] / len(self.chunks)
        mean = self.centre + np.einsum("i,ij", scales, self.vectors)
        return float(mean @ mean)


@functools.lru_cache(maxsize=64)
def _key(*names: str) -> int:
    """Hash a file id, with any headings of a section, to the same integer in every process."""
    digest = hashlib.blake2b("\n".join(names).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def stored_vectors(rows: Sequence[Mapping[str, Any]]) -> Numbers:
    """Parse vectors in pgvector's binary format: a 4-byte header, and then 16-bit floats."""
    sent = [vector for row in rows for vector in row["vectors"]]
    return np.frombuffer(b"".join(sent), ">f2").reshape(len(sent), -1 if sent else 2)[:, 2:]


def _quantise(vectors: Numbers) -> tuple[NDArray[np.int8], Numbers]:
    """Quantise one or more vectors to 8-bit integers, and return them with their scale factors."""
    scales = np.maximum(np.abs(vectors).max(axis=-1), 1e-6) / 127
    return np.rint(vectors / scales[..., None]).astype(np.int8), scales


def _terms(texts: Iterable[str]) -> tuple[list[Terms], list[str]]:
    """Return each text's hashed terms, and the words of all the texts for the vocabulary.

    Words repeat often in a book, so each word's terms are computed once and cached.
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
            terms.append(np.frombuffer(b"".join(map(of_word, text.split())), np.uint32))
    return terms, words


def _passage(row: Mapping[str, Any]) -> tuple[int, ...]:
    file_id, headings = row["file_id"], split_headings(row["headings"])
    return (
        *(row["id"], _key(file_id), _key(file_id, *headings), _key(file_id, *headings[:-1])),
        *(len(row["vectors"]), weight(row["text"]), script_of(row["text"]), len(headings)),
        *(row["present"], row["is_synopsis"]),
        *(row["kind"] == ParagraphKind.HEADING, row["names_columns"]),
    )


def _chunks(rows: Sequence[Mapping[str, Any]], vectors: Numbers) -> Iterator[Any]:
    """Yield a `CHUNK` row for each chunk.

    A row's `share` is the chunk's weight in its passage's unit vector. The extra chunks that
    overlap the main ones, which are sliding windows and single sentences, have a share of 0.
    """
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
        yield from ((*span, (span in whole) / length, 0, 0) for span in spans)
        first += len(spans)
