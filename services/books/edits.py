"""What a commit does to one file. Comments, synopses and the index all follow these."""

from dataclasses import dataclass

from models.books import Book, FileVersion
from models.database import Transaction
from services.books.contents import text_of
from services.books.files import format_in
from services.reasons import Reason


@dataclass(frozen=True)
class Edit:
    """A commit's planned effect on one file."""

    file_id: str
    before: FileVersion | None  # None if the last commit does not have the file.
    path: str | None  # None once deleted.
    content: str | None  # None if the text is stored already.
    confidential: bool
    restores: FileVersion | None = None  # An earlier version, whose content it takes again.
    asks_to_be_open: bool = False  # The change said that it is not confidential.
    opens_history: bool = False  # Its earlier versions stop being confidential too.
    siblings: frozenset[str] = frozenset()  # Paths of the files that came from the same document.
    confidential_reason: Reason | None = (
        None  # Set if it becomes confidential without being asked to.
    )

    @property
    def known(self) -> FileVersion | None:
        """The stored version whose content it keeps unless given another. None for a new file."""
        return self.restores or self.before

    @property
    def rewrites(self) -> bool:
        """Whether the file's text is no longer what the last commit had."""
        if self.before is None or self.path is None or self.content is not None:
            return True
        return self.restores is not None and self.restores.written_in != self.before.written_in

    @property
    def supersedes(self) -> bool:
        """Whether it makes a new version, as opposed to only changing the confidential mark."""
        return self.before is None or self.rewrites or self.path != self.before.path

    @property
    def was_confidential(self) -> bool:
        return self.known is not None and self.known.marked

    @property
    def changes_confidentiality(self) -> bool:
        """Whether it changes whether an existing file is confidential."""
        return self.known is not None and self.was_confidential != self.confidential

    @property
    def opens(self) -> bool:
        """Whether it lets the team read text that was confidential."""
        return not self.confidential and (self.was_confidential or self.opens_history)

    @property
    def named(self) -> str:
        """The file's path, or its last path if it is being deleted."""
        return self.path or (self.known.path if self.known else "")

    def written_in(self, commit_number: int) -> int:
        """Return the number of the commit that stores its content, given this commit's number."""
        return self.known.written_in if self.known and self.content is None else commit_number

    def changes_paragraphs(self, book: Book) -> bool:
        """Say whether the file's paragraphs may change, through new text or a new extension."""
        if self.rewrites or self.before is None or self.path is None:
            return True
        return format_in(book, self.before.path) != format_in(book, self.path)

    async def new_text(self, tx: Transaction) -> str:
        """Return the file's text after the edit, which is empty if it is deleted."""
        if self.path and self.known and self.content is None:
            return await text_of(tx, self.known)
        return self.content or ""
