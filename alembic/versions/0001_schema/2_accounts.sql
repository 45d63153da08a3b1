CREATE TABLE users (
    id text COLLATE "C" PRIMARY KEY,
    email text NOT NULL,
    is_operator boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX users_email_key ON users (lower(email));

CREATE TABLE access_tokens (
    id text COLLATE "C" PRIMARY KEY,
    user_id text COLLATE "C" NOT NULL REFERENCES users ON DELETE CASCADE,
    secret_hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON access_tokens (user_id);

CREATE FUNCTION authenticate(hash bytea)
RETURNS TABLE (token_id text, user_id text, is_operator boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT token.id, users.id, users.is_operator
    FROM access_tokens token JOIN users ON users.id = token.user_id
    WHERE token.secret_hash = hash;
END $$;

-- Null when the transaction names no token. These helpers are PL/pgSQL, which keeps its plans.
CREATE FUNCTION caller_id() RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN (SELECT user_id FROM access_tokens WHERE id = current_setting('pasaje.token', true));
END $$;

CREATE FUNCTION caller_is_operator() RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM users WHERE id = (SELECT caller_id()) AND is_operator);
END $$;

ALTER TABLE users ENABLE ROW LEVEL SECURITY;
GRANT SELECT ON users TO pasaje_app;
CREATE POLICY read_self ON users FOR SELECT TO pasaje_app USING (id = (SELECT caller_id()));

ALTER TABLE access_tokens ENABLE ROW LEVEL SECURITY;
CREATE POLICY closed ON access_tokens USING (false);
