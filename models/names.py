import enum

from sqlalchemy import ARRAY, Enum, Index, Text
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Token
from models.books import part_of_book


class NameKind(enum.Enum):
    CHARACTER = "CHARACTER"
    PLACE = "PLACE"


class Name(Base):
    """A character or a place. A change makes a new row, so its id also tells its version."""

    __tablename__ = "names"
    __table_args__ = (part_of_book(), Index(None, "book_id", "id"))

    team_id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    id: Mapped[Token] = mapped_column(primary_key=True)
    name: Mapped[str]
    kind: Mapped[NameKind] = mapped_column(Enum(NameKind, name="name_kind"))
    aliases: Mapped[list[str]] = mapped_column(ARRAY(Text))
    excluding: Mapped[list[str]] = mapped_column(ARRAY(Text))  # The phrases that are not it.

    @property
    def phrases(self) -> list[str]:
        return [self.name, *self.aliases]
