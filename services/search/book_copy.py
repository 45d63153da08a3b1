"""A copy of a book's index in arrays: its vectors and hashed terms, and none of its text."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from services.search.postings import Mask, Postings, hashed, paired
from services.text.pieces import model_text
from services.text.words import terms

PASSAGE = np.dtype([("id", np.int64), ("file", np.int64), ("present", bool), ("pieces", np.int64)])


@dataclass(frozen=True)
class BookCopy:
    """Never changed, so a search can use one while the next is made."""

    revision: int
    passages: NDArray[np.void]
    spans: NDArray[np.int32]  # These two have a row for each piece, in the order of the passages.
    vectors: NDArray[np.float32]
    words: Postings
    pairs: Postings

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]]) -> "BookCopy":
        revision = max((row["revision"] for row in rows), default=0)
        rows = [row for row in rows if row["vectors"]]
        passages = [
            (row["id"], hash(row["file_id"]), row["present"], len(row["vectors"])) for row in rows
        ]
        spans = [span for row in rows for span in row["spans"]]
        # pgvector sends a header of two 16-bit numbers, and then the half floats.
        halves = np.frombuffer(b"".join(vector for row in rows for vector in row["vectors"]), ">f2")
        vectors = halves.reshape(len(spans), -1 if spans else 2)[:, 2:].astype(np.float32)
        texts = [hashed(terms(model_text(row["text"]))) for row in rows]
        return cls(
            revision,
            np.array(passages, PASSAGE),
            np.array(spans, np.int32).reshape(-1, 2),
            vectors,
            Postings.of(texts),
            Postings.of([paired(text) for text in texts]),
        )

    def updated(self, rows: Sequence[Mapping[str, Any]]) -> "BookCopy":
        """With these passages in place of any that it has under their ids."""
        new = BookCopy.of(rows)
        kept = ~np.isin(self.passages["id"], [row["id"] for row in rows])
        pieces = np.repeat(kept, self.passages["pieces"])
        vectors = [part for part in (self.vectors[pieces], new.vectors) if len(part)]
        return BookCopy(
            max(self.revision, new.revision),
            np.concatenate([self.passages[kept], new.passages]),
            np.concatenate([self.spans[pieces], new.spans]),
            np.concatenate(vectors) if vectors else new.vectors,
            self.words.updated(kept, new.words),
            self.pairs.updated(kept, new.pairs),
        )

    def eligible(self, file_ids: Collection[str] | None, *, history: bool) -> Mask:
        """Which passages may be hits. None is any file."""
        mask: Mask = self.passages["present"] | history
        if file_ids is not None:
            mask &= np.isin(self.passages["file"], list(map(hash, file_ids)))
        return mask

    @property
    def size(self) -> int:
        arrays = self.passages.nbytes + self.spans.nbytes + self.vectors.nbytes
        return arrays + self.words.size + self.pairs.size + 2000

    @cached_property
    def first_pieces(self) -> NDArray[np.int64]:
        counts: NDArray[np.int64] = self.passages["pieces"]
        return np.cumsum(counts) - counts
