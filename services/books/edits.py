"""What a commit does to one file. Comments, synopses and the index are updated from these edits."""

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
    path: str | None  # None if the edit deletes the file.
    content: str | None  # None if the text is stored already.
    confidential: bool
    restores: FileVersion | None = None  # The earlier version whose content this edit restores.
    # The caller explicitly asked for the file not to be confidential.
    asks_to_be_open: bool = False
    opens_history: bool = False  # The file's earlier versions stop being confidential too.
    # The paths of the other files that were split from the same imported document.
    siblings: frozenset[str] = frozenset()
    confidential_reason: Reason | None = (
        None  # Why the file becomes confidential, if the caller did not ask for that.
    )

    @property
    def known(self) -> FileVersion | None:
        """The version being restored, or else the current version. None for a new file.

        The file takes this version's content, unless `content` is set.
        """
        return self.restores or self.before

    @property
    def rewrites(self) -> bool:
        """Whether the file's text is no longer what the last commit had."""
        if self.before is None or self.path is None or self.content is not None:
            return True
        return self.restores is not None and self.restores.written_in != self.before.written_in

    @property
    def supersedes(self) -> bool:
        """Whether the edit adds, rewrites, moves or deletes the file.

        This is false for an edit that only changes whether the file is confidential.
        """
        return self.before is None or self.rewrites or self.path != self.before.path

    @property
    def was_confidential(self) -> bool:
        return self.known is not None and self.known.marked

    @property
    def changes_confidentiality(self) -> bool:
        """Whether the edit makes an existing file confidential, or no longer confidential."""
        return self.known is not None and self.was_confidential != self.confidential

    @property
    def opens(self) -> bool:
        """Whether the edit lets the team read text that was confidential."""
        return not self.confidential and (self.was_confidential or self.opens_history)

    @property
    def named(self) -> str:
        """The file's path, or its last path if it is being deleted."""
        return self.path or (self.known.path if self.known else "")

    def written_in(self, commit_number: int) -> int:
        """Return the number of the commit that stores the file's content after this edit.

        That is `commit_number`, the commit being made, unless the edit reuses stored content.
        """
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
