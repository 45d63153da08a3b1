"""Mail, single sign-on, groups, allowances, kept questions, and erasing a file or an account."""

from pathlib import Path

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.run_script(script.read_text("utf-8"))
