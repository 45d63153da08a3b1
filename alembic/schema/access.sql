-- The database as the migrations leave it: the functions and views that policies share.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.

GRANT USAGE ON SCHEMA public TO pasaje_app;
GRANT USAGE ON SCHEMA public TO pasaje_worker;
GRANT USAGE ON SCHEMA public TO pasaje_sign_in;

CREATE TYPE team_role AS ENUM (
    'EDITOR',
    'WRITER',
    'ADMIN',
    'OWNER'
);

-- These are the access tokens for which neither expires_at nor secret_expires_at has passed.
CREATE VIEW live_tokens WITH (security_invoker='true') AS
 SELECT id,
    user_id,
    secret_hash,
    name,
    origin,
    full_access,
    read_only,
    book_ids,
    expires_at,
    last_used_at,
    created_at,
    client_id,
    secret_expires_at,
    is_vouched,
    confirmed_at
   FROM access_tokens
  WHERE COALESCE((LEAST(expires_at, secret_expires_at) > now()), true);

-- This is the unexpired access token whose id is in the setting pasaje.token, if any. Here
-- full_access is false while the setting pasaje.narrowed is on, as it is for MCP requests.
-- is_vouched is false if confirmed_at is more than 30 days ago.
CREATE VIEW caller_token WITH (security_invoker='true') AS
 SELECT id,
    user_id,
    secret_hash,
    name,
    origin,
    (full_access AND (current_setting('pasaje.narrowed'::text, true) IS DISTINCT FROM 'on'::text)) AS full_access,
    read_only,
    book_ids,
    expires_at,
    last_used_at,
    created_at,
    client_id,
    secret_expires_at,
    (is_vouched AND (NOT has_lapsed(confirmed_at))) AS is_vouched,
    confirmed_at
   FROM live_tokens
  WHERE (id = current_setting('pasaje.token'::text, true));

-- Returns the id of the user who owns the token in caller_token, or null if there is no such token.
CREATE FUNCTION caller_id() RETURNS text
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT user_id FROM caller_token);
END $$;
REVOKE ALL ON FUNCTION caller_id() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_id() TO pasaje_app;

-- Returns the caller's user id if their token has full access, and otherwise null.
CREATE FUNCTION caller_with_full_access() RETURNS text
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT user_id FROM caller_token WHERE full_access);
END $$;
REVOKE ALL ON FUNCTION caller_with_full_access() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_with_full_access() TO pasaje_app;

-- Says whether the caller is an operator whose token has full access.
CREATE FUNCTION caller_is_operator() RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN EXISTS (SELECT FROM users WHERE id = (SELECT caller_with_full_access()) AND is_operator);
END $$;
REVOKE ALL ON FUNCTION caller_is_operator() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_is_operator() TO pasaje_app;

-- Says whether the caller has a token that is not read-only.
CREATE FUNCTION caller_may_comment() RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN EXISTS (SELECT FROM caller_token WHERE NOT read_only);
END $$;
REVOKE ALL ON FUNCTION caller_may_comment() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_may_comment() TO pasaje_app;

-- Says whether the caller's token is accepted by teams that require single sign-on. See
-- access_tokens.is_vouched.
CREATE FUNCTION caller_is_vouched() RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (SELECT FROM caller_token WHERE is_vouched);
$$;
REVOKE ALL ON FUNCTION caller_is_vouched() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_is_vouched() TO pasaje_app;

-- Returns the organisation's domain that the identity provider reported for the caller. Returns
-- null unless the caller's token has full access and caller_is_vouched() is true.
CREATE FUNCTION caller_domain() RETURNS text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT min(domain) FROM identities
    WHERE user_id = (SELECT caller_with_full_access()) AND caller_is_vouched();
$$;
REVOKE ALL ON FUNCTION caller_domain() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_domain() TO pasaje_app;

-- Says whether a sign-in at the identity provider is more than 30 days old.
CREATE FUNCTION has_lapsed(confirmed_at timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN COALESCE((confirmed_at < (now() - '30 days'::interval)), false);
REVOKE ALL ON FUNCTION has_lapsed(confirmed_at timestamp with time zone) FROM PUBLIC;

-- Returns the ids of the teams in which the caller can act with the role at_least or higher. A
-- token without full access acts as a WRITER at most, and a read-only token as an EDITOR. A token
-- that is limited to some books reaches only the teams that own those books. Teams that require
-- single sign-on are left out unless the token is vouched for.
CREATE FUNCTION my_teams(at_least team_role DEFAULT 'EDITOR'::team_role) RETURNS text[]
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    token access_tokens;
    mine text[];
BEGIN
    SELECT * INTO token FROM caller_token;
    IF NOT token.full_access AND (at_least > 'WRITER' OR (at_least = 'WRITER' AND token.read_only)) THEN
        RETURN '{}';
    END IF;
    mine := ARRAY(
        SELECT team_id FROM memberships
        WHERE user_id = token.user_id AND role >= at_least
            AND (token.is_vouched OR NOT (SELECT requires_sso FROM teams WHERE id = team_id))
    );
    IF token.book_ids IS NULL THEN
        RETURN mine;
    END IF;
    RETURN ARRAY(SELECT team_id FROM books WHERE id = ANY (token.book_ids) AND team_id = ANY (mine));
END $$;
REVOKE ALL ON FUNCTION my_teams(at_least team_role) FROM PUBLIC;
GRANT ALL ON FUNCTION my_teams(at_least team_role) TO pasaje_app;

-- Returns the ids of the teams in which the calling user is an admin or owner. Unlike my_teams, it
-- ignores the token's scope and whether the team requires single sign-on.
CREATE FUNCTION teams_i_oversee() RETURNS text[]
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN ARRAY(
        SELECT team_id FROM memberships WHERE user_id = (SELECT caller_id()) AND role >= 'ADMIN'
    );
END $$;
REVOKE ALL ON FUNCTION teams_i_oversee() FROM PUBLIC;
GRANT ALL ON FUNCTION teams_i_oversee() TO pasaje_app;

-- Says whether the caller may give or take away this role in the team. The OWNER role requires an
-- owner, and any other role requires an admin or owner.
CREATE FUNCTION can_appoint(team text, appointed team_role) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (team = ANY (my_teams(GREATEST(appointed, 'ADMIN'::team_role))));

-- Returns the books whose access list has the caller or one of their groups.
CREATE FUNCTION books_that_name_me() RETURNS text[]
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    me text := caller_id();
BEGIN
    RETURN ARRAY(
        SELECT book_id FROM book_members WHERE user_id = me
        UNION ALL
        SELECT book_id FROM group_members JOIN book_groups USING (team_id, group_id)
        WHERE user_id = me
    );
END $$;
REVOKE ALL ON FUNCTION books_that_name_me() FROM PUBLIC;
GRANT ALL ON FUNCTION books_that_name_me() TO pasaje_app;

-- Returns the books that the caller's token is limited to, or null if it has no such limit.
CREATE FUNCTION my_tokens_books() RETURNS text[]
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT book_ids FROM caller_token);
END $$;
REVOKE ALL ON FUNCTION my_tokens_books() FROM PUBLIC;
GRANT ALL ON FUNCTION my_tokens_books() TO pasaje_app;

-- Says whether one row of contents is confidential. It is if its file is marked confidential now,
-- or if the row is sealed. See files.sealed_before.
CREATE FUNCTION is_confidential(is_marked boolean, sealed_before integer, opened_text integer, written_in integer) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (is_marked OR ((abs(written_in) < sealed_before) AND (written_in <> opened_text)));
REVOKE ALL ON FUNCTION is_confidential(is_marked boolean, sealed_before integer, opened_text
    integer, written_in integer) FROM PUBLIC;
GRANT ALL ON FUNCTION is_confidential(is_marked boolean, sealed_before integer, opened_text integer,
    written_in integer) TO pasaje_app;

-- These are the books that the caller sees and may write in.
CREATE VIEW writable_books WITH (security_invoker='true') AS
 SELECT id
   FROM books
  WHERE (team_id = ANY ((SELECT my_teams('WRITER'::team_role))::text[]));
GRANT SELECT ON TABLE writable_books TO pasaje_app;

-- These are the files that the caller may read. Only admins and owners may read a confidential
-- file.
CREATE VIEW readable_files WITH (security_invoker='true') AS
 SELECT id
   FROM files
  WHERE ((NOT confidential) OR (team_id = ANY ((SELECT my_teams('ADMIN'::team_role))::text[])));
GRANT SELECT ON TABLE readable_files TO pasaje_app;

-- These are the files that the caller may change. Only admins and owners may change a confidential
-- file.
CREATE VIEW writable_files WITH (security_invoker='true') AS
 SELECT id
   FROM files
  WHERE ((book_id IN ( SELECT writable_books.id
           FROM writable_books)) AND ((NOT confidential) OR (team_id = ANY ((SELECT my_teams('ADMIN'::team_role))::text[]))));
GRANT SELECT ON TABLE writable_files TO pasaje_app;

-- Says whether a time is more than 24 hours ago. Idempotency keys, form receipts and rows of purges
-- expire at that age.
CREATE FUNCTION key_has_lapsed(recorded timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (recorded < (now() - '24:00:00'::interval));
