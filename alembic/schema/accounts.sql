-- The database as the migrations leave it: users, credentials, tokens, OAuth and rate limits.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.

-- ==== users ======================================================================================

-- Each row is an account. A deleted account keeps its row, because commits and the ledger refer to
-- it, but its name is removed and its email address is replaced with a placeholder.
CREATE TABLE users (
    id text NOT NULL COLLATE "C",
    -- The address is in lower case.
    email text NOT NULL,
    -- An operator can grant credits to any team and can disable accounts.
    is_operator boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    name text,
    -- Mail to the user is written in this language.
    language text,
    -- True if the user has proved that they own the email address.
    is_proved boolean DEFAULT false NOT NULL,
    is_disabled boolean DEFAULT false NOT NULL,
    CONSTRAINT users_email_key UNIQUE (email),
    CONSTRAINT users_pkey PRIMARY KEY (id)
);

ALTER TABLE users ENABLE ROW LEVEL SECURITY;
-- A caller who can read an audit event can also read the user who is its actor.
CREATE POLICY read_actors ON users FOR SELECT TO pasaje_app
    USING ((EXISTS (SELECT FROM audit_events WHERE audit_events.actor_id = users.id)));
-- A caller who can read a commit can also read its author, even if the author has left the team.
CREATE POLICY read_authors ON users FOR SELECT TO pasaje_app
    USING ((EXISTS (SELECT FROM commits WHERE commits.author_id = users.id)));
CREATE POLICY read_commenters ON users FOR SELECT TO pasaje_app
    USING ((EXISTS (SELECT FROM comments
                WHERE comments.author_id = users.id))
        OR (EXISTS (SELECT FROM notes
                WHERE notes.author_id = users.id)));
CREATE POLICY read_self ON users FOR SELECT TO pasaje_app
    USING (id = (SELECT caller_id()));
CREATE POLICY read_teammates ON users FOR SELECT TO pasaje_app
    USING ((EXISTS (SELECT FROM memberships WHERE memberships.user_id = users.id)));
-- A user changes their own account, with a token that has full access.
CREATE POLICY rename ON users FOR UPDATE TO pasaje_app
    USING (id = (SELECT caller_with_full_access()));
CREATE POLICY sign_in ON users TO pasaje_sign_in
    USING (true);

GRANT SELECT, UPDATE (name, language) ON TABLE users TO pasaje_app;
GRANT SELECT, INSERT (id, email), UPDATE (is_proved) ON TABLE users TO pasaje_sign_in;

CREATE TRIGGER drop_drafts AFTER UPDATE OF email ON users
    FOR EACH ROW WHEN ((new.email = (new.id || '@deleted.invalid'::text))) EXECUTE FUNCTION drop_drafts();
CREATE TRIGGER revoke_tokens AFTER UPDATE OF is_disabled ON users
    FOR EACH ROW WHEN (new.is_disabled) EXECUTE FUNCTION revoke_tokens();

-- Deletes the drafts of an account that has been deleted.
CREATE FUNCTION drop_drafts() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    DELETE FROM drafts WHERE user_id = NEW.id;
    DELETE FROM draft_counters WHERE user_id = NEW.id;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION drop_drafts() FROM PUBLIC;

-- Revokes a disabled account's tokens and the invitations that it made.
CREATE FUNCTION revoke_tokens() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM end_access(NEW.id, true);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION revoke_tokens() FROM PUBLIC;

-- Deletes the caller's account. It deletes their memberships and credentials, removes their name
-- from their row in users, and replaces their email address with a placeholder there and in the
-- audit log.
CREATE FUNCTION delete_account() RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    account users;
BEGIN
    SELECT * INTO STRICT account FROM users WHERE id = (SELECT caller_with_full_access()) FOR UPDATE;
    DELETE FROM memberships WHERE user_id = account.id;
    UPDATE users
    SET email = id || '@deleted.invalid', name = NULL, language = NULL,
        is_operator = false, is_proved = false, is_disabled = true
    WHERE id = account.id;
    DELETE FROM invitations WHERE email = account.email;
    DELETE FROM passwords WHERE user_id = account.id;
    DELETE FROM identities WHERE user_id = account.id;
    DELETE FROM account_links WHERE user_id = account.id;
    UPDATE audit_events
    SET detail = account.id || '@deleted.invalid' || substr(detail, length(account.email) + 1)
    WHERE detail = account.email
        OR starts_with(detail, account.email || ' ') OR starts_with(detail, account.email || ',');
END $$;
REVOKE ALL ON FUNCTION delete_account() FROM PUBLIC;
GRANT ALL ON FUNCTION delete_account() TO pasaje_app;

-- Lets an operator disable or enable an account. Returns the account's id, or null if the caller is
-- not an operator or no account has this address.
CREATE FUNCTION set_disabled(address text, disabled boolean) RETURNS text
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    UPDATE users SET is_disabled = disabled
    WHERE email = address AND email NOT LIKE '%@deleted.invalid' AND (SELECT caller_is_operator())
    RETURNING id;
$$;
REVOKE ALL ON FUNCTION set_disabled(address text, disabled boolean) FROM PUBLIC;
GRANT ALL ON FUNCTION set_disabled(address text, disabled boolean) TO pasaje_app;

-- ==== passwords ==================================================================================

-- Each row is the Argon2id hash of a user's password. The hashes are not in users, because
-- teammates can read that table.
CREATE TABLE passwords (
    user_id text NOT NULL COLLATE "C",
    hash text NOT NULL,
    CONSTRAINT passwords_pkey PRIMARY KEY (user_id),
    CONSTRAINT passwords_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id) ON DELETE CASCADE
);

ALTER TABLE passwords ENABLE ROW LEVEL SECURITY;
CREATE POLICY sign_in ON passwords TO pasaje_sign_in
    USING (true);

GRANT SELECT, INSERT, DELETE, UPDATE (hash) ON TABLE passwords TO pasaje_sign_in;

-- ==== identities =================================================================================

-- Each row links a user to their account at a single sign-on identity provider.
CREATE TABLE identities (
    issuer text NOT NULL,
    subject text NOT NULL,
    user_id text NOT NULL COLLATE "C",
    -- At the last sign-in, the provider reported this as the domain of the user's organisation.
    domain text,
    CONSTRAINT identities_pkey PRIMARY KEY (issuer, subject),
    CONSTRAINT identities_user_id_issuer_key UNIQUE (user_id, issuer),
    CONSTRAINT identities_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id) ON DELETE CASCADE
);

ALTER TABLE identities ENABLE ROW LEVEL SECURITY;
CREATE POLICY keep ON identities TO pasaje_sign_in
    USING (true);

GRANT SELECT, INSERT, UPDATE (domain) ON TABLE identities TO pasaje_sign_in;

-- Says whether the email address has an unexpired invitation, or some team lets people from
-- vouched_domain join.
CREATE FUNCTION is_expected(address text, vouched_domain text) RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (SELECT FROM teams WHERE domain = vouched_domain)
        OR EXISTS (SELECT FROM invitations WHERE email = address AND expires_at > now());
$$;
REVOKE ALL ON FUNCTION is_expected(address text, vouched_domain text) FROM PUBLIC;
GRANT ALL ON FUNCTION is_expected(address text, vouched_domain text) TO pasaje_sign_in;

-- ==== account_links ==============================================================================

-- Each row is a single-use link for an account, such as one that resets its password. Using the
-- link deletes the row.
CREATE TABLE account_links (
    secret_hash bytea NOT NULL,
    user_id text NOT NULL COLLATE "C",
    purpose text NOT NULL,
    was_mailed boolean NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT account_links_pkey PRIMARY KEY (secret_hash),
    CONSTRAINT account_links_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id) ON DELETE CASCADE
);

CREATE INDEX account_links_user_id_idx ON account_links (user_id);

ALTER TABLE account_links ENABLE ROW LEVEL SECURITY;
CREATE POLICY keep ON account_links TO pasaje_sign_in
    USING (true);
CREATE POLICY sweep ON account_links TO pasaje_worker
    USING (expires_at < now());

GRANT SELECT, INSERT, DELETE ON TABLE account_links TO pasaje_sign_in;
GRANT DELETE ON TABLE account_links TO pasaje_worker;

CREATE TYPE token_origin AS ENUM (
    'SIGN_IN',
    'API',
    'COMMAND_LINE'
);

-- ==== access_tokens ==============================================================================

-- Each row is a session, an API token or the token of an OAuth grant. Revoking it deletes the row.
CREATE TABLE access_tokens (
    id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    secret_hash bytea NOT NULL,
    name text NOT NULL,
    origin token_origin NOT NULL,
    -- A token without full access is called scoped, and acts with the WRITER role at most.
    full_access boolean NOT NULL,
    read_only boolean NOT NULL,
    -- The token reaches only these books. Null sets no limit.
    book_ids text[],
    expires_at timestamp with time zone,
    last_used_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    -- The token was granted to this OAuth client.
    client_id text COLLATE "C",
    -- An OAuth token's secret expires at this time. Refreshing the token replaces the secret.
    secret_expires_at timestamp with time zone,
    -- True if the token comes from single sign-on, or from the operator through the command line. A
    -- team that requires single sign-on accepts only such tokens.
    is_vouched boolean DEFAULT false NOT NULL,
    -- This is when the user last signed in at the identity provider. is_vouched counts for 30 days
    -- from this time. It is null unless the token comes from single sign-on.
    confirmed_at timestamp with time zone,
    CONSTRAINT access_tokens_clients_are_scoped CHECK (((client_id IS NULL) OR (NOT full_access))),
    CONSTRAINT access_tokens_full_or_scoped CHECK (((NOT full_access) OR ((NOT read_only) AND (book_ids IS NULL)))),
    CONSTRAINT access_tokens_pkey PRIMARY KEY (id),
    CONSTRAINT access_tokens_secret_hash_key UNIQUE (secret_hash),
    CONSTRAINT access_tokens_client_id_fkey FOREIGN KEY (client_id)
        REFERENCES oauth_clients(id) ON DELETE CASCADE,
    CONSTRAINT access_tokens_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id) ON DELETE CASCADE
);

CREATE INDEX access_tokens_client_id_idx ON access_tokens (client_id);
CREATE INDEX access_tokens_user_id_idx ON access_tokens (user_id);

ALTER TABLE access_tokens ENABLE ROW LEVEL SECURITY;
-- A user with full access lists, makes and revokes their own tokens.
CREATE POLICY manage ON access_tokens TO pasaje_app
    USING (user_id = (SELECT caller_with_full_access()));
-- The sign-in role reads, issues, refreshes and revokes OAuth tokens.
CREATE POLICY renew ON access_tokens TO pasaje_sign_in
    USING (client_id IS NOT NULL);
CREATE POLICY sign_in ON access_tokens TO pasaje_sign_in
    USING (origin = 'SIGN_IN'::token_origin);
-- Any token can see and revoke itself.
CREATE POLICY sign_out ON access_tokens TO pasaje_app
    USING (id = current_setting('pasaje.token', true))
    WITH CHECK (false);
-- The worker deletes expired sessions and expired OAuth tokens. This policy has no FOR clause, so
-- the worker can also read those rows, though its grant covers only expires_at.
CREATE POLICY sweep ON access_tokens TO pasaje_worker
    USING ((origin = 'SIGN_IN'::token_origin OR client_id IS NOT NULL) AND expires_at < now());

GRANT SELECT, INSERT, DELETE ON TABLE access_tokens TO pasaje_app;
GRANT SELECT, INSERT, DELETE, UPDATE (secret_hash, read_only, expires_at, secret_expires_at) ON
    TABLE access_tokens TO pasaje_sign_in;
GRANT DELETE, SELECT (expires_at) ON TABLE access_tokens TO pasaje_worker;

CREATE TRIGGER audit BEFORE INSERT OR DELETE ON access_tokens
    FOR EACH ROW EXECUTE FUNCTION audit_token();
CREATE TRIGGER inherit_vouching BEFORE INSERT ON access_tokens
    FOR EACH ROW EXECUTE FUNCTION inherit_vouching();
CREATE TRIGGER refuse_disabled BEFORE INSERT ON access_tokens
    FOR EACH ROW EXECUTE FUNCTION refuse_disabled();

-- Logs a token's creation or revocation in the audit log of each team that the token can reach.
-- Sign-in sessions are not logged.
CREATE FUNCTION audit_token() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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
REVOKE ALL ON FUNCTION audit_token() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_token() TO pasaje_app;

-- Copies is_vouched and confirmed_at from the caller's token to a new token, so that creating a
-- token cannot extend the 30 days for which a single sign-on counts.
CREATE FUNCTION inherit_vouching() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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
REVOKE ALL ON FUNCTION inherit_vouching() FROM PUBLIC;

-- Refuses a new token for a disabled account.
CREATE FUNCTION refuse_disabled() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    -- The lock makes a disabling either wait and revoke this token, or prevent it.
    IF (SELECT is_disabled FROM users WHERE id = NEW.user_id FOR SHARE) THEN
        RAISE check_violation USING CONSTRAINT = 'users_is_disabled';
    END IF;
    RETURN NEW;
END $$;
REVOKE ALL ON FUNCTION refuse_disabled() FROM PUBLIC;

-- Finds the unexpired token whose secret has this hash, updates last_used_at at most once a minute,
-- and counts the request against the user's rate limit. is_resting is true if the token is shut out
-- of a team because the user's single sign-on is more than 30 days old. wait is the number of
-- seconds until the rate limit allows a request, or 0.
CREATE FUNCTION authenticate(hash bytea, requests_a_minute integer) RETURNS TABLE(token_id text, user_id text, is_operator boolean, full_access boolean, read_only boolean, limited_to_books boolean, party text, is_resting boolean, wait integer)
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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
REVOKE ALL ON FUNCTION authenticate(hash bytea, requests_a_minute integer) FROM PUBLIC;
GRANT ALL ON FUNCTION authenticate(hash bytea, requests_a_minute integer) TO pasaje_app;

-- Records a new sign-in at the identity provider, by setting confirmed_at to now on the user's
-- tokens that come from single sign-on.
CREATE FUNCTION confirm_tokens(account text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    UPDATE access_tokens SET confirmed_at = now()
    WHERE user_id = account AND confirmed_at IS NOT NULL;
$$;
REVOKE ALL ON FUNCTION confirm_tokens(account text) FROM PUBLIC;
GRANT ALL ON FUNCTION confirm_tokens(account text) TO pasaje_sign_in;

-- Revokes an account's tokens, except those created on the command line. If wholly is true, it
-- revokes all the tokens, and also the invitations that the account made.
CREATE FUNCTION end_access(account text, wholly boolean) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    DELETE FROM access_tokens
    WHERE user_id = account AND (wholly OR origin <> 'COMMAND_LINE');
    -- Whoever made them still has their secrets.
    DELETE FROM invitations WHERE invited_by = account AND wholly;
$$;
REVOKE ALL ON FUNCTION end_access(account text, wholly boolean) FROM PUBLIC;
GRANT ALL ON FUNCTION end_access(account text, wholly boolean) TO pasaje_sign_in;

-- ==== oauth_clients ==============================================================================

-- Each row is an OAuth client. Its id is either generated by Pasaje or the URL of the client's
-- metadata document.
CREATE TABLE oauth_clients (
    id text NOT NULL COLLATE "C",
    -- This is the client's metadata as JSON, without its secret.
    registration text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    -- This is the hash of the client's secret, or null for a public client.
    secret_hash bytea,
    -- The client's metadata document must be fetched again after this time.
    fresh_until timestamp with time zone,
    CONSTRAINT oauth_clients_pkey PRIMARY KEY (id)
);

ALTER TABLE oauth_clients ENABLE ROW LEVEL SECURITY;
CREATE POLICY keep ON oauth_clients TO pasaje_sign_in
    USING (true);
CREATE POLICY sweep ON oauth_clients TO pasaje_worker
    USING (expires_at < now());

GRANT SELECT, INSERT, UPDATE (registration, expires_at, fresh_until) ON TABLE oauth_clients TO
    pasaje_sign_in;
GRANT DELETE ON TABLE oauth_clients TO pasaje_worker;

-- ==== oauth_grants ===============================================================================

-- Each row is a user's consent to an OAuth client, with the hashes of the authorization code and
-- the refresh token.
CREATE TABLE oauth_grants (
    token_id text NOT NULL COLLATE "C",
    -- This is the client's authorization request, as JSON.
    request text NOT NULL,
    may_write boolean NOT NULL,
    code_hash bytea NOT NULL,
    -- All the refresh tokens of one grant have a part in common, and this is the hash of that part.
    -- It identifies the grant when an already used refresh token is presented.
    family_hash bytea,
    -- This is the hash of the current refresh token. It is null until the authorization code is
    -- exchanged.
    refresh_hash bytea,
    -- The current secrets are derived from this salt and the previous refresh token. A client that
    -- repeats a refresh shortly afterwards can therefore be given the same secrets.
    refresh_salt bytea,
    refreshed_at timestamp with time zone,
    CONSTRAINT oauth_grants_code_hash_key UNIQUE (code_hash),
    CONSTRAINT oauth_grants_family_hash_key UNIQUE (family_hash),
    CONSTRAINT oauth_grants_pkey PRIMARY KEY (token_id),
    CONSTRAINT oauth_grants_token_id_fkey FOREIGN KEY (token_id)
        REFERENCES access_tokens(id) ON DELETE CASCADE
);

ALTER TABLE oauth_grants ENABLE ROW LEVEL SECURITY;
-- A user with full access records consent for an OAuth token of their own.
CREATE POLICY consent ON oauth_grants FOR INSERT TO pasaje_app
    WITH CHECK ((token_id IN (SELECT access_tokens.id FROM access_tokens
                WHERE access_tokens.client_id IS NOT NULL
                AND access_tokens.user_id = (SELECT caller_with_full_access()))));
CREATE POLICY renew ON oauth_grants TO pasaje_sign_in
    USING (true);

GRANT INSERT ON TABLE oauth_grants TO pasaje_app;
GRANT SELECT, UPDATE (family_hash, refresh_hash, refresh_salt, refreshed_at) ON TABLE oauth_grants
    TO pasaje_sign_in;

-- ==== rate_counters ==============================================================================

-- Each row counts attempts for one rate limit until ends_at. The table is unlogged so that counting
-- does not wait for the disk. A crash may lose the counts.
CREATE UNLOGGED TABLE rate_counters (
    key bytea NOT NULL,
    count integer NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    CONSTRAINT rate_counters_pkey PRIMARY KEY (key)
);

ALTER TABLE rate_counters ENABLE ROW LEVEL SECURITY;
-- The sign-in role lowers a count to take back attempts. This policy has no FOR clause or
-- condition, so that role can read and update every counter.
CREATE POLICY forgive ON rate_counters TO pasaje_sign_in
    USING (true);
CREATE POLICY sweep ON rate_counters TO pasaje_worker
    USING (ends_at < now());

GRANT SELECT, UPDATE (count) ON TABLE rate_counters TO pasaje_sign_in;
GRANT DELETE ON TABLE rate_counters TO pasaje_worker;

-- Counts one attempt. Returns how many seconds to wait, or 0 if the attempt is allowed.
CREATE FUNCTION count_attempt(counter bytea, allowed integer, period interval) RETURNS integer
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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
REVOKE ALL ON FUNCTION count_attempt(counter bytea, allowed integer, period interval) FROM PUBLIC;
GRANT ALL ON FUNCTION count_attempt(counter bytea, allowed integer, period interval) TO
    pasaje_sign_in;

-- ==== form_receipts ==============================================================================

-- Each row stores the response to a submitted web form, so that submitting the form again does not
-- repeat its action.
CREATE TABLE form_receipts (
    key bytea NOT NULL,
    -- This is the response, encrypted with a key that can be derived only from the same submission.
    -- It is null until there is a response.
    sealed bytea,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT form_receipts_pkey PRIMARY KEY (key)
);

ALTER TABLE form_receipts ENABLE ROW LEVEL SECURITY;
CREATE POLICY keep ON form_receipts TO pasaje_sign_in
    USING (true);
CREATE POLICY sweep ON form_receipts TO pasaje_worker
    USING (key_has_lapsed(created_at));

GRANT SELECT, INSERT, DELETE, UPDATE (sealed) ON TABLE form_receipts TO pasaje_sign_in;
GRANT DELETE, SELECT (created_at) ON TABLE form_receipts TO pasaje_worker;
