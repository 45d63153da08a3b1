"""The tables, the job queue, and the roles, policies and triggers that guard them."""

from pathlib import Path

from alembic import op
from pgqueuer.adapters.persistence.qb import QueryBuilderEnvironment

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.run_script(QueryBuilderEnvironment().build_install_query())
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.run_script(script.read_text("utf-8"))
