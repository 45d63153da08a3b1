import strawberry
from strawberry import ID

from api.graphql.fields import described
from models.books import BookKind
from services.books.scope import Scope


@strawberry.input
class ScopeInput:
    """The fields that both searches' inputs have."""

    book_token: ID | None = described("One book. Give this or `teamToken`.", default=None)
    team_token: ID | None = described(
        "All of a team's books that the caller may read.", default=None
    )
    book_kinds: list[BookKind] | None = described("Only books of these kinds.", default=None)
    folder: str | None = described("Only files under this folder, at any depth.", default=None)
    file_types: list[str] | None = described(
        "Only these extensions: md, .md and markdown mean the same.", default=None
    )
    before_path: str | None = described(
        "Only the files that come before this one in reading order.", default=None
    )
    from_path: str | None = described("Only this file and those after it.", default=None)
    through_path: str | None = described("Only this file and those before it.", default=None)
    with_name: str | None = described(
        "Only the scenes that mention this one of the book's `names`, given in any of its forms.",
        default=None,
    )

    def scope(self) -> Scope:
        return Scope(
            self.book_token,
            self.team_token,
            self.book_kinds or (),
            self.folder,
            self.file_types or (),
            *(self.before_path, self.from_path, self.through_path, self.with_name),
        )
