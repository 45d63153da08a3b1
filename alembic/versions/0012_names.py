"""Books keep their characters and places, and their earlier text can be searched literally."""

from pathlib import Path

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.run_script(Path(__file__).with_suffix(".sql").read_text("utf-8"))
