"""What a caller asks for when changing a book."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from models.kinds import BookKind
from services.arguments import Argument
from services.text.replacing import Substitution


@dataclass(frozen=True)
class NewBook:
    team_id: Annotated[str, Argument("Its team.", "team_token", is_id=True)]
    title: Annotated[str, Argument("Up to 200 characters.")]
    kind: Annotated[
        BookKind, Argument("KNOWLEDGE is for a team's rules. It cannot be changed later.")
    ] = BookKind.MANUSCRIPT
    author_name: Annotated[str | None, Argument("As on the cover. Up to 200 characters.")] = None
    description: Annotated[str | None, Argument("What it is about. Up to 10,000 characters.")] = (
        None
    )


@dataclass(frozen=True)
class WriteRequest:
    """The arguments shared by every operation that makes a commit."""

    book_id: Annotated[str, Argument("The book.", "book_token", is_id=True)]
    message: Annotated[
        str | None, Argument("The commit message. By default, a summary of the change.")
    ] = None
    base_commit_id: Annotated[
        str | None,
        Argument(
            "The commit that you read. CONFLICT if a file that you change has changed since. "
            "Required to replace text that another access token wrote.",
            "base_commit",
            is_id=True,
        ),
    ] = None
    merge: Annotated[
        bool, Argument("Merges with edits made to other paragraphs since the base commit.")
    ] = False


@dataclass(frozen=True)
class UndoRequest:
    book_id: Annotated[str, Argument("The book.", "book_token", is_id=True)]
    commit_id: Annotated[str, Argument("The commit to undo.", "commit", is_id=True)]
    skip_conflicts: Annotated[
        bool,
        Argument(
            "Leaves paragraphs that conflict with later commits unchanged, and undoes the rest."
        ),
    ] = False


@dataclass(frozen=True)
class StringEdit:
    path: Annotated[str, Argument("The file's path within the book.")]
    old: Annotated[
        str,
        Argument(
            "The exact text to replace. Line wrapping may differ from the file's.", "old_string"
        ),
    ]
    new: Annotated[str, Argument("The new text, taken literally. Empty to delete.", "new_string")]
    everywhere: Annotated[
        bool,
        Argument(
            "Replaces every occurrence. Otherwise, a repeated string is refused.", "replace_all"
        ),
    ] = False
    paragraph: Annotated[
        int | None, Argument("Replaces only within the paragraph with this § number.")
    ] = None


@dataclass(frozen=True)
class ReplaceRequest:
    write: WriteRequest
    substitution: Substitution
    name: Annotated[
        str | None,
        Argument(
            "A character or place to rename, in the book's names too. Give a pair for each form "
            "to change. Its other forms and excluded phrases are left alone."
        ),
    ] = None
    skip: Annotated[
        Sequence[str],
        Argument("The keys, from a preview, of occurrences to leave unchanged.", is_id=True),
    ] = ()
    preview: Annotated[bool, Argument("Reports what would change, without changing anything.")] = (
        False
    )
