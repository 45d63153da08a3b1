"""The mutations that write and remove synopses."""

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.errors import refusable
from api.graphql.fields import described, input_for
from api.graphql.types.book_mutations import BookResult
from api.graphql.types.books import Book
from services.arguments import build
from services.scenes.synopses import NewSynopsis


@input_for(NewSynopsis, description="What happens in some paragraphs. They become one scene.")
class SynopsisInput:
    pass


@strawberry.input(description="Synopses for a book.")
class PutSynopsesInput:
    book_token: ID = described("The book.")
    commit: ID | None = described(
        "The commit that the § numbers refer to. By default, the latest.", default=None
    )
    synopses: list[SynopsisInput] = described("Up to 100.")


@strawberry.input(description="A synopsis to remove.")
class RemoveSynopsisInput:
    book_token: ID = described("The book.")
    synopsis_token: ID = described("The synopsis.")


@strawberry.input(description="Whether the server's chat model describes a book's scenes.")
class SetAutoSynopsesInput:
    book_token: ID = described("The book.")
    enabled: bool = described(
        "True sends the book's non-confidential text to the chat model. `Book.synopsisProgress` "
        "gives the cost."
    )


@strawberry.type
class SynopsisMutations:
    @refusable("For writers and above. All are stored, or none is. It makes no commit.")
    async def put_synopses(self, info: Info, input: PutSynopsesInput) -> BookResult:
        synopses = [build(NewSynopsis, vars(one)) for one in input.synopses]
        put = info.context.services.synopses.put
        return Book(row=await put(info.context.caller, input.book_token, synopses, input.commit))

    @refusable("For writers and above.")
    async def remove_synopsis(self, info: Info, input: RemoveSynopsisInput) -> BookResult:
        remove = info.context.services.synopses.remove
        return Book(row=await remove(info.context.caller, input.book_token, input.synopsis_token))

    @refusable("For owners and admins. Turning it on is INVALID where no chat model is set.")
    async def set_auto_synopses(self, info: Info, input: SetAutoSynopsesInput) -> BookResult:
        service, caller = info.context.services.auto_synopses, info.context.caller
        return Book(row=await service.set_enabled(caller, input.book_token, enabled=input.enabled))
