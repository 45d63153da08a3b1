import asyncio
import base64
from typing import Annotated

import strawberry
import strawberry.file_uploads
from strawberry import ID

from api.body import SentFile
from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import column, describe_enum, described, resolved
from api.graphql.types.books import Book
from api.graphql.types.commits import BookChange
from models.books import BookKind
from services.errors import Invalid
from services.importing import manuscript
from services.importing.imports import Imported
from services.importing.manuscript import ImportOptions, UpdateOptions, Upload
from services.reasons import Reason
from services.text.reconciling import Side

describe_enum(
    Side,
    "Whose text settles a conflict between an import and a book.",
    SOURCE="The import's.",
    BOOK="The book's.",
)


@strawberry.input(description="A file as it is on disk.")
class UploadInput:
    path: str = described("From the top of the import, with /. Its extension says what it is.")
    base64: str | None = described("Its bytes, in a request of JSON.", default=None)
    file: strawberry.file_uploads.Upload | None = described(
        "Its bytes, in a multipart request.", default=None
    )

    def upload(self) -> Upload:
        file: object = self.file
        if self.base64 is None and isinstance(file, SentFile):
            return Upload(self.path, file.data)
        if self.base64 is None or file is not None:
            raise Invalid(Reason.BYTES_GIVEN_ONCE, "files", path=self.path[:200])
        try:
            return Upload(self.path, base64.b64decode("".join(self.base64.split()), validate=True))
        except ValueError:
            raise Invalid(Reason.NOT_BASE64, "files", path=self.path[:200]) from None


@strawberry.input
class UploadsInput:
    """The fields that both imports have."""

    files: list[UploadInput] = described("Texts, documents, PDFs, sheets, slides, or zips of them.")
    confidential: list[str] | None = described("Globs of the files to mark.", default=None)
    open: list[str] | None = described(
        "Globs of new files that are not to start confidential, as skills otherwise do.",
        default=None,
    )
    folder: str | None = described(
        "The name of the folder that the files were chosen from. It tells two folders apart.",
        default=None,
    )
    encoding: str | None = described("Of text files, in place of a guess.", default=None)
    split_chapters: bool = described(
        "Cuts each file at its chapters' headings. One that was cut before is cut in any case.",
        default=False,
    )
    skip_unreadable: bool = described(
        "Leaves out each damaged or encrypted file, and takes the rest.", default=False
    )

    def options(self, kind: BookKind | None) -> ImportOptions:
        asked = self.confidential or (), self.encoding, self.split_chapters, self.open or ()
        return ImportOptions(kind, *asked, self.folder, self.skip_unreadable)

    async def uploads(self) -> list[Upload]:
        return await asyncio.to_thread(lambda: [file.upload() for file in self.files])


@strawberry.input(description="Files to make a book of.")
class ImportBookInput(UploadsInput):
    team_token: ID = described("Its team.")
    title: str | None = described("By default, the document's own, or its name.", default=None)
    kind: BookKind | None = described("By default, MANUSCRIPT.", default=None)


@strawberry.input(description="Files to add to a book, or newer copies of its own.")
class ImportFilesInput(UploadsInput):
    book_token: ID = described("The book.")
    prune: bool = described("Deletes the files that the import does not have.", default=False)
    prefer: Side | None = described(
        "Settles each conflict. The rest is still merged.", default=None
    )
    base_commit: ID | None = described(
        "The commit that the files were copied from, for those that no import has given.",
        default=None,
    )
    separate: bool = described(
        "Takes no file for a newer copy of one that had another name.", default=False
    )

    def update(self) -> UpdateOptions:
        return UpdateOptions(self.prune, self.prefer, self.base_commit, self.separate)


@strawberry.type(description="What became of one file of an import.")
class ReportLine:
    row: strawberry.Private[manuscript.ReportLine]

    source: str = column("source", "Its path in the import.")
    paths: list[str] = column("paths", "Its files in the book. None if it was left.")
    note: str | None = column("note", "Why it was left, or what to know of it.")
    warning: bool = column("warning", "Whether the note needs a look, as a guessed encoding does.")

    @resolved("What the note says, by names that do not change, such as `encoding_guessed`.")
    def reasons(self) -> list[str]:
        return [note.name for note in self.row.notes]


@strawberry.type(description="What an import did.")
class Import:
    book: Book = described("The book.")
    change: BookChange = described("Its commit, and the confidential files that it skipped.")
    report: list[ReportLine] = described("Every file, taken or left.")
    taken: int = described("How many of the files are in the book.")
    left: int = described("How many are not. The report says why.")

    @classmethod
    def of(cls, imported: Imported) -> "Import":
        return cls(
            book=Book(row=imported.book),
            change=BookChange.of(imported.outcome),
            report=[ReportLine(row=line) for line in imported.report],
            taken=imported.taken,
            left=imported.left,
        )


ImportResult = Annotated[
    Import | UserError, strawberry.union("ImportResult", description="An import, or why not.")
]


@strawberry.type
class ImportMutations:
    @refusable("Converts files and makes a book of them. If one is refused, no book is made.")
    async def import_book(self, info: Info, input: ImportBookInput) -> ImportResult:
        imports, caller = info.context.services.imports, info.context.caller
        sent = await input.uploads(), input.options(input.kind)
        return Import.of(await imports.as_new_book(caller, input.team_token, input.title, *sent))

    @refusable("Merges an import with a book, as one commit. A conflict stores nothing.")
    async def import_files(self, info: Info, input: ImportFilesInput) -> ImportResult:
        imports, caller = info.context.services.imports, info.context.caller
        sent = await input.uploads(), input.options(None)
        return Import.of(await imports.into_book(caller, input.book_token, *sent, input.update()))
