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

-- These are the access tokens that have not expired, and whose secret has not.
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

-- This is the live token that the transaction names in pasaje.token, if any. It loses full access
-- while pasaje.narrowed is on, as it is over MCP.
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

-- Returns the user whose token the transaction names, or null.
CREATE FUNCTION caller_id() RETURNS text
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT user_id FROM caller_token);
END $$;
REVOKE ALL ON FUNCTION caller_id() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_id() TO pasaje_app;

-- Returns the calling user if their token has full access, and otherwise null.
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

-- Says whether the identity provider or the operator vouches for the caller's token.
CREATE FUNCTION caller_is_vouched() RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (SELECT FROM caller_token WHERE is_vouched);
$$;
REVOKE ALL ON FUNCTION caller_is_vouched() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_is_vouched() TO pasaje_app;

-- Returns the domain that the identity provider gave for the caller. It is null unless their token
-- has full access and is vouched for.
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

-- Returns the teams in which the caller can act with at least this role. A scoped token acts as a
-- writer at most, a read-only one as an editor, and one limited to some books only in their teams.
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

-- Returns the teams in which the calling user is an admin or owner, whatever their token's scope.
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

-- Says whether the caller may give or take away this role. That takes an admin, or an owner for the
-- role of owner.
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

-- Says whether one text of a file is confidential, because the file is marked or the text is
-- sealed.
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

-- These are the files that the caller may read. A confidential one takes an admin or owner.
CREATE VIEW readable_files WITH (security_invoker='true') AS
 SELECT id
   FROM files
  WHERE ((NOT confidential) OR (team_id = ANY ((SELECT my_teams('ADMIN'::team_role))::text[])));
GRANT SELECT ON TABLE readable_files TO pasaje_app;

-- These are the files that the caller may change. A confidential one takes an admin or owner.
CREATE VIEW writable_files WITH (security_invoker='true') AS
 SELECT id
   FROM files
  WHERE ((book_id IN ( SELECT writable_books.id
           FROM writable_books)) AND ((NOT confidential) OR (team_id = ANY ((SELECT my_teams('ADMIN'::team_role))::text[]))));
GRANT SELECT ON TABLE writable_files TO pasaje_app;

-- Says whether a moment is more than 24 hours ago.
CREATE FUNCTION key_has_lapsed(recorded timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (recorded < (now() - '24:00:00'::interval));
