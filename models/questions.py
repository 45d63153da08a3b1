"""The tables of questions put to a team's knowledge books. Nothing records who asked."""

import enum
from datetime import date

from sqlalchemy import REAL, BigInteger, Enum, ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Token
from models.books import part_of_book, part_of_file
from models.teams import team_key


class Verdict(enum.Enum):
    COVERED = "COVERED"
    PARTLY = "PARTLY"
    NOT_FOUND = "NOT_FOUND"


VerdictType = Enum(Verdict, name="verdict")


class QuestionKeeping(Base):
    """A team's opt-in to storing the questions it asks, and the number of days to store them."""

    __tablename__ = "question_keeping"

    team_id: Mapped[Token] = team_key()
    days: Mapped[int]


def _keeping_team_key() -> Mapped[str]:
    """Make a `team_id` column whose rows are deleted when the team stops keeping questions."""
    return mapped_column(ForeignKey(QuestionKeeping.team_id, ondelete="CASCADE"), primary_key=True)


class KeptQuestion(Base):
    __tablename__ = "questions"
    __table_args__ = (part_of_book(),)

    team_id: Mapped[Token] = _keeping_team_key()
    id: Mapped[Token] = mapped_column(primary_key=True)
    book_id: Mapped[Token]
    text: Mapped[str]
    model_id: Mapped[int]
    embedding: Mapped[bytes]  # The vector, as float16 values.
    is_unanswered: Mapped[bool] = mapped_column(server_default=false())
    times: Mapped[int] = mapped_column(server_default="1")
    day: Mapped[date]
    # The verdict of the last answer to this question on `day`.
    verdict: Mapped[Verdict | None] = mapped_column(VerdictType)
    is_dismissed: Mapped[bool] = mapped_column(server_default=false())
    # The question's top search hit. There is no foreign key, since the question outlives the
    # passage.
    passage_id: Mapped[int | None] = mapped_column(BigInteger)
    score: Mapped[float | None] = mapped_column(REAL)


class FoundFile(Base):
    """A file that has appeared in a question's results, and the last day on which it did."""

    __tablename__ = "found_files"
    __table_args__ = (part_of_file(),)

    team_id: Mapped[Token] = _keeping_team_key()
    book_id: Mapped[Token] = mapped_column(primary_key=True)
    file_id: Mapped[Token] = mapped_column(primary_key=True)
    day: Mapped[date]
