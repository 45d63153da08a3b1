"""A refresh can be repeated for a moment, and a client can be known by its metadata document."""

from alembic import op

revision = "0013"
down_revision = "0012"

SCRIPT = """
ALTER TABLE oauth_grants ADD refresh_salt bytea, ADD refreshed_at timestamptz;
GRANT UPDATE (refresh_salt, refreshed_at) ON oauth_grants TO pasaje_sign_in;

ALTER TABLE oauth_clients ADD fresh_until timestamptz;
GRANT UPDATE (registration, fresh_until) ON oauth_clients TO pasaje_sign_in;
"""


def upgrade() -> None:
    op.run_script(SCRIPT)
