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
        str | None, Argument("What changed and why. By default, it says what was done.")
    ] = None
    base_commit_id: Annotated[
        str | None,
        Argument(
            "The commit that you read. It is a CONFLICT if a file has changed since. Needed to "
            "replace what another access token wrote.",
            "base_commit",
            is_id=True,
        ),
    ] = None
    merge: Annotated[
        bool, Argument("With a base commit: also keeps others' edits to other paragraphs.")
    ] = False


@dataclass(frozen=True)
class StringEdit:
    path: Annotated[str, Argument("The file, from the top of the book.")]
    old: Annotated[
        str, Argument("As the file has it. Its lines may break in other places.", "old_string")
    ]
    new: Annotated[str, Argument("Taken literally. Empty to delete.", "new_string")]
    everywhere: Annotated[
        bool, Argument("Otherwise, a string that occurs twice is refused.", "replace_all")
    ] = False
    paragraph: Annotated[int | None, Argument("Only in this §.")] = None


@dataclass(frozen=True)
class ReplaceRequest:
    write: WriteRequest
    substitution: Substitution
    name: Annotated[
        str | None,
        Argument(
            "Renames this one of the book's names, which gets the new forms. Give each form in the "
            "pairs: the others, and what the name excludes, are left alone."
        ),
    ] = None
    skip: Annotated[
        Sequence[str], Argument("Occurrences to leave, by the preview's keys.", is_id=True)
    ] = ()
    preview: Annotated[bool, Argument("Changes nothing, and says what it would.")] = False
