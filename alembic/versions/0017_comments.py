"""Comments say what the tables, views, functions, policies and columns are for."""

from pathlib import Path

from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.run_script(Path(__file__).with_suffix(".sql").read_text("utf-8"))
