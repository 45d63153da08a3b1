"""Drafts' versions, the token behind a commit or a comment, and the receipts of forms."""

from pathlib import Path

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.run_script(Path(__file__).with_suffix(".sql").read_text("utf-8"))
