CREATE TYPE team_role AS ENUM ('EDITOR', 'WRITER', 'ADMIN', 'OWNER');

CREATE TABLE teams (
    id text COLLATE "C" PRIMARY KEY,
    name text NOT NULL,
    credit_balance integer NOT NULL DEFAULT 0,
    ledger_length bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT teams_balance_is_not_negative CHECK (credit_balance >= 0)
);

CREATE TABLE memberships (
    team_id text COLLATE "C" REFERENCES teams ON DELETE CASCADE,
    user_id text COLLATE "C" REFERENCES users,
    role team_role NOT NULL,
    weekly_cap integer,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, user_id)
);
CREATE INDEX ON memberships (user_id);

CREATE TABLE invitations (
    team_id text COLLATE "C" REFERENCES teams ON DELETE CASCADE,
    id text COLLATE "C" UNIQUE,
    email text NOT NULL,
    role team_role NOT NULL,
    secret_hash bytea NOT NULL UNIQUE,
    invited_by text COLLATE "C" NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (team_id, id),
    FOREIGN KEY (team_id, invited_by) REFERENCES memberships ON DELETE CASCADE
);

-- The teams in which the caller can act with that role. A scoped token acts as a writer at most, a
-- read-only one as an editor, and one that is limited to some books only in those books' teams.
-- Policies call this in a sub-select, so that it runs once a statement and not once a row.
CREATE FUNCTION my_teams(at_least team_role DEFAULT 'EDITOR') RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    token access_tokens;
    teams text[];
BEGIN
    SELECT * INTO token FROM caller_token;
    IF NOT token.full_access AND (at_least > 'WRITER' OR (at_least = 'WRITER' AND token.read_only)) THEN
        RETURN '{}';
    END IF;
    teams := ARRAY(
        SELECT team_id FROM memberships WHERE user_id = token.user_id AND role >= at_least
    );
    IF token.book_ids IS NULL THEN
        RETURN teams;
    END IF;
    RETURN ARRAY(SELECT team_id FROM books WHERE id = ANY (token.book_ids) AND team_id = ANY (teams));
END $$;

-- The role that it takes to give or take away another: only owners make and remove owners.
CREATE FUNCTION can_appoint(team text, appointed team_role) RETURNS boolean
LANGUAGE sql STABLE RETURN team = ANY (my_teams(greatest(appointed, 'ADMIN')));

CREATE FUNCTION create_team(team text, team_name text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    INSERT INTO teams (id, name) VALUES (team, team_name);
    INSERT INTO memberships (team_id, user_id, role) VALUES (team, caller_with_full_access(), 'OWNER');
$$;

-- The team that the caller has joined, or null if the invitation is not theirs to accept.
CREATE FUNCTION accept_invitation(hash bytea) RETURNS text
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    WITH used AS (
        DELETE FROM invitations USING users
        WHERE secret_hash = hash AND expires_at > now()
          AND users.id = caller_with_full_access() AND users.email = invitations.email
        RETURNING team_id, users.id AS user_id, role
    )
    INSERT INTO memberships (team_id, user_id, role) SELECT * FROM used RETURNING team_id;
$$;

CREATE FUNCTION keep_an_owner() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    -- The lock makes two owners who leave at once take turns. A deleted team needs no owner.
    PERFORM FROM teams WHERE id = OLD.team_id FOR NO KEY UPDATE;
    IF FOUND AND NOT EXISTS (
        SELECT FROM memberships WHERE team_id = OLD.team_id AND role = 'OWNER'
    ) THEN
        RAISE check_violation USING CONSTRAINT = 'teams_keep_an_owner';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER keep_an_owner AFTER UPDATE OF role OR DELETE ON memberships
    FOR EACH ROW WHEN (OLD.role = 'OWNER') EXECUTE FUNCTION keep_an_owner();

-- Or someone who was removed or demoted could come back, with an invitation that they had kept or
-- had written to another address of theirs.
CREATE FUNCTION drop_stale_invitations() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    DELETE FROM invitations USING users
    WHERE team_id = OLD.team_id AND users.id = OLD.user_id
      AND (invitations.email = users.email
           OR (invited_by = users.id AND NEW.role < greatest(role, 'ADMIN')));
    RETURN NULL;
END $$;
CREATE TRIGGER drop_stale_invitations AFTER UPDATE OF role OR DELETE ON memberships
    FOR EACH ROW EXECUTE FUNCTION drop_stale_invitations();

ALTER TABLE teams ENABLE ROW LEVEL SECURITY;
GRANT SELECT, UPDATE (name), DELETE ON teams TO pasaje_app;
CREATE POLICY read ON teams FOR SELECT TO pasaje_app USING (id = ANY ((SELECT my_teams())::text[]));
CREATE POLICY rename ON teams FOR UPDATE TO pasaje_app
    USING (id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY remove ON teams FOR DELETE TO pasaje_app
    USING (id = ANY ((SELECT my_teams('OWNER'))::text[]));

ALTER TABLE memberships ENABLE ROW LEVEL SECURITY;
GRANT SELECT, UPDATE (role, weekly_cap), DELETE ON memberships TO pasaje_app;
CREATE POLICY read ON memberships FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams())::text[]));
CREATE POLICY change ON memberships FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY remove ON memberships FOR DELETE TO pasaje_app
    USING (user_id = (SELECT caller_with_full_access()) OR can_appoint(team_id, role));

-- A policy cannot compare a row's old role with its new one.
CREATE FUNCTION guard_owners() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF row_security_active('memberships') AND NOT can_appoint(OLD.team_id, greatest(OLD.role, NEW.role))
    THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to make or remove an owner';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard_owners BEFORE UPDATE OF role ON memberships
    FOR EACH ROW EXECUTE FUNCTION guard_owners();

CREATE POLICY read_teammates ON users FOR SELECT TO pasaje_app
    USING (EXISTS (SELECT FROM memberships WHERE user_id = users.id));

ALTER TABLE invitations ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, DELETE ON invitations TO pasaje_app;
GRANT SELECT (email, secret_hash, expires_at) ON invitations TO pasaje_sign_in;
CREATE POLICY read ON invitations FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY invite ON invitations FOR INSERT TO pasaje_app
    WITH CHECK (invited_by = (SELECT caller_id()) AND can_appoint(team_id, role));
CREATE POLICY revoke ON invitations FOR DELETE TO pasaje_app USING (can_appoint(team_id, role));
CREATE POLICY sign_in ON invitations FOR SELECT TO pasaje_sign_in USING (expires_at > now());
