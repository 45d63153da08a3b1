"""The mutations that import files, and their reports."""

import asyncio
import base64
from typing import Annotated

import strawberry
import strawberry.file_uploads
from strawberry import ID

from api.body import SentFile
from api.graphql.context import Info
from api.graphql.errors import UserError, refusable
from api.graphql.fields import column, describe_enum, described, input_for, resolved
from api.graphql.types.book_mutations import BookChange
from api.graphql.types.books import Book
from services.arguments import build
from services.errors import Invalid
from services.importing import manuscript
from services.importing.imports import Imported
from services.importing.manuscript import ImportOptions, UpdateOptions, Upload
from services.reasons import Reason
from services.text.conflicts import Side

describe_enum(
    Side,
    "Whose text settles a conflict between an import and a book.",
    SOURCE="The imported text wins.",
    BOOK="The book's text wins.",
)


@strawberry.input(description="A file as it is on disk.")
class UploadInput:
    path: str = described(
        "Its path within the import, with / as the separator. The extension gives the format."
    )
    base64: str | None = described("Its bytes in base64, for a JSON request.", default=None)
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
    files: list[UploadInput] = described("Texts, documents, PDFs, sheets, slides, or zips of them.")

    async def uploads(self) -> list[Upload]:
        return await asyncio.to_thread(lambda: [file.upload() for file in self.files])


@input_for(ImportOptions, description="Files to make a book of.")
class ImportBookInput(UploadsInput):
    team_token: ID = described("Its team.")
    title: str | None = described(
        "By default, the document's title, or else its file or folder name.", default=None
    )


@input_for(
    ImportOptions,
    UpdateOptions,
    description="Files to add to a book, or newer copies of files that the book has.",
    omit=["kind"],
)
class ImportFilesInput(UploadsInput):
    book_token: ID = described("The book.")


@strawberry.type(description="What became of one file of an import.")
class ReportLine:
    row: strawberry.Private[manuscript.ReportLine]

    source: str = column("source", "Its path in the import.")
    paths: list[str] = column(
        "paths", "The paths that it has in the book. Empty if it was skipped."
    )
    note: str | None = column("note", "Why it was skipped, or a remark about its import.")
    warning: bool = column("warning", "Whether the note needs a look, as a guessed encoding does.")

    @resolved("Stable codes for what `note` says, such as `encoding_guessed`.")
    def reasons(self) -> list[str]:
        return [note.name for note in self.row.notes]


@strawberry.type(description="What an import did.")
class Import:
    book: Book = described("The book.")
    change: BookChange = described("Its commit, and the confidential files that it skipped.")
    report: list[ReportLine] = described("A line for every file, whether imported or skipped.")
    taken: int = described("How many of the files are in the book.")
    left: int = described("How many of the files were skipped. `report` says why.")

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
        sent = await input.uploads(), build(ImportOptions, vars(input))
        return Import.of(await imports.as_new_book(caller, input.team_token, input.title, *sent))

    @refusable("Merges an import with a book, as one commit. A conflict stores nothing.")
    async def import_files(self, info: Info, input: ImportFilesInput) -> ImportResult:
        imports, caller = info.context.services.imports, info.context.caller
        sent = await input.uploads(), build(ImportOptions, vars(input))
        return Import.of(
            await imports.into_book(
                caller, input.book_token, *sent, build(UpdateOptions, vars(input))
            )
        )
