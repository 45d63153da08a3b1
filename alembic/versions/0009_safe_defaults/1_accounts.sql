-- The domain whose organisation the provider vouched for at the user's last sign-in.
ALTER TABLE identities ADD domain text;
GRANT UPDATE (domain) ON identities TO pasaje_sign_in;

CREATE FUNCTION caller_domain() RETURNS text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT min(domain) FROM identities
    WHERE user_id = (SELECT caller_with_full_access()) AND caller_is_vouched();
$$;

CREATE OR REPLACE FUNCTION set_single_sign_on(team text, required boolean, admitted text)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    WITH changed AS (
        UPDATE teams SET requires_sso = required, domain = admitted
        WHERE id = team AND id = ANY ((SELECT my_teams('OWNER'))::text[])
            AND (requires_sso, domain) IS DISTINCT FROM (required, admitted)
            AND (admitted IS NULL OR admitted IN (domain, caller_domain()))
        RETURNING id
    )
    SELECT audit(id, 'team.sso_set', id, concat_ws(
        ', ', CASE WHEN required THEN 'required' ELSE 'optional' END, admitted
    )) FROM changed;
$$;

DROP FUNCTION is_expected;
CREATE FUNCTION is_expected(address text, vouched_domain text) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT EXISTS (SELECT FROM teams WHERE domain = vouched_domain)
        OR EXISTS (SELECT FROM invitations WHERE email = address AND expires_at > now());
$$;

CREATE OR REPLACE FUNCTION join_by_domain(most_teams integer) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    INSERT INTO memberships (team_id, user_id, role)
    SELECT teams.id, users.id, 'EDITOR' FROM users, teams
    WHERE users.id = (SELECT caller_with_full_access()) AND domain = (SELECT caller_domain())
        AND NOT EXISTS (SELECT FROM memberships WHERE (team_id, user_id) = (teams.id, users.id))
        AND NOT EXISTS (
            SELECT FROM invitations
            WHERE (team_id, email) = (teams.id, users.email) AND expires_at > now()
        )
        AND NOT EXISTS (
            SELECT FROM departures
            WHERE (team_id, address_hash) = (teams.id, address_hash(teams.id, users.email))
        )
    ORDER BY teams.id
    LIMIT greatest(0, most_teams - (SELECT count(*) FROM memberships WHERE user_id = caller_id()))
    ON CONFLICT DO NOTHING;
$$;

-- When the provider that vouches for a token last signed its user in. It is null if the operator
-- vouches for the token, or nobody does.
ALTER TABLE access_tokens ADD confirmed_at timestamptz;

-- Who vouched was not recorded. For a user of the provider, it is taken to be the provider.
UPDATE access_tokens AS token SET
    confirmed_at = greatest(created_at, (
        SELECT max(created_at) FROM access_tokens
        WHERE user_id = token.user_id AND origin = 'SIGN_IN' AND is_vouched
    )),
    expires_at = CASE origin
        WHEN 'SIGN_IN' THEN least(expires_at, created_at + interval '12 hours') ELSE expires_at
    END
WHERE is_vouched AND origin <> 'COMMAND_LINE' AND user_id IN (SELECT user_id FROM identities);

-- The planner inlines this, so it costs the policies no call.
CREATE FUNCTION has_lapsed(confirmed_at timestamptz) RETURNS boolean LANGUAGE sql STABLE
    RETURN coalesce(confirmed_at < now() - interval '30 days', false);

CREATE OR REPLACE VIEW live_tokens WITH (security_invoker = true) AS
    SELECT * FROM access_tokens
    WHERE coalesce(least(expires_at, secret_expires_at) > now(), true);
CREATE OR REPLACE VIEW caller_token WITH (security_invoker = true) AS
    SELECT id, user_id, secret_hash, name, origin,
        full_access AND current_setting('pasaje.narrowed', true) IS DISTINCT FROM 'on' AS full_access,
        read_only, book_ids, expires_at, last_used_at, created_at, client_id, secret_expires_at,
        is_vouched AND NOT has_lapsed(confirmed_at) AS is_vouched, confirmed_at
    FROM live_tokens WHERE id = current_setting('pasaje.token', true);

-- A token is vouched for as the one that makes it is, so making another gains no time.
CREATE FUNCTION inherit_vouching() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    maker access_tokens;
BEGIN
    SELECT * INTO maker FROM access_tokens WHERE id = current_setting('pasaje.token', true);
    IF FOUND THEN
        NEW.is_vouched := maker.is_vouched;
        NEW.confirmed_at := maker.confirmed_at;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER inherit_vouching BEFORE INSERT ON access_tokens
    FOR EACH ROW EXECUTE FUNCTION inherit_vouching();
DROP POLICY vouch ON access_tokens;

CREATE FUNCTION confirm_tokens(account text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    UPDATE access_tokens SET confirmed_at = now()
    WHERE user_id = account AND confirmed_at IS NOT NULL;
$$;

-- `is_resting` says that a lapse has cost the token a team, so that its caller can be told why.
DROP FUNCTION authenticate;
CREATE FUNCTION authenticate(hash bytea, requests_a_minute integer)
RETURNS TABLE (
    token_id text, user_id text, is_operator boolean, full_access boolean, read_only boolean,
    limited_to_books boolean, party text, is_resting boolean, wait integer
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
    is_resting := has_lapsed(token.confirmed_at);
    IF is_resting THEN
        is_resting := EXISTS (
            SELECT FROM memberships JOIN teams ON teams.id = team_id
            WHERE memberships.user_id = token.user_id AND requires_sso AND (
                token.book_ids IS NULL
                OR teams.id IN (SELECT team_id FROM books WHERE id = ANY (token.book_ids))
            )
        );
    END IF;
    RETURN QUERY
    SELECT token.id, users.id, users.is_operator AND token.full_access,
           token.full_access, token.read_only, token.book_ids IS NOT NULL,
           (SELECT md5(coalesce(string_agg(team_id, '' ORDER BY team_id), users.id))
            FROM memberships WHERE memberships.user_id = users.id),
           is_resting,
           CASE WHEN requests_a_minute = 0 THEN 0
                ELSE count_attempt(convert_to(users.id, 'UTF8'), requests_a_minute, '1 minute') END
    FROM users WHERE users.id = token.user_id;
END $$;

REVOKE ALL ON FUNCTION
    caller_domain, is_expected, has_lapsed, inherit_vouching, confirm_tokens, authenticate
    FROM PUBLIC;
GRANT EXECUTE ON FUNCTION caller_domain, authenticate TO pasaje_app;
GRANT EXECUTE ON FUNCTION is_expected, confirm_tokens TO pasaje_sign_in;

-- A client's secret leaves its registration. A client's name may hold \u0000, which PostgreSQL
-- cannot read as JSON.
ALTER TABLE oauth_clients ADD secret_hash bytea;
UPDATE oauth_clients SET
    secret_hash = sha256(convert_to(secret, 'UTF8')),
    registration = replace(registration, '"' || secret || '"', 'null')
FROM (
    SELECT id, replace(registration, '\u0000', '\u0020')::json ->> 'client_secret' AS secret
    FROM oauth_clients
) AS stored
WHERE stored.id = oauth_clients.id AND secret IS NOT NULL;

-- This counts the books that are hidden from the caller too, and says nothing else of them.
CREATE FUNCTION has_knowledge_base(team text) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT EXISTS (
        SELECT FROM books
        WHERE team_id = team AND kind = 'KNOWLEDGE' AND team = ANY (my_teams('WRITER'))
    );
$$;
REVOKE ALL ON FUNCTION has_knowledge_base FROM PUBLIC;
GRANT EXECUTE ON FUNCTION has_knowledge_base TO pasaje_app;
