"""The audit log names each token that is made or revoked."""

from alembic import op

revision = "0015"
down_revision = "0014"

SCRIPT = """
CREATE OR REPLACE FUNCTION audit_token() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    token access_tokens := coalesce(NEW, OLD);
BEGIN
    INSERT INTO audit_events (team_id, action, actor_id, subject, subject_name, detail)
    SELECT
        team_id,
        CASE TG_OP WHEN 'INSERT' THEN 'token.created' ELSE 'token.revoked' END,
        caller_id(),
        token.id,
        CASE WHEN token.origin <> 'COMMAND_LINE' THEN token.name END,
        users.email || CASE WHEN token.full_access THEN ', full access'
                            WHEN token.read_only THEN ', read-only' ELSE ', scoped' END
    FROM memberships JOIN users ON users.id = user_id JOIN teams ON teams.id = team_id
    WHERE user_id = token.user_id AND token.origin <> 'SIGN_IN' AND (
        token.book_ids IS NULL
        OR team_id IN (SELECT team_id FROM books WHERE id = ANY (token.book_ids))
    );
    RETURN token;
END $$;
"""


def upgrade() -> None:
    op.run_script(SCRIPT)
