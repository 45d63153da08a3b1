"""Reads a knowledge base's rules, memories and skills, by their folder and front matter."""

import enum
from dataclasses import dataclass

from services.text import front_matter
from services.text.paragraphs import paragraphs
from services.text.paths import Format, extension, is_in_skills_folder
from services.text.structure import read

RETIRED = ("retired", "deprecated", "superseded", "archived")


class Shelf(enum.Enum):
    """The kind of a knowledge base's file, which its folder decides."""

    RULES = "rules"
    MEMORIES = "memories"
    SKILLS = "skills"

    @classmethod
    def of(cls, path: str) -> "Shelf | None":
        if is_in_skills_folder(path):
            return cls.SKILLS
        folders = path.casefold().split("/")[:-1] if extension(path) == "md" else []
        return next((shelf for shelf in cls if shelf.value in folders), None)


@dataclass(frozen=True)
class EntryText:
    """A rule, memory or skill, parsed from the start of its file."""

    title: str
    text: str
    is_whole: bool
    first_paragraph: int  # The § at which the text starts.
    description: str | None
    is_mandatory: bool
    is_retired: bool
    settled_by: str | None
    settled_on: str | None

    @classmethod
    def read(cls, path: str, head: bytes) -> "EntryText":
        """Parse `head`, the first bytes of a file.

        Pass one byte more than `front_matter.LONGEST`, so that `is_whole` can tell whether the file
        is longer.
        """
        content = head[: front_matter.LONGEST].decode(errors="ignore")
        found, text = front_matter.fields(content), content[front_matter.length(content) :].strip()

        first = next((block for block in read(text, Format.MARKDOWN) if block.prose), None)
        heading = first.headings[0] if first and first.headings else None

        def field(key: str) -> str | None:
            return front_matter.label(found.get(key)) or None

        return cls(
            title=field("title") or field("name") or heading or path,
            text=text,
            first_paragraph=len(paragraphs(content[: content.rfind(text) + 1], Format.MARKDOWN))
            or 1,
            is_whole=len(head) <= front_matter.LONGEST,
            description=field("description"),
            is_mandatory=(field("level") or "").casefold() == "mandatory",
            is_retired=(field("status") or "").casefold() in RETIRED,
            settled_by=field("settled_by"),
            settled_on=field("date"),
        )
