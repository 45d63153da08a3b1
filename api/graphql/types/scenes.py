"""Scenes, their synopses, and a book's progress towards a synopsis for every scene."""

from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.context import Info
from api.graphql.fields import (
    column,
    described,
    resolved,
)
from models.annotations import Synopsis
from services.scenes import scenes
from services.scenes.automatic import SynopsisCounts

NeedingSynopsis = Annotated[
    bool, strawberry.argument(description="Only those with no synopsis, or a stale one.")
]


@strawberry.type(description="A run of whole paragraphs in one file, at the last commit.")
class Scene:
    row: strawberry.Private[scenes.Scene]

    file_token: ID = column("file_id", "The file.")
    path: str = column("path", "The file's path.")
    heading: str | None = column("heading", "The heading that the scene comes under.")
    first_paragraph: int = described("Its first § number.")
    last_paragraph: int = described("Its last § number.")
    synopsis: str | None = described("Plain text. It helps searches, and is no part of the book.")
    synopsis_token: ID | None = described("Starts with sy_. Each new synopsis has its own.")
    stale: bool = described(
        "Whether the scene's text has changed enough that the synopsis may be wrong."
    )
    by_model: bool = described("The server's chat model wrote the synopsis.")

    @resolved("Its paragraphs as written, with a blank line between them.")
    async def text(self, info: Info) -> str:
        paragraphs = await info.context.load(info.context.services.scenes.paragraphs, self.row)
        return info.context.count_text("\n\n".join(paragraphs or ()))

    @classmethod
    def of(cls, row: scenes.Scene) -> "Scene":
        synopsis = row.synopsis
        return cls(
            row=row,
            first_paragraph=row.numbers[0],
            last_paragraph=row.numbers[-1],
            synopsis=synopsis.text if synopsis else None,
            synopsis_token=ID(synopsis.id) if synopsis else None,
            stale=bool(synopsis and synopsis.stale),
            by_model=bool(synopsis and synopsis.by_model),
        )


@strawberry.type(
    description="A synopsis that a person wrote for a scene that was since removed or merged "
    "into another."
)
class UnplacedSynopsis:
    row: strawberry.Private[Synopsis]

    token: ID = column("id", "Starts with sy_. `removeSynopsis` takes it.")
    file_token: ID = column("file_id", "The file that it was in, which may have been deleted.")
    text: str = column("text", "Plain text.")


@strawberry.type(description="How much of a book is described, and what the rest would cost.")
class SynopsisProgress:
    row: strawberry.Private[SynopsisCounts]

    total: int = column(
        "scenes", "The number of scenes, not counting those that are only a heading."
    )
    described: int = column("described", "How many of `total` have a synopsis that is not stale.")
    left_to_model: int = column(
        "left_to_model",
        "How many scenes the chat model would describe. It never replaces a person's synopsis.",
    )
    price: int | None = column(
        "price", "Credits for each synopsis. Null if the server has no chat model."
    )
    cost: int | None = column("cost", "Credits for all the scenes in `leftToModel`.")
    auto: bool = column("enabled", "Whether the chat model is turned on for the book.")

    @resolved("Why automatic synopses are paused. They resume by themselves when possible.")
    def pause(self) -> str | None:
        return str(self.row.pause) if self.row.pause else None
