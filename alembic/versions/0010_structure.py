"""Paragraphs keep their kind, their headings, their lead-in and their markup."""

from pathlib import Path

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.run_script(Path(__file__).with_suffix(".sql").read_text("utf-8"))
