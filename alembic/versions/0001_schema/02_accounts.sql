CREATE TABLE users (
    id text COLLATE "C" PRIMARY KEY,
    email text NOT NULL UNIQUE,
    is_operator boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE passwords (
    user_id text COLLATE "C" PRIMARY KEY REFERENCES users ON DELETE CASCADE,
    hash text NOT NULL
);

CREATE TYPE token_origin AS ENUM ('SIGN_IN', 'API', 'COMMAND_LINE');

CREATE TABLE access_tokens (
    id text COLLATE "C" PRIMARY KEY,
    user_id text COLLATE "C" NOT NULL REFERENCES users ON DELETE CASCADE,
    secret_hash bytea NOT NULL UNIQUE,
    name text NOT NULL,
    origin token_origin NOT NULL,
    full_access boolean NOT NULL,
    read_only boolean NOT NULL,
    book_ids text[],
    expires_at timestamptz,
    last_used_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT access_tokens_full_or_scoped
        CHECK (NOT full_access OR (NOT read_only AND book_ids IS NULL))
);
CREATE INDEX ON access_tokens (user_id);

-- Unlogged: a crash may forget the counts, and in return no request waits for the disk.
CREATE UNLOGGED TABLE rate_counters (
    key bytea PRIMARY KEY,
    count integer NOT NULL,
    ends_at timestamptz NOT NULL
);

-- Counts one attempt. Returns how many seconds to wait, or 0 if it is within the allowance.
CREATE FUNCTION count_attempt(counter bytea, allowed integer, period interval) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    counted rate_counters;
BEGIN
    INSERT INTO rate_counters AS earlier VALUES (counter, 1, now() + period)
    ON CONFLICT (key) DO UPDATE SET
        count = CASE WHEN earlier.ends_at > now() THEN earlier.count + 1 ELSE 1 END,
        ends_at = CASE WHEN earlier.ends_at > now() THEN earlier.ends_at ELSE excluded.ends_at END
    RETURNING * INTO counted;
    RETURN CASE WHEN counted.count > allowed THEN ceil(extract(epoch FROM counted.ends_at - now()))
                ELSE 0 END;
END $$;

CREATE VIEW live_tokens WITH (security_invoker) AS
    SELECT * FROM access_tokens WHERE expires_at IS NULL OR expires_at > now();

-- All that a request needs before it starts, in one call. Last use is kept to the minute.
CREATE FUNCTION authenticate(hash bytea, requests_a_minute integer)
RETURNS TABLE (
    token_id text, user_id text, is_operator boolean,
    full_access boolean, read_only boolean, limited_to_books boolean, wait integer
)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    token access_tokens;
BEGIN
    SELECT * INTO token FROM live_tokens WHERE secret_hash = hash;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    IF token.last_used_at IS NULL OR token.last_used_at < now() - interval '1 minute' THEN
        UPDATE access_tokens SET last_used_at = now() WHERE id = token.id;
    END IF;
    RETURN QUERY
    SELECT token.id, users.id, users.is_operator AND token.full_access,
           token.full_access, token.read_only, token.book_ids IS NOT NULL,
           CASE WHEN requests_a_minute = 0 THEN 0
                ELSE count_attempt(convert_to(users.id, 'UTF8'), requests_a_minute, '1 minute') END
    FROM users WHERE users.id = token.user_id;
END $$;

-- Empty when the transaction names no token, or one that has expired or been revoked. A door
-- may narrow a token with full access to a scoped one, as MCP does.
CREATE VIEW caller_token WITH (security_invoker) AS
    SELECT id, user_id, secret_hash, name, origin,
           full_access AND current_setting('pasaje.narrowed', true) IS DISTINCT FROM 'on' AS full_access,
           read_only, book_ids, expires_at, last_used_at, created_at
    FROM live_tokens WHERE id = current_setting('pasaje.token', true);

-- The policies' helpers are PL/pgSQL, which keeps its plans from one call to the next.
CREATE FUNCTION caller_id() RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN (SELECT user_id FROM caller_token);
END $$;

CREATE FUNCTION caller_with_full_access() RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN (SELECT user_id FROM caller_token WHERE full_access);
END $$;

CREATE FUNCTION caller_is_operator() RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM users WHERE id = (SELECT caller_with_full_access()) AND is_operator);
END $$;

-- Checking a password comes before there is a caller, so it has a role of its own, with no books.
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
GRANT SELECT ON users TO pasaje_app;
GRANT SELECT, INSERT (id, email) ON users TO pasaje_sign_in;
CREATE POLICY read_self ON users FOR SELECT TO pasaje_app USING (id = (SELECT caller_id()));
CREATE POLICY sign_in ON users TO pasaje_sign_in USING (true);

ALTER TABLE passwords ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (hash) ON passwords TO pasaje_sign_in;
CREATE POLICY sign_in ON passwords TO pasaje_sign_in USING (true);

ALTER TABLE access_tokens ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, DELETE ON access_tokens TO pasaje_app, pasaje_sign_in;
CREATE POLICY manage ON access_tokens TO pasaje_app
    USING (user_id = (SELECT caller_with_full_access()));
CREATE POLICY sign_out ON access_tokens TO pasaje_app
    USING (id = current_setting('pasaje.token', true)) WITH CHECK (false);
CREATE POLICY sign_in ON access_tokens TO pasaje_sign_in USING (origin = 'SIGN_IN');
GRANT SELECT (expires_at), DELETE ON access_tokens TO pasaje_worker;
CREATE POLICY sweep ON access_tokens TO pasaje_worker
    USING (origin = 'SIGN_IN' AND expires_at < now());

ALTER TABLE rate_counters ENABLE ROW LEVEL SECURITY;
GRANT SELECT, UPDATE (count) ON rate_counters TO pasaje_sign_in;
GRANT DELETE ON rate_counters TO pasaje_worker;
CREATE POLICY forgive ON rate_counters TO pasaje_sign_in USING (true);
CREATE POLICY sweep ON rate_counters TO pasaje_worker USING (ends_at < now());
