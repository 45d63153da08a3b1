"""Merges the book's version of a file with a version that was edited outside the book.

Import and sync both use this module. The outside version, called the source, is an uploaded file or
a file in a synced folder.
"""

from collections.abc import Sequence

from services.errors import Conflict
from services.reasons import Reason
from services.text.alignment import Alignment
from services.text.conflicts import Clash, Resolution, Side
from services.text.layout import Layout
from services.text.merging import merge
from services.text.paths import Format
from services.text.recognition import WORD, Version

# A paragraph that loses more words than this has been cut, not just rephrased.
MOST_WORDS_REPHRASED = 3


class FileConflict(Conflict):
    """The two sides have changed one file in ways that cannot both be kept."""

    def __init__(self, reason: Reason, clashes: Sequence[Clash] = (), **values: object) -> None:
        self.path, self.clashes = str(values["path"]), list(clashes)
        super().__init__(reason, None, **values)


def reconcile(
    base: Version | None,
    source: Version | None,
    book: Version | None,
    file_format: Format,
    prefer: Side | None,
) -> Version | None:
    """Merge the changes that `source` and `book` have each made since `base`.

    None for `source`, `book` or the result means that the file does not exist. None for `base`
    means that there is no common base. Raise `FileConflict` on a conflict, unless `prefer` names
    the side that wins.
    """
    if source is None or book is None:
        left = source or book
        if left is None or (base and left.text == base.text):
            return None
        if base is None and book is None:
            return source
        if prefer is None:
            raise FileConflict(
                Reason.DELETED_IN_BOOK if source else Reason.DELETED_IN_SOURCE, path=left.path
            )
        return source if prefer is Side.SOURCE else book
    if base is None:
        if source.text != book.text and prefer is None:
            raise FileConflict(Reason.NO_COMMON_BASE, path=source.path)
        return book if prefer is Side.BOOK else source
    path = _path(base.path, source.path, book.path, prefer)
    texts = base.text, book.text, source.text, file_format
    text, clashes = merge(*texts)
    if clashes and prefer is None:
        raise FileConflict(
            Reason.BOTH_EDITED, clashes, path=source.path, paragraph=clashes[0].paragraph
        )
    if clashes and prefer is Side.BOOK:
        theirs = [Resolution(clash.paragraph, clash.theirs, clash.theirs) for clash in clashes]
        text = merge(*texts, theirs).text
    return Version(path, text)


def _path(base: str, source: str, book: str, prefer: Side | None) -> str:
    if source == base or book in (base, source):
        return book if source == base else source
    if prefer is None:
        raise FileConflict(Reason.BOTH_RENAMED, path=source, old=base, new=book)
    return source if prefer is Side.SOURCE else book


def keeps_its_words(old: str, new: str, file_format: Format) -> bool:
    """Say whether every paragraph of the old text is in the new one, and none is much shorter."""
    before, after = (Layout(text, file_format).texts for text in (old, new))
    successors = Alignment(before, after).successors
    return len(successors) == len(before) and all(
        len(WORD.findall(before[was])) - len(WORD.findall(after[now])) <= MOST_WORDS_REPHRASED
        for was, now in successors.items()
        if before[was] != after[now]
    )


def carry_edits(
    base: str | None,
    book: Version,
    chapters: Sequence[str],
    file_format: Format,
    prefer: Side | None,
) -> list[str]:
    """Apply the book's edits since `base` to `chapters`, a split copy of the same file.

    The chapters are merged as one text, separated by NUL characters, which no stored text contains.
    """
    if book.text == base or (base is None and prefer is Side.SOURCE):
        return list(chapters)
    if base is None:
        raise FileConflict(Reason.NO_COMMON_BASE, path=book.path)
    joined = "\n\n\0\n\n".join(chapter.strip("\r\n") for chapter in chapters)
    sides = book._replace(text=base), book._replace(text=joined), book
    merged = reconcile(*sides, file_format, prefer)
    texts = merged.text.split("\0") if merged else []
    if len(texts) != len(chapters):
        raise FileConflict(Reason.NO_COMMON_BASE, path=book.path)
    return [
        chapter.replace(chapter.strip("\r\n"), text.strip("\r\n"), 1)
        for chapter, text in zip(chapters, texts, strict=True)
    ]
