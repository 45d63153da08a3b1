"""An invitation says what became of its mail, which can be sent again."""

from pathlib import Path

from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.run_script(Path(__file__).with_suffix(".sql").read_text("utf-8"))
