"""Books, files, commits and citations, and the queries that read them."""

from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import (
    After,
    Connection,
    First,
    Node,
    column,
    connection,
    describe_enum,
    described,
    page_request,
    resolved,
)
from api.graphql.types.comments import Note, Resolved, Thread
from api.graphql.types.diffs import FileChange
from api.graphql.types.drafts import Draft
from api.graphql.types.index import IndexStatus
from api.graphql.types.paragraphs import OutlineEntry, Paragraph
from api.graphql.types.scenes import NeedingSynopsis, Scene, SynopsisProgress, UnplacedSynopsis
from api.graphql.types.users import User, connection_of_users, load_user
from models import books
from models.books import FileVersion
from models.kinds import BookKind
from services.access import no_such_book
from services.books import citations
from services.books.contents import content_key
from services.books.files import no_such_commit
from services.books.paragraphs import Excerpt
from services.text.words import Counts as WordCounts

describe_enum(
    BookKind,
    "What a book is for.",
    MANUSCRIPT="A writer's work.",
    KNOWLEDGE="A team's rules and decisions. Only an owner or admin can make a skill in it "
    "non-confidential.",
    SCRIPT="An older Script Studio book, with more kinds of structured file.",
)

AtCommit = Annotated[
    ID | None, strawberry.argument(description="A commit's token. By default, the latest.")
]


@strawberry.type(description="How long a text is. Confidential files are never counted.")
class Counts:
    row: strawberry.Private[WordCounts]

    words: int = column("words", "The number of words. Each Han character counts as one.")
    characters: int = column("characters", "With punctuation, and without white space.")


@strawberry.type(description="A file as it stands at some commit.")
class File(Node):
    row: strawberry.Private[FileVersion]

    id: ID = column("version_id", "For client caches. Differs for each version of the file.")
    token: ID = column("file_id", "Starts with fl_. Stays the same through edits and renames.")
    path: str = column("path", "Its path within the book, with / as the separator.")
    confidential: bool = column(
        "confidential",
        "Whether the file is marked confidential, or this version dates from before the mark was "
        "removed.",
    )
    erased: bool = column("erased", "Whether its text has been erased for good. It is then empty.")

    @resolved("Its book.")
    async def book(self, info: Info) -> "Book":
        return await _owning_book(info, self.row.book_id)

    @resolved("As it was sent. Null when withheld from the caller.", cost=10)
    async def content(self, info: Info) -> str | None:
        return await self._content(info)

    @resolved(
        "Its paragraphs in a range of § numbers. Null when withheld from the caller.", cost=10
    )
    async def paragraphs(
        self,
        info: Info,
        first: Annotated[int, strawberry.argument(name="from", description="The first §.")] = 1,
        to: Annotated[
            int | None,
            strawberry.argument(description="The last §. A range has at most 100 paragraphs."),
        ] = None,
    ) -> list[Paragraph] | None:
        wanted = info.context.services.files.paragraph_range(first, to)
        if (excerpt := await self._excerpt(info, wanted)) is None:
            return None
        return [
            Paragraph(number=number, row=block, version=self.row)
            for number, block in excerpt.blocks.items()
        ]

    @resolved(
        "Its headings in order, for a table of contents. Null when withheld from the caller.",
        cost=10,
    )
    async def outline(self, info: Info) -> list[OutlineEntry] | None:
        if (excerpt := await self._excerpt(info, range(0))) is None:
            return None
        for section in excerpt.outline:
            info.context.count_text(section.title)
        return [OutlineEntry(row=section) for section in excerpt.outline]

    @resolved("From its front matter, or else its first heading, at the last commit.")
    async def title(self, info: Info) -> str | None:
        return await info.context.load(info.context.services.labels.titles, self.row.file_id)

    @resolved("Its last § number. Null when withheld from the caller.", cost=10)
    async def paragraph_count(self, info: Info) -> int | None:
        excerpt = await self._excerpt(info, range(0))
        return None if excerpt is None else excerpt.total

    @resolved("The length of this version. Null for a confidential file, whoever asks.", cost=10)
    async def counts(self, info: Info) -> Counts | None:
        fetch = info.context.services.statistics.of_versions
        row = await info.context.load(fetch, (self.row.file_id, self.row.since))
        return None if row is None else Counts(row=row)

    @resolved("The commit that made this version.")
    async def commit(self, info: Info) -> "Commit | None":
        return await _load_commit(info, self.row.book_id, self.row.since)

    @resolved("The commit that deleted this version, if one did.")
    async def deleted_in(self, info: Info) -> "Commit | None":
        fetch, end = info.context.services.history.deletions, self.row.until
        if end is None or not await info.context.load(fetch, (self.row.file_id, end)):
            return None
        return await _load_commit(info, self.row.book_id, end)

    @resolved("Every version of the file, across renames, newest first.")
    async def history(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection["File"]:
        fetch = info.context.services.history.versions
        page = await info.context.load(fetch, self.row.file_id, page_request(info, first, after))
        return connection(page, lambda row: File(row=row))

    @resolved("The last version of each other file that has had this path, except erased files.")
    async def namesakes(self, info: Info) -> list["File"]:
        rows = await info.context.load(
            info.context.services.files.namesakes, (self.row.book_id, self.row.path)
        )
        return [File(row=row) for row in rows or () if row.file_id != self.row.file_id]

    @resolved("Its comment threads, oldest first. Empty if the file is withheld from the caller.")
    async def threads(
        self, info: Info, first: First = None, after: After = None, resolved: Resolved = None
    ) -> Connection[Thread]:
        fetch, request = info.context.services.threads.of_files, page_request(info, first, after)
        page = await info.context.load(fetch, self.row.file_id, request, resolved)
        return connection(page, lambda row: Thread(row=row))

    async def _content(self, info: Info) -> str | None:
        text = await info.context.load(info.context.services.files.contents, content_key(self.row))
        return text and info.context.count_text(text)

    async def _excerpt(self, info: Info, numbers: range) -> Excerpt | None:
        """Load paragraphs from the index, or else by parsing the file.

        Return None if the caller may not read the file's text.
        """
        service = info.context.services.paragraphs
        if found := await info.context.load(service.indexed, self.row, numbers):
            return found
        book, content = await _owning_book(info, self.row.book_id), await self._content(info)
        if content is None:
            return None
        return await service.parsed(book.row, self.row.path, content, numbers)


@strawberry.type(description="One atomic change to a book. It is never altered.")
class Commit(Node):
    row: strawberry.Private[books.Commit]

    token: ID = column("id", "Starts with cm_.")
    number: int = column("number", "Its place in the book's history, from 1.")
    created_at: datetime = column("created_at", "When it was made.")
    access_token: ID | None = column("token_id", "The access token that made it, if that is known.")
    through: str | None = column(
        "through", "The name that the access token had at the time. Null for a signed-in session."
    )

    @resolved("The commit message. It is never confidential.")
    def message(self, info: Info) -> str:
        return info.context.count_text(self.row.message)

    @resolved("Who made it.")
    async def author(self, info: Info) -> User | None:
        return await load_user(info, self.row.author_id)

    @resolved("Its book.")
    async def book(self, info: Info) -> "Book":
        return await _owning_book(info, self.row.book_id)


@strawberry.type(description="Files with a history.")
class Book(Node):
    row: strawberry.Private[books.Book]

    token: ID = column("id", "Starts with bk_.")
    title: str = column("title", "What it is called.")
    author_name: str | None = column("author_name", "As it would stand on the cover.")
    description: str | None = column("description", "What it is about.")
    kind: BookKind = column("kind", "Decides which files are structured, or are rules.")
    created_at: datetime = column("created_at", "When it was made.")
    updated_at: datetime = column("updated_at", "When it last had a commit or a new title.")
    restricted: bool = column("restricted", "Whether only owners, admins and named members see it.")

    @resolved(
        "The members given access to it by name. Null unless the caller is an owner or admin."
    )
    async def named_members(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[User] | None:
        services = info.context.services
        fetch = services.book_administration.named_members
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after))
        return (
            await connection_of_users(info, page.mapped(lambda one: one.user_id)) if page else None
        )

    @resolved("The last commit. Null in a new book.")
    async def head(self, info: Info) -> Commit | None:
        return await _load_commit(info, self.row.id, self.row.head_number)

    @resolved("Its history, newest first.")
    async def commits(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[Commit]:
        fetch = info.context.services.library.commit_pages
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after))
        return connection(page, lambda row: Commit(row=row))

    @resolved("The file at a path, or null.")
    async def file(self, info: Info, path: str, commit: AtCommit = None) -> File | None:
        number = await self._commit_number(info, commit)
        row = await info.context.load(
            info.context.services.files.at_path, self.row.id, path, number
        )
        return File(row=row) if row else None

    @resolved("Its files, in reading order.")
    async def files(
        self, info: Info, first: First = None, after: After = None, commit: AtCommit = None
    ) -> Connection[File]:
        fetch, number = info.context.services.files.pages, await self._commit_number(info, commit)
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after), number)
        return connection(page, lambda row: File(row=row))

    @resolved(
        "The last version of each deleted file, oldest file first. `restoreFile` restores one."
    )
    async def deleted_files(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[File]:
        fetch = info.context.services.files.deleted
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after))
        return connection(page, lambda row: File(row=row))

    @resolved(
        "Its scenes, in reading order. Each prose paragraph of a non-confidential file is in "
        "exactly one scene.",
        cost=500,
    )
    async def scenes(
        self,
        info: Info,
        first: First = None,
        after: After = None,
        needing_synopsis: NeedingSynopsis = False,
    ) -> Connection[Scene]:
        context, request = info.context, page_request(info, first, after)
        page = await context.services.scenes.page(
            context.caller, self.row.id, request, needing_synopsis=needing_synopsis
        )
        return connection(page, Scene.of)

    @resolved(
        "Synopses that people wrote for scenes that no longer exist. A synopsis is reattached if "
        "its scene's text comes back."
    )
    async def unplaced_synopses(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[UnplacedSynopsis]:
        fetch = info.context.services.scenes.unplaced
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after))
        return connection(page, lambda row: UnplacedSynopsis(row=row))

    @resolved(
        "How many of its scenes have synopses, and what the chat model would charge.", cost=1000
    )
    async def synopsis_progress(self, info: Info) -> SynopsisProgress:
        progress = info.context.services.auto_synopses.progress
        return SynopsisProgress(row=await progress(info.context.caller, self.row.id))

    @resolved("The state of its index.")
    async def index(self, info: Info) -> IndexStatus:
        row = await info.context.load(info.context.services.indexes.statuses, self.row.id)
        if row is None:
            raise no_such_book()
        return IndexStatus(row=row)

    @resolved("Its length at the last commit.", cost=10)
    async def counts(self, info: Info) -> Counts | None:
        row = await info.context.load(info.context.services.statistics.of_books, self.row.id)
        return None if row is None else Counts(row=row)

    @resolved("The files that differ between two commits, in reading order.", cost=100)
    async def diff(
        self,
        info: Info,
        earlier: Annotated[
            ID | None,
            strawberry.argument(
                name="from",
                description="The earlier commit. By default, the one just before the later commit.",
            ),
        ] = None,
        to: AtCommit = None,
        first: First = None,
        after: After = None,
    ) -> Connection[FileChange]:
        page = await info.context.services.history.changed_files(
            info.context.caller, self.row.id, earlier, to, page_request(info, first, after)
        )
        return connection(page, lambda row: FileChange(row=row))

    @resolved("The caller's own drafts in this book.")
    async def drafts(
        self, info: Info, first: First = None, after: After = None
    ) -> Connection[Draft]:
        fetch = info.context.services.drafts.pages
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after))
        return connection(page, lambda row: Draft(row=row))

    @resolved("Newest first.")
    async def notes(self, info: Info, first: First = None, after: After = None) -> Connection[Note]:
        fetch = info.context.services.notes.pages
        page = await info.context.load(fetch, self.row.id, page_request(info, first, after))
        return connection(page, lambda row: Note(row=row))

    @resolved("On all its files that the caller may read, oldest first.")
    async def threads(
        self, info: Info, first: First = None, after: After = None, resolved: Resolved = None
    ) -> Connection[Thread]:
        fetch = info.context.services.threads.of_books
        page = await info.context.load(
            fetch, self.row.id, page_request(info, first, after), resolved
        )
        return connection(page, lambda row: Thread(row=row))

    async def _commit_number(self, info: Info, commit: ID | None) -> int | None:
        if commit is None:
            return None
        fetch = info.context.services.files.commit_numbers
        number = await info.context.load(fetch, (self.row.id, str(commit)))
        if number is None:
            raise no_such_commit("commit")
        return number


async def load_book(info: Info, book_id: str) -> Book | None:
    row = await info.context.load(info.context.services.library.books, book_id)
    return Book(row=row) if row else None


async def _load_commit(info: Info, book_id: str, number: int) -> Commit | None:
    row = await info.context.load(info.context.services.library.commits, (book_id, number))
    return Commit(row=row) if row else None


async def _owning_book(info: Info, book_id: str) -> Book:
    book = await load_book(info, book_id)
    if book is None:
        raise no_such_book()
    return book


@strawberry.type
class BookQueries:
    @resolved("A book by its token. Null if it does not exist or the caller may not see it.")
    async def book(self, info: Info, token: ID) -> Book | None:
        return await load_book(info, token) if info.context.signed_in else None

    @resolved("A file by its token, as a citation has it. Null if it is not there.")
    async def file(self, info: Info, token: ID, commit: AtCommit = None) -> File | None:
        caller = info.context.signed_in
        row = await info.context.services.files.by_id(caller, token, commit) if caller else None
        return File(row=row) if row else None


@strawberry.type(description="A paragraph of some version of a file.")
class Place:
    row: strawberry.Private[citations.CitedParagraph]

    paragraph: int = column("paragraph", "The § number.")
    text: str = column("text", "As written, trimmed.")

    @resolved("That version.")
    def file(self) -> File:
        return File(row=self.row.version)


@strawberry.type(description="A cited paragraph, then and now.")
class Citation:
    cited: Place = described("As it stood at the citation's commit.")
    present: Place | None = described(
        "The paragraph at the last commit, even if edited or moved. Null if it is gone."
    )


CitationResult = Annotated[
    Citation | UserError, strawberry.union("CitationResult", description="A citation, or why not.")
]


@strawberry.type
class CitationQueries:
    @refusable("Opens a citation, and finds where its paragraph is now.", cost=1000)
    async def citation(
        self,
        info: Info,
        file_token: Annotated[
            ID,
            strawberry.argument(
                description="The file's token, or the whole `file:commit` part of a citation."
            ),
        ],
        paragraph: Annotated[
            int, strawberry.argument(description="The § number at the cited commit.")
        ],
        commit: AtCommit = None,
    ) -> CitationResult:
        found = await info.context.services.citations.follow(
            info.context.caller, file_token, commit, paragraph
        )
        return Citation(
            cited=Place(row=found.cited),
            present=Place(row=found.present) if found.present else None,
        )
