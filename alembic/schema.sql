-- The database as the migrations leave it: tables, functions, triggers, policies and grants.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.


CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;

CREATE TYPE book_kind AS ENUM (
    'MANUSCRIPT',
    'KNOWLEDGE',
    'SCRIPT'
);

CREATE TYPE entry_kind AS ENUM (
    'GRANT',
    'SEARCH',
    'EXPIRY',
    'SYNOPSIS',
    'ANSWER'
);

CREATE TYPE mail_status AS ENUM (
    'WAITING',
    'SENT',
    'FAILED'
);

CREATE TYPE name_kind AS ENUM (
    'CHARACTER',
    'PLACE'
);

CREATE TYPE pgqueuer_status AS ENUM (
    'queued',
    'picked',
    'successful',
    'exception',
    'canceled',
    'deleted',
    'failed'
);

CREATE TYPE team_role AS ENUM (
    'EDITOR',
    'WRITER',
    'ADMIN',
    'OWNER'
);

CREATE TYPE token_origin AS ENUM (
    'SIGN_IN',
    'API',
    'COMMAND_LINE'
);

CREATE TYPE verdict AS ENUM (
    'COVERED',
    'PARTLY',
    'NOT_FOUND'
);

CREATE FUNCTION accept_invitation(hash bytea) RETURNS text
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    WITH used AS (
        DELETE FROM invitations USING users
        WHERE hash IN (secret_hash, mailed_hash) AND expires_at > now()
            AND users.id = caller_with_full_access() AND users.email = invitations.email
        RETURNING team_id, users.id AS user_id, role, mailed_hash
    ), proved AS (
        UPDATE users SET is_proved = true FROM used WHERE id = user_id AND mailed_hash = hash
    )
    INSERT INTO memberships (team_id, user_id, role) SELECT team_id, user_id, role FROM used
    RETURNING team_id;
$$;

CREATE FUNCTION address_hash(team text, address text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN encode(sha256(convert_to((team || address), 'UTF8'::name)), 'hex'::text);

CREATE FUNCTION audit(team text, action text, subject text, detail text DEFAULT NULL::text) RETURNS void
    LANGUAGE sql
    AS $$
    INSERT INTO audit_events (team_id, action, actor_id, subject, detail)
    SELECT id, action, caller_id(), subject, detail FROM teams WHERE id = team;
$$;

CREATE FUNCTION audit_answers() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM audit(
        NEW.id, CASE WHEN NEW.answers_enabled THEN 'team.answers_on' ELSE 'team.answers_off' END,
        NEW.id, NULL
    );
    RETURN NULL;
END $$;

CREATE FUNCTION audit_auto_synopses() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    turned auto_synopses := coalesce(NEW, OLD);
BEGIN
    PERFORM audit(
        team_id,
        CASE TG_OP WHEN 'INSERT' THEN 'book.auto_synopses_on' ELSE 'book.auto_synopses_off' END,
        id
    )
    FROM books WHERE id = turned.book_id;
    RETURN NULL;
END $$;

CREATE FUNCTION audit_book() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        PERFORM audit(OLD.team_id, 'book.deleted', OLD.id, OLD.title);
    ELSIF NEW.title <> OLD.title THEN
        PERFORM audit(NEW.team_id, 'book.renamed', NEW.id, NEW.title);
    ELSIF NEW.restricted <> OLD.restricted THEN
        PERFORM audit(NEW.team_id, CASE WHEN NEW.restricted THEN 'book.restricted'
                                        ELSE 'book.opened' END, NEW.id);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION audit_book_member() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    named book_members := coalesce(NEW, OLD);
BEGIN
    PERFORM audit(
        named.team_id,
        CASE TG_OP WHEN 'INSERT' THEN 'book.member_added' ELSE 'book.member_removed' END,
        named.book_id,
        email
    )
    FROM users WHERE id = named.user_id AND EXISTS (SELECT FROM books WHERE id = named.book_id);
    RETURN NULL;
END $$;

CREATE FUNCTION audit_file_deletion() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM file_versions WHERE file_id = NEW.file_id AND until IS NULL) THEN
        PERFORM audit(NEW.team_id, 'file.deleted', NEW.file_id, NEW.path);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION audit_grant() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO audit_events (team_id, action, actor_id, subject, detail)
    VALUES (NEW.team_id, 'credits.granted', NEW.user_id, NEW.id, NEW.amount::text);
    RETURN NULL;
END $$;

CREATE FUNCTION audit_group() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    changed record := coalesce(NEW, OLD);
    done text := CASE TG_OP WHEN 'INSERT' THEN 'added' WHEN 'DELETE' THEN 'removed' ELSE 'renamed' END;
BEGIN
    IF TG_TABLE_NAME = 'groups' THEN
        PERFORM audit(changed.team_id, 'group.' || done, changed.id, changed.name);
    ELSIF TG_TABLE_NAME = 'group_members' THEN
        PERFORM audit(team_id, 'group.member_' || done, groups.id, email || ' in ' || groups.name)
        FROM groups, users WHERE groups.id = changed.group_id AND users.id = changed.user_id;
    ELSE
        PERFORM audit(groups.team_id, 'book.group_' || done, books.id, name)
        FROM groups, books WHERE groups.id = changed.group_id AND books.id = changed.book_id;
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION audit_invitation() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    invitation invitations := coalesce(NEW, OLD);
BEGIN
    PERFORM audit(
        invitation.team_id,
        CASE WHEN TG_OP = 'INSERT' THEN 'invitation.created'
             WHEN pg_trigger_depth() = 1 AND OLD.email = (SELECT email FROM users WHERE id = caller_id())
             THEN 'invitation.accepted'
             ELSE 'invitation.revoked' END,
        invitation.id,
        invitation.email || ' as ' || invitation.role
    );
    RETURN NULL;
END $$;

CREATE FUNCTION audit_mark() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF NEW.confidential <> coalesce(OLD.confidential, false) THEN
        PERFORM audit(NEW.team_id, CASE WHEN NEW.confidential THEN 'file.marked'
                                        ELSE 'file.unmarked' END, NEW.id);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION audit_membership() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        PERFORM audit(NEW.team_id, 'member.joined', NEW.user_id, NEW.role::text);
    ELSIF TG_OP = 'DELETE' THEN
        PERFORM audit(OLD.team_id, CASE WHEN OLD.user_id = caller_id() THEN 'member.left'
                                        ELSE 'member.removed' END, OLD.user_id, OLD.role::text);
    ELSIF NEW.role <> OLD.role THEN
        PERFORM audit(NEW.team_id, 'member.role_set', NEW.user_id, OLD.role || ' → ' || NEW.role);
    ELSIF NEW.weekly_cap IS DISTINCT FROM OLD.weekly_cap THEN
        PERFORM audit(NEW.team_id, 'member.cap_set', NEW.user_id, NEW.weekly_cap::text);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION audit_question_keeping() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    team text := coalesce(NEW.team_id, OLD.team_id);
BEGIN
    PERFORM audit(team, 'team.questions_kept', team, coalesce(NEW.days, 0)::text);
    RETURN NULL;
END $$;

CREATE FUNCTION audit_reads(file_ids text[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT audit(team_id, 'file.read', id) FROM files
    WHERE id = ANY (file_ids) AND confidential AND team_id = ANY ((SELECT my_teams('ADMIN'))::text[]);
$$;

CREATE FUNCTION audit_team() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM audit(NEW.id, 'team.renamed', NEW.id, NEW.name);
    RETURN NULL;
END $$;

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

CREATE FUNCTION caller_domain() RETURNS text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT min(domain) FROM identities
    WHERE user_id = (SELECT caller_with_full_access()) AND caller_is_vouched();
$$;

CREATE FUNCTION caller_id() RETURNS text
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT user_id FROM caller_token);
END $$;

CREATE FUNCTION caller_is_operator() RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN EXISTS (SELECT FROM users WHERE id = (SELECT caller_with_full_access()) AND is_operator);
END $$;

CREATE FUNCTION caller_is_vouched() RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (SELECT FROM caller_token WHERE is_vouched);
$$;

CREATE FUNCTION caller_may_comment() RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN EXISTS (SELECT FROM caller_token WHERE NOT read_only);
END $$;

CREATE FUNCTION caller_with_full_access() RETURNS text
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT user_id FROM caller_token WHERE full_access);
END $$;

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

CREATE FUNCTION can_appoint(team text, appointed team_role) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (team = ANY (my_teams(GREATEST(appointed, 'ADMIN'::team_role))));

CREATE FUNCTION confidential_copies(book text, given integer[], starts integer[], fewest integer[], halves integer[]) RETURNS SETOF integer
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    SET enable_nestloop TO 'off'
    AS $$
    WITH secret AS MATERIALIZED (
        -- A large fingerprint is searched for the given shingles, and a small one is read whole.
        SELECT file_id, size, unnest(CASE
            WHEN cardinality(shingles) < 10 * cardinality(given) THEN shingles
            ELSE ARRAY(
                SELECT DISTINCT one FROM unnest(given) AS one
                WHERE shingles[width_bucket(one, shingles)] = one
            )
        END) AS shingle
        FROM (
            -- The concatenation fetches the array once, and not for each search.
            SELECT file_id, size, shingles || '{}' AS shingles FROM fingerprints
            WHERE team_id = ANY ((SELECT my_teams('WRITER'))::text[]) AND book_id = book OFFSET 0
        ) AS fetched
    ), shared AS (
        -- A shingle has five words, and the next one that is shared may overlap it.
        SELECT number, file_id, size, shingle,
            least(5, lead(place) OVER (PARTITION BY number, file_id ORDER BY place) - place) AS words
        FROM (
            SELECT shingle, place, width_bucket(place::integer, starts) AS number
            FROM unnest(given) WITH ORDINALITY AS one (shingle, place)
        ) AS sent JOIN secret USING (shingle)
    )
    SELECT DISTINCT number FROM shared GROUP BY number, file_id, size
    HAVING sum(words) >= greatest(10, fewest[number])
        AND (sum(words) > halves[number] OR 2 * count(DISTINCT shingle) > size);
$$;

CREATE FUNCTION confirm_tokens(account text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    UPDATE access_tokens SET confirmed_at = now()
    WHERE user_id = account AND confirmed_at IS NOT NULL;
$$;

CREATE TABLE contents (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    file_id text NOT NULL COLLATE pg_catalog."C",
    written_in integer NOT NULL,
    text bytea NOT NULL,
    bytes integer GENERATED ALWAYS AS (octet_length(text)) STORED NOT NULL,
    unpacked_bytes integer,
    against integer,
    digest bytea,
    depth integer DEFAULT 0 NOT NULL,
    importer_id text COLLATE pg_catalog."C"
);
ALTER TABLE ONLY contents ALTER COLUMN text SET STORAGE EXTERNAL;

CREATE FUNCTION content_chains(file_ids text[], commit_numbers integer[]) RETURNS SETOF contents
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE chain (team, book, file, number) AS (
        SELECT files.team_id, files.book_id, files.id, wanted.number
        FROM unnest(file_ids, commit_numbers) AS wanted (id, number),
             LATERAL (SELECT * FROM files WHERE files.id = wanted.id LIMIT 1) AS files
        UNION
        SELECT team, book, file, link.against FROM chain, LATERAL (
            SELECT against FROM contents
            WHERE (team_id, book_id, file_id, written_in) = (team, book, file, number) LIMIT 1
        ) AS link WHERE link.against IS NOT NULL
    )
    SELECT found.* FROM chain, LATERAL (
        SELECT * FROM contents
        WHERE (team_id, book_id, file_id, written_in) = (team, book, file, number) LIMIT 1
    ) AS found
$$;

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

CREATE FUNCTION create_team(team text, team_name text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    INSERT INTO teams (id, name) VALUES (team, team_name);
    INSERT INTO memberships (team_id, user_id, role) VALUES (team, caller_with_full_access(), 'OWNER');
$$;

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

CREATE FUNCTION describe_invitation(hash bytea) RETURNS TABLE(email text, team text, role team_role, inviter text, requires_sso boolean)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT invitations.email, teams.name, role,
        coalesce(users.name || ' (' || users.email || ')', users.email), requires_sso
    FROM invitations JOIN teams ON teams.id = team_id JOIN users ON users.id = invited_by
    WHERE hash IN (secret_hash, mailed_hash) AND expires_at > now();
$$;

CREATE FUNCTION describe_warning(team text, admin text) RETURNS TABLE(email text, team_name text, balance integer)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT email, teams.name, credit_balance
    FROM memberships JOIN teams ON teams.id = team_id JOIN users ON users.id = user_id
    WHERE (team_id, user_id) = (team, admin) AND role >= 'ADMIN' AND credit_balance < warn_below;
$$;

CREATE FUNCTION drop_drafts() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    DELETE FROM drafts WHERE user_id = NEW.id;
    DELETE FROM draft_counters WHERE user_id = NEW.id;
    RETURN NULL;
END $$;

CREATE FUNCTION drop_empty_thread() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM FROM threads WHERE id = OLD.thread_id FOR UPDATE;
    DELETE FROM threads
    WHERE id = OLD.thread_id AND NOT EXISTS (SELECT FROM comments WHERE thread_id = OLD.thread_id);
    RETURN NULL;
END $$;

CREATE FUNCTION drop_passages() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    WITH gone AS (DELETE FROM passages WHERE file_id = NEW.id RETURNING until)
    UPDATE book_indexes
    SET erasures = erasures + 1,
        paragraphs = paragraphs - (SELECT count(*) FROM gone WHERE until IS NULL)
    WHERE book_id = NEW.book_id;
    RETURN NEW;
END $$;

CREATE FUNCTION drop_snapshots() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    DELETE FROM index_snapshots WHERE book_id = NEW.book_id;
    RETURN NULL;
END $$;

CREATE FUNCTION drop_stale_invitations() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    DELETE FROM invitations USING users
    WHERE team_id = OLD.team_id AND users.id = OLD.user_id
      AND (invitations.email = users.email
           OR (invited_by = users.id AND NEW.role < greatest(role, 'ADMIN')));
    RETURN NULL;
END $$;

CREATE FUNCTION end_access(account text, wholly boolean) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    DELETE FROM access_tokens
    WHERE user_id = account AND (wholly OR origin <> 'COMMAND_LINE');
    -- Whoever made them still has their secrets.
    DELETE FROM invitations WHERE invited_by = account AND wholly;
$$;

CREATE FUNCTION fn_pgqueuer_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    to_emit BOOLEAN := false;  -- Flag to decide whether to emit a notification
BEGIN
    -- Check operation type and set the emit flag accordingly
    IF TG_OP = 'UPDATE' AND OLD IS DISTINCT FROM NEW THEN
        to_emit := true;
    ELSIF TG_OP = 'DELETE' THEN
        to_emit := true;
    ELSIF TG_OP = 'INSERT' THEN
        to_emit := true;
    ELSIF TG_OP = 'TRUNCATE' THEN
        to_emit := true;
    END IF;

    -- Perform notification if the emit flag is set
    IF to_emit THEN
        PERFORM pg_notify(
            'ch_pgqueuer',
            json_build_object(
                'channel', 'ch_pgqueuer',
                'operation', lower(TG_OP),
                'sent_at', NOW(),
                'table', TG_TABLE_NAME,
                'type', 'table_changed_event'
            )::text
        );
    END IF;

    -- Return appropriate value based on the operation
    IF TG_OP IN ('INSERT', 'UPDATE') THEN
        RETURN NEW;
    ELSIF TG_OP = 'DELETE' THEN
        RETURN OLD;
    ELSE
        RETURN NULL; -- For TRUNCATE and other non-row-specific contexts
    END IF;

END;
$$;

CREATE FUNCTION guard_book() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF row_security_active('books') THEN
        IF OLD.team_id <> ALL (my_teams('ADMIN'))
            AND (NEW.restricted <> OLD.restricted OR OLD.created_by IS DISTINCT FROM caller_id())
        THEN
            RAISE insufficient_privilege USING MESSAGE = 'permission denied to manage a book';
        END IF;
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION guard_cap() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF row_security_active('memberships') THEN
        IF (OLD.role = 'OWNER' OR OLD.user_id = caller_id()) AND OLD.team_id <> ALL (my_teams('OWNER')) THEN
            RAISE insufficient_privilege USING MESSAGE = 'permission denied to set this cap';
        END IF;
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION guard_owners() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF row_security_active('memberships') AND NOT can_appoint(OLD.team_id, greatest(OLD.role, NEW.role))
    THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to make or remove an owner';
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION has_knowledge_base(team text) RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (
        SELECT FROM books
        WHERE team_id = team AND kind = 'KNOWLEDGE' AND team = ANY (my_teams('WRITER'))
    );
$$;

CREATE FUNCTION has_lapsed(confirmed_at timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN COALESCE((confirmed_at < (now() - '30 days'::interval)), false);

CREATE FUNCTION has_sealed_words(book text, file text, given integer[]) RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (
        SELECT FROM fingerprints
        WHERE team_id = ANY ((SELECT my_teams('ADMIN'))::text[]) AND book_id = book
            AND opened IS NOT NULL
            AND (file_id = file OR cardinality(given) < 2 * (
                SELECT count(*) FROM unnest(given) AS one WHERE one IN (SELECT unnest(opened))
            ))
            -- One shingle may be shared by chance, but not two in a row.
            AND EXISTS (
                SELECT FROM unnest(given, given[2:]) AS pair (first, second)
                WHERE first IN (SELECT unnest(shingles)) AND second IN (SELECT unnest(shingles))
            )
    );
$$;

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

CREATE FUNCTION is_confidential(is_marked boolean, sealed_before integer, opened_text integer, written_in integer) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN (is_marked OR ((abs(written_in) < sealed_before) AND (written_in <> opened_text)));

CREATE FUNCTION is_expected(address text, vouched_domain text) RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (SELECT FROM teams WHERE domain = vouched_domain)
        OR EXISTS (SELECT FROM invitations WHERE email = address AND expires_at > now());
$$;

CREATE FUNCTION is_new_search(team text, name text, wanted integer, entry text) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO idempotency_keys AS earlier (team_id, user_id, key, arguments_hash, entry_id, hits)
    VALUES (team, caller_id(), name, '', entry, wanted)
    ON CONFLICT ON CONSTRAINT idempotency_keys_pkey DO UPDATE
    SET entry_id = entry, hits = wanted, created_at = now()
    WHERE earlier.hits >= wanted OR key_has_lapsed(earlier.created_at);
    IF FOUND THEN
        RETURN true;
    END IF;
    UPDATE idempotency_keys SET hits = wanted
    WHERE (team_id, user_id, key) = (team, caller_id(), name);
    RETURN false;
END $$;

CREATE FUNCTION join_by_domain(most_teams integer) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION keep_an_owner() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION keep_names() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    UPDATE audit_events SET subject_name = named.name
    FROM (
        (
            SELECT DISTINCT ON (file_id) file_id, OLD.title || ': ' || path FROM file_versions
            WHERE (team_id, book_id) = (OLD.team_id, OLD.id) ORDER BY file_id, since DESC
        )
        UNION ALL SELECT OLD.id, OLD.title
    ) AS named (id, name)
    WHERE team_id = OLD.team_id AND subject = named.id;
    RETURN OLD;
END $$;

CREATE FUNCTION keep_question(question text, book text, wording text, model integer, vector bytea, judged verdict, best_passage bigint, best_score real, file_ids text[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    team text;
    today date := (now() AT TIME ZONE 'UTC')::date;
BEGIN
    SELECT team_id INTO team FROM question_keeping JOIN books USING (team_id)
    WHERE id = book AND team_id = ANY (my_teams()) FOR KEY SHARE;
    IF team IS NULL THEN
        RETURN;
    END IF;
    INSERT INTO questions AS earlier
        (team_id, id, book_id, text, model_id, embedding, day, verdict, passage_id, score)
    VALUES (team, question, book, wording, model, vector, today, judged, best_passage, best_score)
    ON CONFLICT (team_id, id) DO UPDATE SET
        times = earlier.times + 1, verdict = coalesce(judged, earlier.verdict),
        passage_id = best_passage, score = best_score;
    -- The same words have a row of today's for each book that has had their best hit.
    IF judged IS NOT NULL THEN
        UPDATE questions SET verdict = judged
        WHERE team_id = team AND day = today AND lower(text) = lower(wording);
    END IF;
    INSERT INTO found_files AS earlier
    SELECT team_id, book_id, id, today FROM files WHERE team_id = team AND id = ANY (file_ids)
    ORDER BY id
    ON CONFLICT (team_id, book_id, file_id) DO UPDATE SET day = today WHERE earlier.day < today;
END $$;

CREATE FUNCTION keeps_questions(book text) RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM books JOIN question_keeping USING (team_id)
        WHERE id = book AND kind = 'KNOWLEDGE'
    );
END $$;

CREATE FUNCTION key_has_lapsed(recorded timestamp with time zone) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (recorded < (now() - '24:00:00'::interval));

CREATE FUNCTION mark_unanswered(question text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    UPDATE questions SET is_unanswered = true
    WHERE team_id = ANY ((SELECT my_teams())::text[]) AND id = question;
$$;

CREATE FUNCTION my_tokens_books() RETURNS text[]
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT book_ids FROM caller_token);
END $$;

CREATE FUNCTION obstacle_to_charge(team text, price integer) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    member memberships;
BEGIN
    SELECT * INTO member FROM memberships WHERE team_id = team AND user_id = (SELECT caller_id());
    IF NOT FOUND THEN
        RETURN 'ledger_entries_team_id_fkey';
    END IF;
    PERFORM post_expiries(team);
    IF (SELECT credit_balance FROM teams WHERE id = team) < price THEN
        RETURN 'teams_balance_is_not_negative';
    END IF;
    IF member.weekly_cap IS NOT NULL
       AND spent_this_week(team, member.user_id) + price > member.weekly_cap THEN
        RETURN 'memberships_weekly_cap';
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION open_history() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    UPDATE threads SET sealed = false WHERE file_id = NEW.id;
    DELETE FROM fingerprints WHERE (team_id, book_id, file_id) = (NEW.team_id, NEW.book_id, NEW.id);
    PERFORM audit(NEW.team_id, 'file.history_opened', NEW.id);
    RETURN NULL;
END $$;

CREATE FUNCTION pay_for_synopsis() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM FROM teams WHERE id = NEW.team_id FOR NO KEY UPDATE;
    PERFORM post_expiries(NEW.team_id);
    PERFORM spend_expiring_credits(NEW.team_id, -NEW.amount);
    RETURN NEW;
END $$;

CREATE FUNCTION post_entry() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    obstacle text;
BEGIN
    PERFORM FROM teams WHERE id = NEW.team_id FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        obstacle := 'ledger_entries_team_id_fkey';
    ELSIF NEW.kind::text IN ('SEARCH', 'ANSWER') THEN
        obstacle := obstacle_to_charge(NEW.team_id, -NEW.amount);
        PERFORM spend_expiring_credits(NEW.team_id, -NEW.amount);
    ELSIF NEW.kind = 'GRANT' THEN
        PERFORM post_expiries(NEW.team_id);
        SELECT 'teams_balance_fits' INTO obstacle FROM teams
        WHERE id = NEW.team_id AND credit_balance > 2147483647 - NEW.amount;
    END IF;
    IF obstacle IS NOT NULL THEN
        RAISE check_violation USING CONSTRAINT = obstacle, MESSAGE = 'refused by ' || obstacle;
    END IF;

    UPDATE teams SET credit_balance = credit_balance + NEW.amount, ledger_length = ledger_length + 1
    WHERE id = NEW.team_id
    RETURNING credit_balance, ledger_length INTO NEW.balance_after, NEW.number;
    IF NEW.kind = 'GRANT' AND NEW.expires_at IS NOT NULL THEN
        INSERT INTO expiring_credits AS earlier VALUES (NEW.team_id, NEW.expires_at, NEW.amount)
        ON CONFLICT (team_id, expires_at) DO UPDATE SET remaining = earlier.remaining + NEW.amount;
    END IF;
    RETURN NEW;
END $$;

CREATE FUNCTION post_expiries(team text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    due allowances;
    room integer;
BEGIN
    PERFORM post_lapsed_credits(team);
    IF NOT EXISTS (SELECT FROM allowances_due WHERE team_id = team) THEN
        RETURN;
    END IF;
    SELECT 2147483647 - credit_balance INTO room FROM teams WHERE id = team FOR NO KEY UPDATE;
    SELECT * INTO due FROM allowances WHERE team_id = team;
    IF due.ends_at <= clock_timestamp() THEN
        due.granted := 0;
        due.ends_at := (date_trunc('month', clock_timestamp() AT TIME ZONE 'UTC') + '1 month')
            AT TIME ZONE 'UTC';
    END IF;
    UPDATE allowances SET granted = greatest(due.granted, due.credits), ends_at = due.ends_at
    WHERE team_id = team;
    INSERT INTO ledger_entries (team_id, id, kind, amount, expires_at)
    SELECT team, 'le_' || left(md5(gen_random_uuid()::text), 24), 'GRANT', amount, due.ends_at
    FROM least(due.credits - due.granted, room) AS amount WHERE amount > 0;
END $$;

CREATE FUNCTION post_lapsed_credits(team text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    due expiring_credits;
BEGIN
    IF EXISTS (SELECT FROM expiring_credits WHERE team_id = team AND expires_at <= clock_timestamp())
    THEN
        PERFORM FROM teams WHERE id = team FOR NO KEY UPDATE;
        FOR due IN
            WITH gone AS (
                DELETE FROM expiring_credits WHERE team_id = team AND expires_at <= clock_timestamp()
                RETURNING *
            )
            SELECT * FROM gone ORDER BY expires_at
        LOOP
            -- The token has the form of any other: hex digits are base 32 digits too.
            INSERT INTO ledger_entries (team_id, id, kind, amount, expires_at) VALUES (
                team, 'le_' || left(md5(gen_random_uuid()::text), 24), 'EXPIRY', -due.remaining,
                due.expires_at
            );
        END LOOP;
    END IF;
END $$;

CREATE FUNCTION purge_file(file text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    last file_versions;
    head integer;
BEGIN
    SELECT * INTO last FROM file_versions WHERE file_id = file ORDER BY since DESC LIMIT 1;
    IF last.until IS NULL OR last.team_id <> ALL (my_teams('ADMIN')) THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to purge a file';
    END IF;
    SELECT head_number INTO head FROM books WHERE id = last.book_id;
    INSERT INTO contents (team_id, book_id, file_id, written_in, text)
    VALUES (last.team_id, last.book_id, file, head, '');
    UPDATE file_versions SET written_in = head WHERE file_id = file;
    UPDATE imported_files SET written_in = head
    WHERE (team_id, book_id, file_id) = (last.team_id, last.book_id, file);
    DELETE FROM contents
    WHERE (team_id, book_id, file_id) = (last.team_id, last.book_id, file) AND written_in <> head;
    DELETE FROM fingerprints WHERE (team_id, book_id, file_id) = (last.team_id, last.book_id, file);
    DELETE FROM passages WHERE file_id = file;
    DELETE FROM synopses WHERE file_id = file;
    DELETE FROM threads WHERE file_id = file;
    DELETE FROM drafts WHERE book_id = last.book_id
        AND (file_id = file OR (file_id IS NULL AND saved_path = last.path AND base_number < last.until));
    -- Earlier releases quoted the text in the message of a replacement.
    UPDATE commits SET message = 'Find and replace'
    WHERE book_id = last.book_id AND message LIKE 'Replace “%” with “%”'
        AND number IN (SELECT since FROM file_versions WHERE file_id = file);
    UPDATE book_indexes SET erasures = erasures + 1 WHERE book_id = last.book_id;
    INSERT INTO purges VALUES (last.book_id, head) ON CONFLICT DO NOTHING;
    PERFORM audit(last.team_id, 'file.purged', file, last.path);
END $$;

CREATE FUNCTION queue_mail(kind text, about text, language text, urgency integer) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    INSERT INTO pgqueuer (priority, status, entrypoint, payload) VALUES (
        urgency, 'queued', 'send_mail',
        convert_to(json_build_array(kind, about, language)::text, 'UTF8')
    );
$$;

CREATE FUNCTION queue_warnings() RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    WITH changed AS (
        UPDATE teams SET was_warned = NOT was_warned WHERE id IN (
            SELECT id FROM teams
            WHERE was_warned <> (credit_balance < warn_below AND ledger_length > 0)
            FOR NO KEY UPDATE SKIP LOCKED
        )
        RETURNING id, was_warned
    )
    SELECT queue_mail('low_balance', team_id || ' ' || user_id, 'en', 0)
    FROM changed JOIN memberships ON team_id = id WHERE was_warned AND role >= 'ADMIN';
$$;

CREATE FUNCTION read_confidential(file_ids text[], commit_numbers integer[]) RETURNS SETOF contents
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    allowed record;
BEGIN
    FOR allowed IN
        SELECT files.team_id, files.id, array_agg(wanted.number) AS numbers
        FROM unnest(file_ids, commit_numbers) AS wanted (id, number)
        JOIN files ON files.id = wanted.id
            AND is_confidential(confidential, sealed_before, opened_text, wanted.number)
        WHERE files.team_id = ANY ((SELECT my_teams('ADMIN'))::text[])
        GROUP BY files.team_id, files.id
    LOOP
        PERFORM audit(allowed.team_id, 'file.read', allowed.id);
        RETURN QUERY SELECT * FROM content_chains(
            array_fill(allowed.id, ARRAY[cardinality(allowed.numbers)]), allowed.numbers
        );
    END LOOP;
END $$;

CREATE FUNCTION read_to_pack(file_ids text[], commit_numbers integer[]) RETURNS SETOF contents
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF NOT file_ids <@ ARRAY(
        SELECT file_id::text COLLATE "default" FROM versions_just_written WHERE file_id = ANY (file_ids)
    ) OR EXISTS (
        SELECT FROM unnest(file_ids, commit_numbers) AS wanted (id, number)
        JOIN files ON files.id = wanted.id
        WHERE is_confidential(confidential, sealed_before, opened_text, wanted.number)
            AND team_id <> ALL ((SELECT my_teams('ADMIN'))::text[])
    ) THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to pack a content';
    END IF;
    RETURN QUERY SELECT * FROM content_chains(file_ids, commit_numbers);
END $$;

CREATE FUNCTION record_departure() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO departures SELECT teams.id, address_hash(teams.id, email) FROM teams, users
    WHERE teams.id = OLD.team_id AND users.id = OLD.user_id ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE FUNCTION record_token() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    SELECT id, CASE WHEN origin <> 'SIGN_IN' THEN name END INTO NEW.token_id, NEW.through
    FROM caller_token;
    RETURN NEW;
END $$;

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

CREATE FUNCTION repack(file text, present_text bytea, earlier integer, frame bytea, leans boolean) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    present file_versions;
    chain_length integer;
BEGIN
    SELECT * INTO present FROM versions_just_written WHERE file_id = file;
    IF NOT FOUND THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to pack a content';
    END IF;
    UPDATE contents SET text = present_text, unpacked_bytes = NULL, against = NULL, digest = NULL
    WHERE (team_id, book_id, file_id, written_in)
        = (present.team_id, present.book_id, file, present.written_in)
      AND digest = sha256(present_text);
    UPDATE contents
    SET text = frame, unpacked_bytes = bytes, digest = sha256(text),
        against = CASE WHEN leans THEN present.written_in END
    WHERE (team_id, book_id, file_id, written_in) = (present.team_id, present.book_id, file, earlier)
      AND digest IS NULL AND earlier <> present.written_in
    RETURNING CASE WHEN leans THEN depth + 1 END INTO chain_length;
    UPDATE contents SET depth = greatest(depth, chain_length)
    WHERE (team_id, book_id, file_id, written_in)
        = (present.team_id, present.book_id, file, present.written_in)
      AND digest IS NULL;
    IF NOT FOUND THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to change a content';
    END IF;
END $$;

CREATE FUNCTION resend_invitation(invitation_id text, language text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    invitation invitations;
BEGIN
    SELECT * INTO invitation FROM invitations
    WHERE id = invitation_id AND can_appoint(team_id, role) AND mail_status IS DISTINCT FROM 'SENT'
    FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE pgqueuer SET created = now(), execute_after = now(), attempts = 0
    WHERE invitation.mail_status = 'WAITING' AND entrypoint = 'send_mail'
        AND position(convert_to('"' || invitation.id || '"', 'UTF8') IN payload) > 0;
    IF NOT FOUND THEN
        PERFORM queue_mail('invitation', invitation.id, language, 0);
    END IF;
    UPDATE invitations SET mail_status = 'WAITING', mail_failure = NULL WHERE id = invitation.id;
    PERFORM audit(
        invitation.team_id, 'invitation.resent', invitation.id,
        invitation.email || ' as ' || invitation.role
    );
END $$;

CREATE FUNCTION resume_auto_synopses() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    UPDATE auto_synopses SET due_at = clock_timestamp()
    WHERE team_id = NEW.team_id AND due_at IS NOT NULL;
    RETURN NULL;
END $$;

CREATE FUNCTION revoke_tokens() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM end_access(NEW.id, true);
    RETURN NULL;
END $$;

CREATE FUNCTION seal_threads() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    written timestamptz := (
        SELECT created_at FROM commits WHERE (book_id, number) = (NEW.book_id, NEW.opened_text)
    );
    marked timestamptz := (
        SELECT max(created_at) FROM audit_events
        WHERE (team_id, action, subject) = (NEW.team_id, 'file.marked', NEW.id)
    );
BEGIN
    UPDATE threads SET sealed = true, is_gone = true WHERE file_id = NEW.id AND EXISTS (
        SELECT FROM comments
        WHERE thread_id = threads.id AND (created_at BETWEEN written AND marked) IS NOT TRUE
    );
    RETURN NULL;
END $$;

CREATE FUNCTION set_disabled(address text, disabled boolean) RETURNS text
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    UPDATE users SET is_disabled = disabled
    WHERE email = address AND email NOT LIKE '%@deleted.invalid' AND (SELECT caller_is_operator())
    RETURNING id;
$$;

CREATE FUNCTION set_single_sign_on(team text, required boolean, admitted text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION settle_credits(team_ids text[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM post_expiries(team_id) FROM (
        SELECT team_id FROM expiring_credits
        WHERE team_id = ANY (team_ids) AND expires_at <= clock_timestamp()
        UNION SELECT team_id FROM allowances_due WHERE team_id = ANY (team_ids)
        ORDER BY team_id
    ) due;
END $$;

CREATE FUNCTION spend_expiring_credits(team text, price integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    soonest expiring_credits;
BEGIN
    FOR soonest IN SELECT * FROM expiring_credits WHERE team_id = team ORDER BY expires_at LOOP
        IF soonest.remaining > price THEN
            UPDATE expiring_credits SET remaining = remaining - price
            WHERE team_id = team AND expires_at = soonest.expires_at;
            RETURN;
        END IF;
        DELETE FROM expiring_credits WHERE team_id = team AND expires_at = soonest.expires_at;
        price := price - soonest.remaining;
    END LOOP;
END $$;

CREATE FUNCTION spent_this_week(team text, member text) RETURNS bigint
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF NOT team = ANY (my_teams(CASE WHEN member = caller_id() THEN 'EDITOR' ELSE 'ADMIN' END::team_role))
    THEN
        RETURN NULL;
    END IF;
    RETURN (
        SELECT -coalesce(sum(amount), 0) FROM ledger_entries
        WHERE team_id = team AND created_at >= date_trunc('week', now(), 'UTC')
          AND user_id = member AND kind::text IN ('SEARCH', 'ANSWER')
    );
END $$;

CREATE FUNCTION stored_bytes(team text) RETURNS bigint
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT coalesce(sum(bytes), 0) FROM (
        SELECT bytes FROM contents WHERE team_id = team
        UNION ALL SELECT octet_length(text) FROM drafts WHERE team_id = team
        UNION ALL SELECT octet_length(body) FROM notes WHERE team_id = team
        UNION ALL SELECT octet_length(quote) FROM threads WHERE team_id = team
        UNION ALL SELECT octet_length(body) FROM comments WHERE team_id = team
        UNION ALL SELECT octet_length(text) FROM synopses WHERE team_id = team
        UNION ALL SELECT octet_length(name || array_to_string(aliases || excluding, ''))
            FROM names WHERE team_id = team
    ) stored
    WHERE team = ANY ((SELECT my_teams())::text[]);
$$;

CREATE FUNCTION teams_awaiting_sso() RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT name FROM teams JOIN memberships ON team_id = id
    WHERE user_id = (SELECT caller_with_full_access()) AND requires_sso AND NOT caller_is_vouched()
    ORDER BY name;
$$;

CREATE FUNCTION teams_i_oversee() RETURNS text[]
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN ARRAY(
        SELECT team_id FROM memberships WHERE user_id = (SELECT caller_id()) AND role >= 'ADMIN'
    );
END $$;

CREATE FUNCTION touch_book() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    NEW.updated_at := clock_timestamp();
    RETURN NEW;
END $$;

CREATE FUNCTION update_fingerprint(book text, file text, given integer[], are_secret boolean) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    team text := (SELECT team_id FROM books WHERE id = book AND team_id = ANY (my_teams('ADMIN')));
BEGIN
    IF team IS NULL THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to change a fingerprint';
    ELSIF are_secret THEN
        INSERT INTO fingerprints AS earlier VALUES (team, book, file, given, cardinality(given))
        ON CONFLICT (team_id, book_id, file_id) DO UPDATE SET
            shingles = ARRAY(SELECT unnest(earlier.shingles) UNION SELECT unnest(given) ORDER BY 1),
            size = excluded.size, opened = NULL;
    ELSE
        UPDATE fingerprints SET (shingles, size, opened) = (
            SELECT coalesce(array_agg(shingle ORDER BY shingle), '{}'), count(*), given
            FROM (SELECT unnest(shingles) EXCEPT SELECT unnest(given)) AS rest (shingle)
        ) WHERE (team_id, book_id, file_id) = (team, book, file);
    END IF;
END $$;

CREATE TABLE access_tokens (
    id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    secret_hash bytea NOT NULL,
    name text NOT NULL,
    origin token_origin NOT NULL,
    full_access boolean NOT NULL,
    read_only boolean NOT NULL,
    book_ids text[],
    expires_at timestamp with time zone,
    last_used_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    client_id text COLLATE pg_catalog."C",
    secret_expires_at timestamp with time zone,
    is_vouched boolean DEFAULT false NOT NULL,
    confirmed_at timestamp with time zone,
    CONSTRAINT access_tokens_clients_are_scoped CHECK (((client_id IS NULL) OR (NOT full_access))),
    CONSTRAINT access_tokens_full_or_scoped CHECK (((NOT full_access) OR ((NOT read_only) AND (book_ids IS NULL))))
);

CREATE TABLE account_links (
    secret_hash bytea NOT NULL,
    user_id text NOT NULL COLLATE pg_catalog."C",
    purpose text NOT NULL,
    was_mailed boolean NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE alembic_version (
    version_num character varying(32) NOT NULL
);

CREATE TABLE allowances (
    team_id text NOT NULL COLLATE pg_catalog."C",
    credits integer NOT NULL,
    granted integer DEFAULT 0 NOT NULL,
    ends_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE VIEW allowances_due WITH (security_invoker='true') AS
 SELECT team_id
   FROM allowances
  WHERE ((credits > 0) AND ((ends_at <= clock_timestamp()) OR (granted < credits)));

CREATE TABLE audit_events (
    team_id text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL,
    action text NOT NULL,
    actor_id text COLLATE pg_catalog."C",
    subject text COLLATE pg_catalog."C",
    detail text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    subject_name text
);

ALTER TABLE audit_events ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME audit_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE auto_synopses (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    due_at timestamp with time zone,
    edited_at timestamp with time zone,
    served_at timestamp with time zone,
    busy_until timestamp with time zone,
    resume_after text,
    failures integer DEFAULT 0 NOT NULL,
    pause text
);

CREATE TABLE book_groups (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    group_id text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE book_indexes (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    paragraphs integer DEFAULT 0 NOT NULL,
    wanted boolean NOT NULL,
    was_complete boolean DEFAULT false NOT NULL,
    turn integer DEFAULT 0 NOT NULL,
    erasures integer DEFAULT 0 NOT NULL,
    covered_by integer DEFAULT 0 NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    refused integer DEFAULT 0 NOT NULL,
    failure text,
    arrangement integer DEFAULT 0 NOT NULL
);

CREATE TABLE book_members (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE books (
    team_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    title text NOT NULL,
    author_name text,
    description text,
    kind book_kind NOT NULL,
    head_number integer DEFAULT 0 NOT NULL,
    restricted boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    created_by text COLLATE pg_catalog."C",
    updated_at timestamp with time zone DEFAULT now() NOT NULL
);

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

CREATE TABLE comments (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    thread_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    author_id text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    token_id text COLLATE pg_catalog."C",
    through text
);

CREATE TABLE commits (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    message text NOT NULL,
    author_id text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    token_id text COLLATE pg_catalog."C",
    through text
);

CREATE TABLE departures (
    team_id text NOT NULL COLLATE pg_catalog."C",
    address_hash text NOT NULL
);

CREATE TABLE draft_counters (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL
);

CREATE TABLE drafts (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    file_id text COLLATE pg_catalog."C",
    saved_path text NOT NULL COLLATE pg_catalog."C",
    will_be_confidential boolean NOT NULL,
    base_number integer NOT NULL,
    text bytea NOT NULL,
    saved_at timestamp with time zone NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    new_path text,
    message text,
    token_id text COLLATE pg_catalog."C",
    is_blind boolean DEFAULT false NOT NULL
);

CREATE TABLE embedding_models (
    id integer NOT NULL,
    name text NOT NULL,
    probe halfvec NOT NULL,
    adopted_at timestamp with time zone NOT NULL
);

ALTER TABLE embedding_models ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME embedding_models_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE expiring_credits (
    team_id text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL,
    remaining integer NOT NULL
);

CREATE TABLE file_versions (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    file_id text NOT NULL COLLATE pg_catalog."C",
    since integer NOT NULL,
    until integer,
    path text NOT NULL COLLATE pg_catalog."C",
    reading_order text NOT NULL COLLATE pg_catalog."C",
    written_in integer NOT NULL
);

CREATE TABLE files (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    confidential boolean NOT NULL,
    flipped_in integer DEFAULT 0 NOT NULL,
    sealed_before integer DEFAULT 0 NOT NULL,
    opened_text integer DEFAULT 0 NOT NULL
);

CREATE TABLE fingerprints (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    file_id text NOT NULL COLLATE pg_catalog."C",
    shingles integer[] NOT NULL,
    size integer NOT NULL,
    opened integer[]
);
ALTER TABLE ONLY fingerprints ALTER COLUMN shingles SET STORAGE EXTERNAL;

CREATE TABLE question_keeping (
    team_id text NOT NULL COLLATE pg_catalog."C",
    days integer NOT NULL
);

CREATE VIEW first_kept_days WITH (security_invoker='true') AS
 SELECT team_id,
    ((((now() AT TIME ZONE 'UTC'::text))::date - days) + 1) AS day
   FROM question_keeping;

CREATE TABLE form_receipts (
    key bytea NOT NULL,
    sealed bytea,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE found_files (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    file_id text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL
);

CREATE TABLE group_members (
    team_id text NOT NULL COLLATE pg_catalog."C",
    group_id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE groups (
    team_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL
);

CREATE TABLE idempotency_keys (
    team_id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL,
    arguments_hash bytea NOT NULL,
    entry_id text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    hits integer
);

CREATE TABLE identities (
    issuer text NOT NULL,
    subject text NOT NULL,
    user_id text NOT NULL COLLATE pg_catalog."C",
    domain text
);

CREATE TABLE imported_files (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    file_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    source_id text NOT NULL COLLATE pg_catalog."C",
    folder text NOT NULL,
    source_path text NOT NULL,
    is_split boolean NOT NULL,
    path text NOT NULL,
    written_in integer NOT NULL,
    is_lacking boolean NOT NULL,
    commit_number integer NOT NULL
);

CREATE TABLE index_snapshots (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    format integer NOT NULL,
    model_id integer NOT NULL,
    erasures integer NOT NULL,
    arrangement integer NOT NULL,
    revision bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    arrays bytea NOT NULL
);
ALTER TABLE ONLY index_snapshots ALTER COLUMN arrays SET STORAGE EXTERNAL;

CREATE TABLE invitations (
    team_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    email text NOT NULL,
    role team_role NOT NULL,
    secret_hash bytea NOT NULL,
    invited_by text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL,
    mailed_hash bytea,
    mail_status mail_status,
    mail_failure text
);

CREATE TABLE ledger_entries (
    team_id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    kind entry_kind NOT NULL,
    amount integer NOT NULL,
    balance_after integer NOT NULL,
    user_id text COLLATE pg_catalog."C",
    book_id text COLLATE pg_catalog."C",
    expires_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT ledger_entries_sign_fits_kind CHECK (((amount <> 0) AND ((amount > 0) = (kind = 'GRANT'::entry_kind))))
);

CREATE TABLE memberships (
    team_id text NOT NULL COLLATE pg_catalog."C",
    user_id text NOT NULL COLLATE pg_catalog."C",
    role team_role NOT NULL,
    weekly_cap integer,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE names (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    kind name_kind NOT NULL,
    aliases text[] NOT NULL,
    excluding text[] NOT NULL
);

CREATE TABLE notes (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    author_id text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    token_id text COLLATE pg_catalog."C",
    through text
);

CREATE TABLE oauth_clients (
    id text NOT NULL COLLATE pg_catalog."C",
    registration text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    secret_hash bytea,
    fresh_until timestamp with time zone
);

CREATE TABLE oauth_grants (
    token_id text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL,
    may_write boolean NOT NULL,
    code_hash bytea NOT NULL,
    family_hash bytea,
    refresh_hash bytea,
    refresh_salt bytea,
    refreshed_at timestamp with time zone
);

CREATE TABLE pages_read (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    file_id text NOT NULL COLLATE pg_catalog."C",
    token_id text NOT NULL COLLATE pg_catalog."C",
    written_in integer NOT NULL,
    page integer NOT NULL
);

CREATE TABLE passages (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL,
    file_id text NOT NULL COLLATE pg_catalog."C",
    confidential boolean DEFAULT false NOT NULL,
    since integer NOT NULL,
    until integer,
    number integer NOT NULL,
    headings text,
    pointer text,
    text text NOT NULL,
    words integer NOT NULL,
    characters integer NOT NULL,
    prose text,
    synopsis_id text COLLATE pg_catalog."C",
    kind text DEFAULT 'TEXT'::text NOT NULL,
    opens_section boolean DEFAULT false NOT NULL,
    lead_in text,
    markup text,
    outdated boolean DEFAULT false NOT NULL,
    CONSTRAINT passages_are_not_confidential CHECK ((NOT confidential))
);

ALTER TABLE passages ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME passages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE passwords (
    user_id text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL
);

CREATE TABLE pgqueuer (
    id bigint NOT NULL,
    priority integer NOT NULL,
    queue_manager_id uuid,
    created timestamp with time zone DEFAULT now() NOT NULL,
    updated timestamp with time zone DEFAULT now() NOT NULL,
    heartbeat timestamp with time zone DEFAULT now() NOT NULL,
    execute_after timestamp with time zone DEFAULT now() NOT NULL,
    status pgqueuer_status NOT NULL,
    entrypoint text NOT NULL,
    dedupe_key text,
    payload bytea,
    headers jsonb,
    attempts integer DEFAULT 0 NOT NULL,
    slot bigint
);

CREATE SEQUENCE pgqueuer_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE pgqueuer_id_seq OWNED BY pgqueuer.id;

CREATE TABLE pgqueuer_log (
    id bigint NOT NULL,
    created timestamp with time zone DEFAULT now() NOT NULL,
    job_id bigint NOT NULL,
    status pgqueuer_status NOT NULL,
    priority integer NOT NULL,
    entrypoint text NOT NULL,
    traceback jsonb,
    aggregated boolean DEFAULT false
);

ALTER TABLE pgqueuer_log ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME pgqueuer_log_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE pgqueuer_schedules (
    id bigint NOT NULL,
    expression text NOT NULL,
    entrypoint text NOT NULL,
    heartbeat timestamp with time zone DEFAULT now() NOT NULL,
    created timestamp with time zone DEFAULT now() NOT NULL,
    updated timestamp with time zone DEFAULT now() NOT NULL,
    next_run timestamp with time zone DEFAULT now() NOT NULL,
    last_run timestamp with time zone,
    status pgqueuer_status DEFAULT 'queued'::pgqueuer_status
);

CREATE SEQUENCE pgqueuer_schedules_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE pgqueuer_schedules_id_seq OWNED BY pgqueuer_schedules.id;

CREATE TABLE pgqueuer_statistics (
    id bigint NOT NULL,
    created timestamp with time zone DEFAULT date_trunc('sec'::text, now()) NOT NULL,
    count bigint NOT NULL,
    priority integer NOT NULL,
    status pgqueuer_status NOT NULL,
    entrypoint text NOT NULL
);

CREATE SEQUENCE pgqueuer_statistics_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE pgqueuer_statistics_id_seq OWNED BY pgqueuer_statistics.id;

CREATE SEQUENCE piece_revisions
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE pieces (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    passage_id bigint NOT NULL,
    start integer NOT NULL,
    stop integer NOT NULL,
    present boolean DEFAULT true NOT NULL,
    digest bytea NOT NULL,
    model_id integer DEFAULT 0 NOT NULL,
    embedding halfvec,
    earlier_model_id integer,
    earlier_embedding halfvec,
    revision bigint DEFAULT 0 NOT NULL
);
ALTER TABLE ONLY pieces ALTER COLUMN embedding SET STORAGE MAIN;

CREATE TABLE purges (
    book_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE questions (
    team_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL,
    model_id integer NOT NULL,
    embedding bytea NOT NULL,
    is_unanswered boolean DEFAULT false NOT NULL,
    times integer DEFAULT 1 NOT NULL,
    day date NOT NULL,
    verdict verdict,
    is_dismissed boolean DEFAULT false NOT NULL,
    passage_id bigint,
    score real
);

CREATE UNLOGGED TABLE rate_counters (
    key bytea NOT NULL,
    count integer NOT NULL,
    ends_at timestamp with time zone NOT NULL
);

CREATE VIEW readable_files WITH (security_invoker='true') AS
 SELECT id
   FROM files
  WHERE ((NOT confidential) OR (team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE TABLE synopses (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    file_id text NOT NULL COLLATE pg_catalog."C",
    first_paragraph integer,
    last_paragraph integer,
    text text NOT NULL,
    described text[] NOT NULL,
    stale boolean NOT NULL,
    by_model boolean NOT NULL,
    token_id text COLLATE pg_catalog."C",
    through text,
    last_text text[] DEFAULT '{}'::text[] NOT NULL,
    sealed boolean DEFAULT false NOT NULL
);

CREATE TABLE teams (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    credit_balance integer DEFAULT 0 NOT NULL,
    ledger_length bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    requires_sso boolean DEFAULT false NOT NULL,
    domain text,
    warn_below integer DEFAULT 20 NOT NULL,
    was_warned boolean DEFAULT false NOT NULL,
    answers_enabled boolean DEFAULT false NOT NULL,
    CONSTRAINT teams_balance_is_not_negative CHECK ((credit_balance >= 0))
);

CREATE TABLE threads (
    team_id text NOT NULL COLLATE pg_catalog."C",
    book_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    file_id text NOT NULL COLLATE pg_catalog."C",
    quote text NOT NULL,
    written_in integer NOT NULL,
    start integer NOT NULL,
    stop integer NOT NULL,
    paragraph integer NOT NULL,
    is_gone boolean DEFAULT false NOT NULL,
    resolved boolean DEFAULT false NOT NULL,
    sealed boolean DEFAULT false NOT NULL
);

CREATE TABLE users (
    id text NOT NULL COLLATE pg_catalog."C",
    email text NOT NULL,
    is_operator boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    name text,
    language text,
    is_proved boolean DEFAULT false NOT NULL,
    is_disabled boolean DEFAULT false NOT NULL
);

CREATE VIEW versions_just_written WITH (security_invoker='true') AS
 SELECT team_id,
    book_id,
    file_id,
    since,
    until,
    path,
    reading_order,
    written_in
   FROM file_versions
  WHERE ((until IS NULL) AND (xmin = (pg_current_xact_id())::xid));

CREATE VIEW writable_books WITH (security_invoker='true') AS
 SELECT id
   FROM books
  WHERE (team_id = ANY (( SELECT my_teams('WRITER'::team_role) AS my_teams)::text[]));

CREATE VIEW writable_files WITH (security_invoker='true') AS
 SELECT id
   FROM files
  WHERE ((book_id IN ( SELECT writable_books.id
           FROM writable_books)) AND ((NOT confidential) OR (team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[]))));

ALTER TABLE ONLY pgqueuer ALTER COLUMN id SET DEFAULT nextval('pgqueuer_id_seq'::regclass);

ALTER TABLE ONLY pgqueuer_schedules ALTER COLUMN id SET DEFAULT nextval('pgqueuer_schedules_id_seq'::regclass);

ALTER TABLE ONLY pgqueuer_statistics ALTER COLUMN id SET DEFAULT nextval('pgqueuer_statistics_id_seq'::regclass);

ALTER TABLE ONLY access_tokens
    ADD CONSTRAINT access_tokens_pkey PRIMARY KEY (id);

ALTER TABLE ONLY access_tokens
    ADD CONSTRAINT access_tokens_secret_hash_key UNIQUE (secret_hash);

ALTER TABLE ONLY account_links
    ADD CONSTRAINT account_links_pkey PRIMARY KEY (secret_hash);

ALTER TABLE ONLY alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);

ALTER TABLE ONLY allowances
    ADD CONSTRAINT allowances_pkey PRIMARY KEY (team_id);

ALTER TABLE ONLY audit_events
    ADD CONSTRAINT audit_events_pkey PRIMARY KEY (team_id, id);

ALTER TABLE ONLY auto_synopses
    ADD CONSTRAINT auto_synopses_book_id_key UNIQUE (book_id);

ALTER TABLE ONLY auto_synopses
    ADD CONSTRAINT auto_synopses_pkey PRIMARY KEY (team_id, book_id);

ALTER TABLE ONLY book_groups
    ADD CONSTRAINT book_groups_pkey PRIMARY KEY (team_id, book_id, group_id);

ALTER TABLE ONLY book_indexes
    ADD CONSTRAINT book_indexes_book_id_key UNIQUE (book_id);

ALTER TABLE ONLY book_indexes
    ADD CONSTRAINT book_indexes_pkey PRIMARY KEY (team_id, book_id);

ALTER TABLE ONLY book_members
    ADD CONSTRAINT book_members_pkey PRIMARY KEY (team_id, book_id, user_id);

ALTER TABLE ONLY books
    ADD CONSTRAINT books_id_key UNIQUE (id);

ALTER TABLE ONLY books
    ADD CONSTRAINT books_pkey PRIMARY KEY (team_id, id);

ALTER TABLE ONLY comments
    ADD CONSTRAINT comments_id_key UNIQUE (id);

ALTER TABLE ONLY comments
    ADD CONSTRAINT comments_pkey PRIMARY KEY (team_id, book_id, thread_id, id);

ALTER TABLE ONLY commits
    ADD CONSTRAINT commits_id_key UNIQUE (id);

ALTER TABLE ONLY commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (team_id, book_id, number);

ALTER TABLE ONLY contents
    ADD CONSTRAINT contents_pkey PRIMARY KEY (team_id, book_id, file_id, written_in);

ALTER TABLE ONLY departures
    ADD CONSTRAINT departures_pkey PRIMARY KEY (team_id, address_hash);

ALTER TABLE ONLY draft_counters
    ADD CONSTRAINT draft_counters_pkey PRIMARY KEY (team_id, book_id, user_id);

ALTER TABLE ONLY drafts
    ADD CONSTRAINT drafts_id_key UNIQUE (id);

ALTER TABLE ONLY drafts
    ADD CONSTRAINT drafts_pkey PRIMARY KEY (team_id, book_id, id);

ALTER TABLE ONLY drafts
    ADD CONSTRAINT drafts_user_id_file_id_key UNIQUE (user_id, file_id);

ALTER TABLE ONLY embedding_models
    ADD CONSTRAINT embedding_models_pkey PRIMARY KEY (id);

ALTER TABLE ONLY expiring_credits
    ADD CONSTRAINT expiring_credits_pkey PRIMARY KEY (team_id, expires_at);

ALTER TABLE ONLY file_versions
    ADD CONSTRAINT file_versions_pkey PRIMARY KEY (team_id, book_id, file_id, since);

ALTER TABLE ONLY files
    ADD CONSTRAINT files_id_confidential_key UNIQUE (id, confidential);

ALTER TABLE ONLY files
    ADD CONSTRAINT files_id_key UNIQUE (id);

ALTER TABLE ONLY files
    ADD CONSTRAINT files_pkey PRIMARY KEY (team_id, book_id, id);

ALTER TABLE ONLY fingerprints
    ADD CONSTRAINT fingerprints_pkey PRIMARY KEY (team_id, book_id, file_id);

ALTER TABLE ONLY form_receipts
    ADD CONSTRAINT form_receipts_pkey PRIMARY KEY (key);

ALTER TABLE ONLY found_files
    ADD CONSTRAINT found_files_pkey PRIMARY KEY (team_id, book_id, file_id);

ALTER TABLE ONLY group_members
    ADD CONSTRAINT group_members_pkey PRIMARY KEY (team_id, group_id, user_id);

ALTER TABLE ONLY groups
    ADD CONSTRAINT groups_id_key UNIQUE (id);

ALTER TABLE ONLY groups
    ADD CONSTRAINT groups_pkey PRIMARY KEY (team_id, id);

ALTER TABLE ONLY groups
    ADD CONSTRAINT groups_team_id_name_key UNIQUE (team_id, name);

ALTER TABLE ONLY idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (team_id, user_id, key);

ALTER TABLE ONLY identities
    ADD CONSTRAINT identities_pkey PRIMARY KEY (issuer, subject);

ALTER TABLE ONLY identities
    ADD CONSTRAINT identities_user_id_issuer_key UNIQUE (user_id, issuer);

ALTER TABLE ONLY imported_files
    ADD CONSTRAINT imported_files_pkey PRIMARY KEY (team_id, book_id, file_id, id);

ALTER TABLE ONLY index_snapshots
    ADD CONSTRAINT index_snapshots_book_id_key UNIQUE (book_id);

ALTER TABLE ONLY index_snapshots
    ADD CONSTRAINT index_snapshots_pkey PRIMARY KEY (team_id, book_id);

ALTER TABLE ONLY invitations
    ADD CONSTRAINT invitations_id_key UNIQUE (id);

ALTER TABLE ONLY invitations
    ADD CONSTRAINT invitations_mailed_hash_key UNIQUE (mailed_hash);

ALTER TABLE ONLY invitations
    ADD CONSTRAINT invitations_pkey PRIMARY KEY (team_id, id);

ALTER TABLE ONLY invitations
    ADD CONSTRAINT invitations_secret_hash_key UNIQUE (secret_hash);

ALTER TABLE ONLY ledger_entries
    ADD CONSTRAINT ledger_entries_id_key UNIQUE (id);

ALTER TABLE ONLY ledger_entries
    ADD CONSTRAINT ledger_entries_pkey PRIMARY KEY (team_id, number);

ALTER TABLE ONLY memberships
    ADD CONSTRAINT memberships_pkey PRIMARY KEY (team_id, user_id);

ALTER TABLE ONLY names
    ADD CONSTRAINT names_pkey PRIMARY KEY (team_id, book_id, id);

ALTER TABLE ONLY notes
    ADD CONSTRAINT notes_id_key UNIQUE (id);

ALTER TABLE ONLY notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (team_id, book_id, id);

ALTER TABLE ONLY oauth_clients
    ADD CONSTRAINT oauth_clients_pkey PRIMARY KEY (id);

ALTER TABLE ONLY oauth_grants
    ADD CONSTRAINT oauth_grants_code_hash_key UNIQUE (code_hash);

ALTER TABLE ONLY oauth_grants
    ADD CONSTRAINT oauth_grants_family_hash_key UNIQUE (family_hash);

ALTER TABLE ONLY oauth_grants
    ADD CONSTRAINT oauth_grants_pkey PRIMARY KEY (token_id);

ALTER TABLE ONLY pages_read
    ADD CONSTRAINT pages_read_pkey PRIMARY KEY (team_id, book_id, file_id, token_id, written_in, page);

ALTER TABLE ONLY passages
    ADD CONSTRAINT passages_pkey PRIMARY KEY (team_id, book_id, id);

ALTER TABLE ONLY passwords
    ADD CONSTRAINT passwords_pkey PRIMARY KEY (user_id);

ALTER TABLE ONLY pgqueuer_log
    ADD CONSTRAINT pgqueuer_log_pkey PRIMARY KEY (id);

ALTER TABLE ONLY pgqueuer
    ADD CONSTRAINT pgqueuer_pkey PRIMARY KEY (id);

ALTER TABLE ONLY pgqueuer_schedules
    ADD CONSTRAINT pgqueuer_schedules_expression_entrypoint_key UNIQUE (expression, entrypoint);

ALTER TABLE ONLY pgqueuer_schedules
    ADD CONSTRAINT pgqueuer_schedules_pkey PRIMARY KEY (id);

ALTER TABLE ONLY pgqueuer_statistics
    ADD CONSTRAINT pgqueuer_statistics_pkey PRIMARY KEY (id);

ALTER TABLE ONLY pieces
    ADD CONSTRAINT pieces_pkey PRIMARY KEY (team_id, book_id, passage_id, start, stop);

ALTER TABLE ONLY purges
    ADD CONSTRAINT purges_pkey PRIMARY KEY (book_id, number);

ALTER TABLE ONLY question_keeping
    ADD CONSTRAINT question_keeping_pkey PRIMARY KEY (team_id);

ALTER TABLE ONLY questions
    ADD CONSTRAINT questions_pkey PRIMARY KEY (team_id, id);

ALTER TABLE ONLY rate_counters
    ADD CONSTRAINT rate_counters_pkey PRIMARY KEY (key);

ALTER TABLE ONLY synopses
    ADD CONSTRAINT synopses_id_key UNIQUE (id);

ALTER TABLE ONLY synopses
    ADD CONSTRAINT synopses_pkey PRIMARY KEY (team_id, book_id, id);

ALTER TABLE ONLY teams
    ADD CONSTRAINT teams_pkey PRIMARY KEY (id);

ALTER TABLE ONLY threads
    ADD CONSTRAINT threads_id_key UNIQUE (id);

ALTER TABLE ONLY threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (team_id, book_id, id);

ALTER TABLE ONLY users
    ADD CONSTRAINT users_email_key UNIQUE (email);

ALTER TABLE ONLY users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);

CREATE INDEX access_tokens_client_id_idx ON access_tokens USING btree (client_id);

CREATE INDEX access_tokens_user_id_idx ON access_tokens USING btree (user_id);

CREATE INDEX account_links_user_id_idx ON account_links USING btree (user_id);

CREATE INDEX audit_events_actor_id_idx ON audit_events USING btree (actor_id);

CREATE INDEX auto_synopses_due_at_idx ON auto_synopses USING btree (due_at);

CREATE INDEX book_groups_group_id_idx ON book_groups USING btree (group_id);

CREATE INDEX book_members_user_id_idx ON book_members USING btree (user_id);

CREATE INDEX books_created_by_idx ON books USING btree (created_by);

CREATE INDEX comments_author_id_idx ON comments USING btree (author_id);

CREATE INDEX comments_book_id_created_at_idx ON comments USING btree (book_id, created_at);

CREATE INDEX comments_thread_id_id_idx ON comments USING btree (thread_id, id);

CREATE INDEX commits_author_id_idx ON commits USING btree (author_id);

CREATE INDEX commits_book_id_number_idx ON commits USING btree (book_id, number);

CREATE INDEX contents_team_id_bytes_idx ON contents USING btree (team_id, bytes);

CREATE INDEX drafts_book_id_user_id_idx ON drafts USING btree (book_id, user_id);

CREATE INDEX file_versions_book_id_path_idx ON file_versions USING btree (book_id, path);

CREATE INDEX file_versions_file_id_idx ON file_versions USING btree (file_id);

CREATE UNIQUE INDEX file_versions_present_path_key ON file_versions USING btree (book_id, path) WHERE (until IS NULL);

CREATE INDEX group_members_user_id_idx ON group_members USING btree (user_id);

CREATE INDEX idempotency_keys_created_at_idx ON idempotency_keys USING btree (created_at);

CREATE INDEX imported_files_user_id_idx ON imported_files USING btree (user_id);

CREATE INDEX ledger_entries_team_id_created_at_idx ON ledger_entries USING btree (team_id, created_at);

CREATE INDEX memberships_user_id_idx ON memberships USING btree (user_id);

CREATE INDEX names_book_id_id_idx ON names USING btree (book_id, id);

CREATE INDEX notes_author_id_idx ON notes USING btree (author_id);

CREATE INDEX notes_book_id_id_idx ON notes USING btree (book_id, id);

CREATE INDEX pages_read_token_id_idx ON pages_read USING btree (token_id);

CREATE INDEX passages_earlier_idx ON passages USING btree (book_id) WHERE (until > 0);

CREATE INDEX passages_file_id_until_idx ON passages USING btree (file_id, until);

CREATE INDEX passages_outdated_idx ON passages USING btree (team_id, file_id) WHERE (outdated AND (until IS NULL));

CREATE INDEX passages_synopsis_idx ON passages USING btree (synopsis_id) WHERE (synopsis_id IS NOT NULL);

CREATE INDEX pgqueuer_ep_ea_idx ON pgqueuer USING btree (entrypoint, execute_after) WHERE (status = 'queued'::pgqueuer_status);

CREATE INDEX pgqueuer_ep_prio_id_idx ON pgqueuer USING btree (entrypoint, priority DESC, id) WHERE (status = 'queued'::pgqueuer_status);

CREATE INDEX pgqueuer_log_created ON pgqueuer_log USING btree (created);

CREATE INDEX pgqueuer_log_job_id_status ON pgqueuer_log USING btree (job_id, created DESC);

CREATE INDEX pgqueuer_log_not_aggregated ON pgqueuer_log USING btree ((1)) WHERE (NOT aggregated);

CREATE INDEX pgqueuer_log_status ON pgqueuer_log USING btree (status);

CREATE INDEX pgqueuer_picked_heartbeat_idx ON pgqueuer USING btree (heartbeat) WHERE (status = 'picked'::pgqueuer_status);

CREATE UNIQUE INDEX pgqueuer_picked_slot_idx ON pgqueuer USING btree (entrypoint, slot) WHERE ((status = 'picked'::pgqueuer_status) AND (slot IS NOT NULL));

CREATE INDEX pgqueuer_priority_id_id1_idx ON pgqueuer USING btree (priority, id DESC) INCLUDE (id) WHERE (status = 'queued'::pgqueuer_status);

CREATE INDEX pgqueuer_queue_manager_id_idx ON pgqueuer USING btree (queue_manager_id) WHERE (queue_manager_id IS NOT NULL);

CREATE UNIQUE INDEX pgqueuer_statistics_unique_count ON pgqueuer_statistics USING btree (priority, date_trunc('sec'::text, timezone('UTC'::text, created)), status, entrypoint);

CREATE UNIQUE INDEX pgqueuer_unique_dedupe_key ON pgqueuer USING btree (dedupe_key) WHERE ((status = ANY (ARRAY['queued'::pgqueuer_status, 'picked'::pgqueuer_status])) AND (dedupe_key IS NOT NULL));

CREATE INDEX pgqueuer_updated_id_id1_idx ON pgqueuer USING btree (updated, id DESC) INCLUDE (id) WHERE (status = 'picked'::pgqueuer_status);

CREATE INDEX pieces_book_id_present_model_id_passage_id_idx ON pieces USING btree (book_id, present, model_id, passage_id);

CREATE INDEX pieces_book_id_revision_idx ON pieces USING btree (book_id, revision);

CREATE INDEX pieces_digest_model_id_idx ON pieces USING btree (digest, model_id);

CREATE INDEX pieces_earlier_idx ON pieces USING btree (book_id) WHERE (earlier_embedding IS NOT NULL);

CREATE INDEX pieces_refused_idx ON pieces USING btree (book_id, model_id) WHERE ((embedding IS NULL) AND (model_id <> 0));

CREATE INDEX synopses_file_id_first_paragraph_idx ON synopses USING btree (file_id, first_paragraph);

CREATE INDEX teams_domain_idx ON teams USING btree (domain);

CREATE INDEX threads_book_id_id_idx ON threads USING btree (book_id, id);

CREATE INDEX threads_file_id_id_idx ON threads USING btree (file_id, id);

CREATE TRIGGER audit BEFORE INSERT OR DELETE ON access_tokens FOR EACH ROW EXECUTE FUNCTION audit_token();

CREATE TRIGGER audit AFTER INSERT OR DELETE ON auto_synopses FOR EACH ROW EXECUTE FUNCTION audit_auto_synopses();

CREATE TRIGGER audit AFTER INSERT OR DELETE ON book_groups FOR EACH ROW EXECUTE FUNCTION audit_group();

CREATE TRIGGER audit AFTER INSERT OR DELETE ON book_members FOR EACH ROW EXECUTE FUNCTION audit_book_member();

CREATE TRIGGER audit AFTER DELETE OR UPDATE OF title, restricted ON books FOR EACH ROW EXECUTE FUNCTION audit_book();

CREATE CONSTRAINT TRIGGER audit AFTER UPDATE OF until ON file_versions DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit_file_deletion();

CREATE TRIGGER audit AFTER INSERT OR UPDATE OF confidential ON files FOR EACH ROW EXECUTE FUNCTION audit_mark();

CREATE TRIGGER audit AFTER INSERT OR DELETE ON group_members FOR EACH ROW EXECUTE FUNCTION audit_group();

CREATE TRIGGER audit AFTER INSERT OR DELETE OR UPDATE ON groups FOR EACH ROW EXECUTE FUNCTION audit_group();

CREATE TRIGGER audit AFTER INSERT OR DELETE ON invitations FOR EACH ROW EXECUTE FUNCTION audit_invitation();

CREATE TRIGGER audit AFTER INSERT ON ledger_entries FOR EACH ROW WHEN ((new.kind = 'GRANT'::entry_kind)) EXECUTE FUNCTION audit_grant();

CREATE TRIGGER audit AFTER INSERT OR DELETE OR UPDATE ON memberships FOR EACH ROW EXECUTE FUNCTION audit_membership();

CREATE TRIGGER audit AFTER INSERT OR DELETE OR UPDATE ON question_keeping FOR EACH ROW EXECUTE FUNCTION audit_question_keeping();

CREATE TRIGGER audit AFTER UPDATE OF name ON teams FOR EACH ROW EXECUTE FUNCTION audit_team();

CREATE TRIGGER audit_answers AFTER UPDATE OF answers_enabled ON teams FOR EACH ROW WHEN ((old.answers_enabled <> new.answers_enabled)) EXECUTE FUNCTION audit_answers();

CREATE TRIGGER drop_drafts AFTER UPDATE OF email ON users FOR EACH ROW WHEN ((new.email = (new.id || '@deleted.invalid'::text))) EXECUTE FUNCTION drop_drafts();

CREATE TRIGGER drop_empty_thread AFTER DELETE ON comments FOR EACH ROW EXECUTE FUNCTION drop_empty_thread();

CREATE TRIGGER drop_passages BEFORE UPDATE OF confidential ON files FOR EACH ROW WHEN (new.confidential) EXECUTE FUNCTION drop_passages();

CREATE TRIGGER drop_passages_of_sealed BEFORE UPDATE OF sealed_before ON files FOR EACH ROW WHEN ((new.sealed_before < old.sealed_before)) EXECUTE FUNCTION drop_passages();

CREATE TRIGGER drop_snapshots AFTER UPDATE OF erasures ON book_indexes FOR EACH ROW WHEN ((new.erasures <> old.erasures)) EXECUTE FUNCTION drop_snapshots();

CREATE TRIGGER drop_stale_invitations AFTER DELETE OR UPDATE OF role ON memberships FOR EACH ROW EXECUTE FUNCTION drop_stale_invitations();

CREATE TRIGGER guard_book BEFORE UPDATE OF title, restricted ON books FOR EACH ROW EXECUTE FUNCTION guard_book();

CREATE TRIGGER guard_cap BEFORE UPDATE OF weekly_cap ON memberships FOR EACH ROW EXECUTE FUNCTION guard_cap();

CREATE TRIGGER guard_owners BEFORE UPDATE OF role ON memberships FOR EACH ROW EXECUTE FUNCTION guard_owners();

CREATE TRIGGER inherit_vouching BEFORE INSERT ON access_tokens FOR EACH ROW EXECUTE FUNCTION inherit_vouching();

CREATE TRIGGER keep_an_owner AFTER DELETE OR UPDATE OF role ON memberships FOR EACH ROW WHEN ((old.role = 'OWNER'::team_role)) EXECUTE FUNCTION keep_an_owner();

CREATE TRIGGER keep_names BEFORE DELETE ON books FOR EACH ROW EXECUTE FUNCTION keep_names();

CREATE TRIGGER open_history AFTER UPDATE OF sealed_before ON files FOR EACH ROW WHEN ((new.sealed_before = 0)) EXECUTE FUNCTION open_history();

CREATE TRIGGER pay_for_synopsis BEFORE INSERT ON ledger_entries FOR EACH ROW WHEN (((new.kind)::text = 'SYNOPSIS'::text)) EXECUTE FUNCTION pay_for_synopsis();

CREATE TRIGGER post_entry BEFORE INSERT ON ledger_entries FOR EACH ROW EXECUTE FUNCTION post_entry();

CREATE TRIGGER record_departure AFTER DELETE ON memberships FOR EACH ROW EXECUTE FUNCTION record_departure();

CREATE TRIGGER record_token BEFORE INSERT ON comments FOR EACH ROW EXECUTE FUNCTION record_token();

CREATE TRIGGER record_token BEFORE INSERT ON commits FOR EACH ROW EXECUTE FUNCTION record_token();

CREATE TRIGGER record_token BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION record_token();

CREATE TRIGGER record_token BEFORE INSERT ON synopses FOR EACH ROW EXECUTE FUNCTION record_token();

CREATE TRIGGER refuse_disabled BEFORE INSERT ON access_tokens FOR EACH ROW EXECUTE FUNCTION refuse_disabled();

CREATE TRIGGER resume_auto_synopses AFTER INSERT ON ledger_entries FOR EACH ROW WHEN ((new.kind = 'GRANT'::entry_kind)) EXECUTE FUNCTION resume_auto_synopses();

CREATE TRIGGER revoke_tokens AFTER UPDATE OF is_disabled ON users FOR EACH ROW WHEN (new.is_disabled) EXECUTE FUNCTION revoke_tokens();

CREATE TRIGGER seal_threads AFTER UPDATE OF sealed_before ON files FOR EACH ROW WHEN ((new.sealed_before > old.sealed_before)) EXECUTE FUNCTION seal_threads();

CREATE TRIGGER tg_pgqueuer_changed AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON pgqueuer FOR EACH STATEMENT EXECUTE FUNCTION fn_pgqueuer_changed();

CREATE TRIGGER touch_book BEFORE UPDATE OF title, head_number ON books FOR EACH ROW EXECUTE FUNCTION touch_book();

ALTER TABLE ONLY access_tokens
    ADD CONSTRAINT access_tokens_client_id_fkey FOREIGN KEY (client_id) REFERENCES oauth_clients(id) ON DELETE CASCADE;

ALTER TABLE ONLY access_tokens
    ADD CONSTRAINT access_tokens_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE;

ALTER TABLE ONLY account_links
    ADD CONSTRAINT account_links_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE;

ALTER TABLE ONLY allowances
    ADD CONSTRAINT allowances_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY audit_events
    ADD CONSTRAINT audit_events_actor_id_fkey FOREIGN KEY (actor_id) REFERENCES users(id);

ALTER TABLE ONLY audit_events
    ADD CONSTRAINT audit_events_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY auto_synopses
    ADD CONSTRAINT auto_synopses_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY book_groups
    ADD CONSTRAINT book_groups_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY book_groups
    ADD CONSTRAINT book_groups_team_id_group_id_fkey FOREIGN KEY (team_id, group_id) REFERENCES groups(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY book_indexes
    ADD CONSTRAINT book_indexes_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY book_members
    ADD CONSTRAINT book_members_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY book_members
    ADD CONSTRAINT book_members_team_id_user_id_fkey FOREIGN KEY (team_id, user_id) REFERENCES memberships(team_id, user_id) ON DELETE CASCADE;

ALTER TABLE ONLY books
    ADD CONSTRAINT books_created_by_fkey FOREIGN KEY (created_by) REFERENCES users(id);

ALTER TABLE ONLY books
    ADD CONSTRAINT books_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY comments
    ADD CONSTRAINT comments_author_id_fkey FOREIGN KEY (author_id) REFERENCES users(id);

ALTER TABLE ONLY comments
    ADD CONSTRAINT comments_team_id_book_id_thread_id_fkey FOREIGN KEY (team_id, book_id, thread_id) REFERENCES threads(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY commits
    ADD CONSTRAINT commits_author_id_fkey FOREIGN KEY (author_id) REFERENCES users(id);

ALTER TABLE ONLY commits
    ADD CONSTRAINT commits_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY contents
    ADD CONSTRAINT contents_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY departures
    ADD CONSTRAINT departures_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY draft_counters
    ADD CONSTRAINT draft_counters_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY draft_counters
    ADD CONSTRAINT draft_counters_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id);

ALTER TABLE ONLY drafts
    ADD CONSTRAINT drafts_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY drafts
    ADD CONSTRAINT drafts_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY drafts
    ADD CONSTRAINT drafts_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id);

ALTER TABLE ONLY expiring_credits
    ADD CONSTRAINT expiring_credits_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY file_versions
    ADD CONSTRAINT file_versions_content_fkey FOREIGN KEY (team_id, book_id, file_id, written_in) REFERENCES contents(team_id, book_id, file_id, written_in) ON DELETE CASCADE;

ALTER TABLE ONLY file_versions
    ADD CONSTRAINT file_versions_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY files
    ADD CONSTRAINT files_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY fingerprints
    ADD CONSTRAINT fingerprints_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED;

ALTER TABLE ONLY found_files
    ADD CONSTRAINT found_files_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY found_files
    ADD CONSTRAINT found_files_team_id_fkey FOREIGN KEY (team_id) REFERENCES question_keeping(team_id) ON DELETE CASCADE;

ALTER TABLE ONLY group_members
    ADD CONSTRAINT group_members_team_id_group_id_fkey FOREIGN KEY (team_id, group_id) REFERENCES groups(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY group_members
    ADD CONSTRAINT group_members_team_id_user_id_fkey FOREIGN KEY (team_id, user_id) REFERENCES memberships(team_id, user_id) ON DELETE CASCADE;

ALTER TABLE ONLY groups
    ADD CONSTRAINT groups_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY idempotency_keys
    ADD CONSTRAINT idempotency_keys_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY idempotency_keys
    ADD CONSTRAINT idempotency_keys_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id);

ALTER TABLE ONLY identities
    ADD CONSTRAINT identities_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE;

ALTER TABLE ONLY imported_files
    ADD CONSTRAINT imported_files_content_fkey FOREIGN KEY (team_id, book_id, file_id, written_in) REFERENCES contents(team_id, book_id, file_id, written_in) ON DELETE CASCADE;

ALTER TABLE ONLY imported_files
    ADD CONSTRAINT imported_files_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id);

ALTER TABLE ONLY index_snapshots
    ADD CONSTRAINT index_snapshots_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY invitations
    ADD CONSTRAINT invitations_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY invitations
    ADD CONSTRAINT invitations_team_id_invited_by_fkey FOREIGN KEY (team_id, invited_by) REFERENCES memberships(team_id, user_id) ON DELETE CASCADE;

ALTER TABLE ONLY ledger_entries
    ADD CONSTRAINT ledger_entries_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY ledger_entries
    ADD CONSTRAINT ledger_entries_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id);

ALTER TABLE ONLY memberships
    ADD CONSTRAINT memberships_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY memberships
    ADD CONSTRAINT memberships_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id);

ALTER TABLE ONLY names
    ADD CONSTRAINT names_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY notes
    ADD CONSTRAINT notes_author_id_fkey FOREIGN KEY (author_id) REFERENCES users(id);

ALTER TABLE ONLY notes
    ADD CONSTRAINT notes_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY oauth_grants
    ADD CONSTRAINT oauth_grants_token_id_fkey FOREIGN KEY (token_id) REFERENCES access_tokens(id) ON DELETE CASCADE;

ALTER TABLE ONLY pages_read
    ADD CONSTRAINT pages_read_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY pages_read
    ADD CONSTRAINT pages_read_token_id_fkey FOREIGN KEY (token_id) REFERENCES access_tokens(id) ON DELETE CASCADE;

ALTER TABLE ONLY passages
    ADD CONSTRAINT passages_file_id_confidential_fkey FOREIGN KEY (file_id, confidential) REFERENCES files(id, confidential);

ALTER TABLE ONLY passages
    ADD CONSTRAINT passages_synopsis_id_fkey FOREIGN KEY (synopsis_id) REFERENCES synopses(id) ON DELETE CASCADE;

ALTER TABLE ONLY passages
    ADD CONSTRAINT passages_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY passwords
    ADD CONSTRAINT passwords_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE;

ALTER TABLE ONLY pieces
    ADD CONSTRAINT pieces_team_id_book_id_passage_id_fkey FOREIGN KEY (team_id, book_id, passage_id) REFERENCES passages(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY question_keeping
    ADD CONSTRAINT question_keeping_team_id_fkey FOREIGN KEY (team_id) REFERENCES teams(id) ON DELETE CASCADE;

ALTER TABLE ONLY questions
    ADD CONSTRAINT questions_team_id_book_id_fkey FOREIGN KEY (team_id, book_id) REFERENCES books(team_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY questions
    ADD CONSTRAINT questions_team_id_fkey FOREIGN KEY (team_id) REFERENCES question_keeping(team_id) ON DELETE CASCADE;

ALTER TABLE ONLY synopses
    ADD CONSTRAINT synopses_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY threads
    ADD CONSTRAINT threads_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id) REFERENCES files(team_id, book_id, id) ON DELETE CASCADE;

ALTER TABLE access_tokens ENABLE ROW LEVEL SECURITY;

ALTER TABLE account_links ENABLE ROW LEVEL SECURITY;

CREATE POLICY add ON books FOR INSERT TO pasaje_app WITH CHECK ((team_id = ANY (( SELECT my_teams('WRITER'::team_role) AS my_teams)::text[])));

CREATE POLICY add ON commits FOR INSERT TO pasaje_app WITH CHECK (((author_id = ( SELECT caller_id() AS caller_id)) AND (book_id IN ( SELECT writable_books.id
   FROM writable_books))));

CREATE POLICY add ON contents FOR INSERT TO pasaje_app WITH CHECK ((EXISTS ( SELECT
   FROM writable_files w
  WHERE (w.id = contents.file_id))));

CREATE POLICY add ON file_versions FOR INSERT TO pasaje_app WITH CHECK ((EXISTS ( SELECT
   FROM writable_files w
  WHERE (w.id = file_versions.file_id))));

CREATE POLICY add ON files FOR INSERT TO pasaje_app WITH CHECK (((book_id IN ( SELECT writable_books.id
   FROM writable_books)) AND ((NOT confidential) OR (team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])))));

CREATE POLICY add ON imported_files FOR INSERT TO pasaje_app WITH CHECK (((user_id = ( SELECT caller_id() AS caller_id)) AND (EXISTS ( SELECT
   FROM writable_files w
  WHERE (w.id = imported_files.file_id)))));

CREATE POLICY add ON passages FOR INSERT TO pasaje_app WITH CHECK ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

CREATE POLICY add ON pieces FOR INSERT TO pasaje_app WITH CHECK ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

ALTER TABLE alembic_version ENABLE ROW LEVEL SECURITY;

ALTER TABLE allowances ENABLE ROW LEVEL SECURITY;

ALTER TABLE audit_events ENABLE ROW LEVEL SECURITY;

ALTER TABLE auto_synopses ENABLE ROW LEVEL SECURITY;

ALTER TABLE book_groups ENABLE ROW LEVEL SECURITY;

ALTER TABLE book_indexes ENABLE ROW LEVEL SECURITY;

ALTER TABLE book_members ENABLE ROW LEVEL SECURITY;

ALTER TABLE books ENABLE ROW LEVEL SECURITY;

CREATE POLICY change ON books FOR UPDATE TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('WRITER'::team_role) AS my_teams)::text[])));

CREATE POLICY change ON memberships FOR UPDATE TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY change ON passages FOR UPDATE TO pasaje_app USING ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

CREATE POLICY change ON pieces FOR UPDATE TO pasaje_app USING ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

CREATE POLICY charge ON ledger_entries FOR INSERT TO pasaje_app WITH CHECK ((((kind)::text = ANY (ARRAY['SEARCH'::text, 'ANSWER'::text])) AND (user_id = ( SELECT caller_id() AS caller_id)) AND (team_id = ANY (( SELECT my_teams() AS my_teams)::text[]))));

CREATE POLICY closed ON alembic_version USING (false);

CREATE POLICY closed ON fingerprints USING (false);

CREATE POLICY closed ON pgqueuer_schedules USING (false);

ALTER TABLE comments ENABLE ROW LEVEL SECURITY;

ALTER TABLE commits ENABLE ROW LEVEL SECURITY;

CREATE POLICY consent ON oauth_grants FOR INSERT TO pasaje_app WITH CHECK ((token_id IN ( SELECT access_tokens.id
   FROM access_tokens
  WHERE ((access_tokens.client_id IS NOT NULL) AND (access_tokens.user_id = ( SELECT caller_with_full_access() AS caller_with_full_access))))));

ALTER TABLE contents ENABLE ROW LEVEL SECURITY;

CREATE POLICY decide ON question_keeping TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('OWNER'::team_role) AS my_teams)::text[])));

ALTER TABLE departures ENABLE ROW LEVEL SECURITY;

ALTER TABLE draft_counters ENABLE ROW LEVEL SECURITY;

ALTER TABLE drafts ENABLE ROW LEVEL SECURITY;

ALTER TABLE embedding_models ENABLE ROW LEVEL SECURITY;

CREATE POLICY enqueue ON pgqueuer TO pasaje_app USING ((EXISTS ( SELECT
   FROM books
  WHERE (books.id = split_part(pgqueuer.dedupe_key, ' '::text, 1)))));

CREATE POLICY enqueue ON pgqueuer_log FOR INSERT TO pasaje_app WITH CHECK (((status = 'queued'::pgqueuer_status) AND (( SELECT caller_id() AS caller_id) IS NOT NULL)));

ALTER TABLE expiring_credits ENABLE ROW LEVEL SECURITY;

ALTER TABLE file_versions ENABLE ROW LEVEL SECURITY;

ALTER TABLE files ENABLE ROW LEVEL SECURITY;

ALTER TABLE fingerprints ENABLE ROW LEVEL SECURITY;

CREATE POLICY forgive ON rate_counters TO pasaje_sign_in USING (true);

ALTER TABLE form_receipts ENABLE ROW LEVEL SECURITY;

ALTER TABLE found_files ENABLE ROW LEVEL SECURITY;

ALTER TABLE group_members ENABLE ROW LEVEL SECURITY;

ALTER TABLE groups ENABLE ROW LEVEL SECURITY;

ALTER TABLE idempotency_keys ENABLE ROW LEVEL SECURITY;

ALTER TABLE identities ENABLE ROW LEVEL SECURITY;

CREATE POLICY imported ON contents AS RESTRICTIVE TO pasaje_app USING (((written_in > 0) OR (importer_id = ( SELECT caller_id() AS caller_id))));

ALTER TABLE imported_files ENABLE ROW LEVEL SECURITY;

CREATE POLICY in_reach ON auto_synopses AS RESTRICTIVE TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY in_reach ON books AS RESTRICTIVE TO pasaje_app USING ((((NOT restricted) OR (team_id = ANY (( SELECT teams_i_oversee() AS teams_i_oversee)::text[])) OR (id = ANY (( SELECT books_that_name_me() AS books_that_name_me)::text[]))) AND COALESCE((id = ANY (( SELECT my_tokens_books() AS my_tokens_books)::text[])), true)));

CREATE POLICY in_reach ON comments AS RESTRICTIVE TO pasaje_app USING ((EXISTS ( SELECT
   FROM threads
  WHERE (threads.id = comments.thread_id))));

CREATE POLICY in_reach ON notes AS RESTRICTIVE TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY in_reach ON synopses AS RESTRICTIVE TO pasaje_worker USING (((EXISTS ( SELECT
   FROM passages
  WHERE (passages.file_id = synopses.file_id))) AND ((book_id IN ( SELECT auto_synopses.book_id
   FROM auto_synopses)) OR (EXISTS ( SELECT
   FROM passages
  WHERE (passages.synopsis_id = synopses.id))))));

CREATE POLICY in_reach ON threads AS RESTRICTIVE TO pasaje_app USING ((EXISTS ( SELECT
   FROM readable_files r
  WHERE (r.id = threads.file_id))));

ALTER TABLE index_snapshots ENABLE ROW LEVEL SECURITY;

CREATE POLICY indexed ON file_versions FOR SELECT TO pasaje_worker USING (((until IS NULL) AND (EXISTS ( SELECT
   FROM passages p
  WHERE (p.file_id = file_versions.file_id)))));

ALTER TABLE invitations ENABLE ROW LEVEL SECURITY;

CREATE POLICY invite ON invitations FOR INSERT TO pasaje_app WITH CHECK (((invited_by = ( SELECT caller_id() AS caller_id)) AND can_appoint(team_id, role)));

CREATE POLICY judge ON questions FOR UPDATE TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY keep ON account_links TO pasaje_sign_in USING (true);

CREATE POLICY keep ON book_indexes TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY keep ON form_receipts TO pasaje_sign_in USING (true);

CREATE POLICY keep ON identities TO pasaje_sign_in USING (true);

CREATE POLICY keep ON oauth_clients TO pasaje_sign_in USING (true);

ALTER TABLE ledger_entries ENABLE ROW LEVEL SECURITY;

CREATE POLICY list ON index_snapshots FOR SELECT TO pasaje_worker USING (true);

CREATE POLICY mail ON invitations FOR UPDATE TO pasaje_sign_in USING ((expires_at > now()));

CREATE POLICY manage ON access_tokens TO pasaje_app USING ((user_id = ( SELECT caller_with_full_access() AS caller_with_full_access)));

CREATE POLICY manage ON auto_synopses TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY manage ON book_groups TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY manage ON book_members TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY manage ON group_members TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY manage ON groups TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY mark ON files FOR UPDATE TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

ALTER TABLE memberships ENABLE ROW LEVEL SECURITY;

ALTER TABLE names ENABLE ROW LEVEL SECURITY;

ALTER TABLE notes ENABLE ROW LEVEL SECURITY;

ALTER TABLE oauth_clients ENABLE ROW LEVEL SECURITY;

ALTER TABLE oauth_grants ENABLE ROW LEVEL SECURITY;

CREATE POLICY only_outdated ON passages AS RESTRICTIVE FOR UPDATE TO pasaje_worker USING (outdated) WITH CHECK (true);

CREATE POLICY only_outdated ON pieces AS RESTRICTIVE FOR DELETE TO pasaje_app, pasaje_worker USING ((EXISTS ( SELECT
   FROM passages p
  WHERE (((p.team_id = pieces.team_id) AND (p.book_id = pieces.book_id) AND (p.id = pieces.passage_id)) AND p.outdated))));

CREATE POLICY only_synopses ON passages AS RESTRICTIVE FOR INSERT TO pasaje_worker WITH CHECK (((synopsis_id IS NOT NULL) AND (until = 0)));

CREATE POLICY only_synopses_or_outdated ON pieces AS RESTRICTIVE FOR INSERT TO pasaje_worker WITH CHECK ((EXISTS ( SELECT
   FROM passages p
  WHERE (((p.team_id = pieces.team_id) AND (p.book_id = pieces.book_id) AND (p.id = pieces.passage_id)) AND ((p.synopsis_id IS NOT NULL) OR p.outdated)))));

CREATE POLICY operate ON allowances TO pasaje_app USING (( SELECT caller_is_operator() AS caller_is_operator));

CREATE POLICY operate ON ledger_entries TO pasaje_app USING (((kind = 'GRANT'::entry_kind) AND (user_id = ( SELECT caller_id() AS caller_id)) AND ( SELECT caller_is_operator() AS caller_is_operator)));

CREATE POLICY own ON draft_counters TO pasaje_app USING (((user_id = ( SELECT caller_id() AS caller_id)) AND (book_id IN ( SELECT writable_books.id
   FROM writable_books))));

CREATE POLICY own ON drafts AS RESTRICTIVE TO pasaje_app USING (((user_id = ( SELECT caller_id() AS caller_id)) AND ((file_id IS NULL) OR (EXISTS ( SELECT
   FROM readable_files r
  WHERE (r.id = drafts.file_id)))) AND ((NOT will_be_confidential) OR (team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[]))) AND ((file_id IS NOT NULL) OR (NOT (EXISTS ( SELECT
   FROM file_versions v
  WHERE ((v.book_id = drafts.book_id) AND (v.path = drafts.saved_path) AND (v.until IS NULL) AND (NOT (EXISTS ( SELECT
           FROM readable_files r
          WHERE (r.id = v.file_id)))))))))));

CREATE POLICY own ON idempotency_keys TO pasaje_app USING (((user_id = ( SELECT caller_id() AS caller_id)) AND ((team_id = ANY (( SELECT my_teams() AS my_teams)::text[])) OR ( SELECT caller_is_operator() AS caller_is_operator))));

CREATE POLICY own ON pages_read TO pasaje_app USING (((token_id = current_setting('pasaje.token'::text, true)) AND (book_id IN ( SELECT writable_books.id
   FROM writable_books))));

ALTER TABLE pages_read ENABLE ROW LEVEL SECURITY;

ALTER TABLE passages ENABLE ROW LEVEL SECURITY;

ALTER TABLE passwords ENABLE ROW LEVEL SECURITY;

ALTER TABLE pgqueuer ENABLE ROW LEVEL SECURITY;

ALTER TABLE pgqueuer_log ENABLE ROW LEVEL SECURITY;

ALTER TABLE pgqueuer_schedules ENABLE ROW LEVEL SECURITY;

ALTER TABLE pgqueuer_statistics ENABLE ROW LEVEL SECURITY;

ALTER TABLE pieces ENABLE ROW LEVEL SECURITY;

ALTER TABLE purges ENABLE ROW LEVEL SECURITY;

ALTER TABLE question_keeping ENABLE ROW LEVEL SECURITY;

ALTER TABLE questions ENABLE ROW LEVEL SECURITY;

ALTER TABLE rate_counters ENABLE ROW LEVEL SECURITY;

CREATE POLICY read ON allowances FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY read ON audit_events FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY read ON auto_synopses FOR SELECT TO pasaje_app USING (true);

CREATE POLICY read ON books FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams() AS my_teams)::text[])));

CREATE POLICY read ON comments FOR SELECT TO pasaje_app USING (true);

CREATE POLICY read ON commits FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY read ON contents FOR SELECT TO pasaje_app USING ((EXISTS ( SELECT
   FROM files
  WHERE ((files.id = contents.file_id) AND (NOT is_confidential(files.confidential, files.sealed_before, files.opened_text, contents.written_in))))));

CREATE POLICY read ON departures FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('OWNER'::team_role) AS my_teams)::text[])));

CREATE POLICY read ON drafts FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY read ON embedding_models FOR SELECT TO pasaje_app USING ((( SELECT caller_id() AS caller_id) IS NOT NULL));

CREATE POLICY read ON expiring_credits FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY read ON file_versions FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY read ON files FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY read ON found_files FOR SELECT TO pasaje_app USING (((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])) AND (day >= ( SELECT first_kept_days.day
   FROM first_kept_days
  WHERE (first_kept_days.team_id = found_files.team_id)))));

CREATE POLICY read ON imported_files FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

CREATE POLICY read ON index_snapshots FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY read ON invitations FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY read ON ledger_entries FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY read ON memberships FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams() AS my_teams)::text[])));

CREATE POLICY read ON names FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY read ON notes FOR SELECT TO pasaje_app USING (true);

CREATE POLICY read ON passages FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY read ON pieces FOR SELECT TO pasaje_app USING ((book_id IN ( SELECT books.id
   FROM books)));

CREATE POLICY read ON purges FOR SELECT TO pasaje_worker USING (true);

CREATE POLICY read ON question_keeping FOR SELECT TO pasaje_app USING ((team_id = ANY (( SELECT my_teams() AS my_teams)::text[])));

CREATE POLICY read ON questions FOR SELECT TO pasaje_app USING (((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])) AND (day >= ( SELECT first_kept_days.day
   FROM first_kept_days
  WHERE (first_kept_days.team_id = questions.team_id)))));

CREATE POLICY read ON synopses FOR SELECT TO pasaje_app USING ((EXISTS ( SELECT
   FROM readable_files r
  WHERE (r.id = synopses.file_id))));

CREATE POLICY read ON teams FOR SELECT TO pasaje_app USING ((id = ANY (( SELECT my_teams() AS my_teams)::text[])));

CREATE POLICY read ON threads FOR SELECT TO pasaje_app USING (true);

CREATE POLICY read_actors ON users FOR SELECT TO pasaje_app USING ((EXISTS ( SELECT
   FROM audit_events
  WHERE (audit_events.actor_id = users.id))));

CREATE POLICY read_authors ON users FOR SELECT TO pasaje_app USING ((EXISTS ( SELECT
   FROM commits
  WHERE (commits.author_id = users.id))));

CREATE POLICY read_commenters ON users FOR SELECT TO pasaje_app USING (((EXISTS ( SELECT
   FROM comments
  WHERE (comments.author_id = users.id))) OR (EXISTS ( SELECT
   FROM notes
  WHERE (notes.author_id = users.id)))));

CREATE POLICY read_self ON users FOR SELECT TO pasaje_app USING ((id = ( SELECT caller_id() AS caller_id)));

CREATE POLICY read_teammates ON users FOR SELECT TO pasaje_app USING ((EXISTS ( SELECT
   FROM memberships
  WHERE (memberships.user_id = users.id))));

CREATE POLICY remove ON books FOR DELETE TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY remove ON comments FOR DELETE TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY remove ON imported_files FOR DELETE TO pasaje_app USING ((EXISTS ( SELECT
   FROM writable_files w
  WHERE (w.id = imported_files.file_id))));

CREATE POLICY remove ON memberships FOR DELETE TO pasaje_app USING (((user_id = ( SELECT caller_with_full_access() AS caller_with_full_access)) OR can_appoint(team_id, role)));

CREATE POLICY remove ON notes FOR DELETE TO pasaje_app USING ((team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY remove ON pieces FOR DELETE TO pasaje_app USING ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

CREATE POLICY remove ON teams FOR DELETE TO pasaje_app USING ((id = ANY (( SELECT my_teams('OWNER'::team_role) AS my_teams)::text[])));

CREATE POLICY rename ON teams FOR UPDATE TO pasaje_app USING ((id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[])));

CREATE POLICY rename ON users FOR UPDATE TO pasaje_app USING ((id = ( SELECT caller_with_full_access() AS caller_with_full_access)));

CREATE POLICY renew ON access_tokens TO pasaje_sign_in USING ((client_id IS NOT NULL));

CREATE POLICY renew ON oauth_grants TO pasaje_sign_in USING (true);

CREATE POLICY reread ON contents FOR SELECT TO pasaje_worker USING ((EXISTS ( SELECT
   FROM (file_versions v
     JOIN passages p USING (file_id))
  WHERE (((v.file_id = contents.file_id) AND (v.written_in = contents.written_in)) AND (v.until IS NULL) AND p.outdated AND (p.until IS NULL)))));

CREATE POLICY revoke ON invitations FOR DELETE TO pasaje_app USING (can_appoint(team_id, role));

CREATE POLICY sealed ON synopses AS RESTRICTIVE TO pasaje_app USING (((NOT sealed) OR (team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[]))));

CREATE POLICY sealed ON threads AS RESTRICTIVE TO pasaje_app USING (((NOT sealed) OR (team_id = ANY (( SELECT my_teams('ADMIN'::team_role) AS my_teams)::text[]))));

CREATE POLICY sign_in ON access_tokens TO pasaje_sign_in USING ((origin = 'SIGN_IN'::token_origin));

CREATE POLICY sign_in ON invitations FOR SELECT TO pasaje_sign_in USING ((expires_at > now()));

CREATE POLICY sign_in ON passwords TO pasaje_sign_in USING (true);

CREATE POLICY sign_in ON users TO pasaje_sign_in USING (true);

CREATE POLICY sign_out ON access_tokens TO pasaje_app USING ((id = current_setting('pasaje.token'::text, true))) WITH CHECK (false);

CREATE POLICY supersede ON file_versions FOR UPDATE TO pasaje_app USING (((until IS NULL) AND (EXISTS ( SELECT
   FROM writable_files w
  WHERE (w.id = file_versions.file_id))))) WITH CHECK ((until > since));

CREATE POLICY sweep ON access_tokens TO pasaje_worker USING ((((origin = 'SIGN_IN'::token_origin) OR (client_id IS NOT NULL)) AND (expires_at < now())));

CREATE POLICY sweep ON account_links TO pasaje_worker USING ((expires_at < now()));

CREATE POLICY sweep ON form_receipts TO pasaje_worker USING (key_has_lapsed(created_at));

CREATE POLICY sweep ON found_files TO pasaje_worker USING ((day < ( SELECT first_kept_days.day
   FROM first_kept_days
  WHERE (first_kept_days.team_id = found_files.team_id))));

CREATE POLICY sweep ON idempotency_keys TO pasaje_worker USING (key_has_lapsed(created_at));

CREATE POLICY sweep ON oauth_clients TO pasaje_worker USING ((expires_at < now()));

CREATE POLICY sweep ON purges FOR DELETE TO pasaje_worker USING (key_has_lapsed(created_at));

CREATE POLICY sweep ON question_keeping FOR SELECT TO pasaje_worker USING (true);

CREATE POLICY sweep ON questions TO pasaje_worker USING ((day < ( SELECT first_kept_days.day
   FROM first_kept_days
  WHERE (first_kept_days.team_id = questions.team_id))));

CREATE POLICY sweep ON rate_counters TO pasaje_worker USING ((ends_at < now()));

ALTER TABLE synopses ENABLE ROW LEVEL SECURITY;

ALTER TABLE teams ENABLE ROW LEVEL SECURITY;

ALTER TABLE threads ENABLE ROW LEVEL SECURITY;

ALTER TABLE users ENABLE ROW LEVEL SECURITY;

CREATE POLICY wake ON auto_synopses FOR UPDATE TO pasaje_app USING ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

CREATE POLICY work ON auto_synopses TO pasaje_worker USING (true);

CREATE POLICY work ON book_indexes TO pasaje_worker USING (true);

CREATE POLICY work ON embedding_models TO pasaje_worker USING (true);

CREATE POLICY work ON file_versions FOR SELECT TO pasaje_worker USING (((team_id = ( SELECT current_setting('pasaje.team'::text, true) AS current_setting)) AND (book_id IN ( SELECT auto_synopses.book_id
   FROM auto_synopses))));

CREATE POLICY work ON index_snapshots TO pasaje_worker USING ((team_id = ( SELECT current_setting('pasaje.team'::text, true) AS current_setting)));

CREATE POLICY work ON ledger_entries FOR INSERT TO pasaje_worker WITH CHECK ((((kind)::text = 'SYNOPSIS'::text) AND (user_id IS NULL) AND (team_id = ( SELECT current_setting('pasaje.team'::text, true) AS current_setting)) AND ((team_id, book_id) IN ( SELECT auto_synopses.team_id,
    auto_synopses.book_id
   FROM auto_synopses))));

CREATE POLICY work ON passages TO pasaje_worker USING ((team_id = ( SELECT current_setting('pasaje.team'::text, true) AS current_setting)));

CREATE POLICY work ON pgqueuer TO pasaje_worker USING (true);

CREATE POLICY work ON pgqueuer_log TO pasaje_worker USING (true);

CREATE POLICY work ON pgqueuer_statistics TO pasaje_worker USING (true);

CREATE POLICY work ON pieces TO pasaje_worker USING ((team_id = ( SELECT current_setting('pasaje.team'::text, true) AS current_setting)));

CREATE POLICY work ON synopses TO pasaje_worker USING ((by_model AND (book_id IN ( SELECT auto_synopses.book_id
   FROM auto_synopses))));

CREATE POLICY work_from ON synopses FOR SELECT TO pasaje_worker USING (true);

CREATE POLICY write ON comments TO pasaje_app USING (((author_id = ( SELECT caller_id() AS caller_id)) AND ( SELECT caller_may_comment() AS caller_may_comment)));

CREATE POLICY write ON drafts TO pasaje_app USING ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

CREATE POLICY write ON names TO pasaje_app USING ((book_id IN ( SELECT writable_books.id
   FROM writable_books)));

CREATE POLICY write ON notes TO pasaje_app USING (((author_id = ( SELECT caller_id() AS caller_id)) AND ( SELECT caller_may_comment() AS caller_may_comment)));

CREATE POLICY write ON synopses TO pasaje_app USING ((EXISTS ( SELECT
   FROM writable_files w
  WHERE (w.id = synopses.file_id))));

CREATE POLICY write ON threads TO pasaje_app USING (( SELECT caller_may_comment() AS caller_may_comment));

GRANT USAGE ON SCHEMA public TO pasaje_app;
GRANT USAGE ON SCHEMA public TO pasaje_worker;
GRANT USAGE ON SCHEMA public TO pasaje_sign_in;

REVOKE ALL ON FUNCTION accept_invitation(hash bytea) FROM PUBLIC;
GRANT ALL ON FUNCTION accept_invitation(hash bytea) TO pasaje_app;

REVOKE ALL ON FUNCTION address_hash(team text, address text) FROM PUBLIC;

REVOKE ALL ON FUNCTION audit_answers() FROM PUBLIC;

REVOKE ALL ON FUNCTION audit_auto_synopses() FROM PUBLIC;

REVOKE ALL ON FUNCTION audit_book() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_book() TO pasaje_app;

REVOKE ALL ON FUNCTION audit_book_member() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_book_member() TO pasaje_app;

REVOKE ALL ON FUNCTION audit_file_deletion() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_file_deletion() TO pasaje_app;

REVOKE ALL ON FUNCTION audit_grant() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_grant() TO pasaje_app;

REVOKE ALL ON FUNCTION audit_group() FROM PUBLIC;

REVOKE ALL ON FUNCTION audit_invitation() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_invitation() TO pasaje_app;

REVOKE ALL ON FUNCTION audit_mark() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_mark() TO pasaje_app;

REVOKE ALL ON FUNCTION audit_membership() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_membership() TO pasaje_app;

REVOKE ALL ON FUNCTION audit_question_keeping() FROM PUBLIC;

REVOKE ALL ON FUNCTION audit_reads(file_ids text[]) FROM PUBLIC;
GRANT ALL ON FUNCTION audit_reads(file_ids text[]) TO pasaje_app;

REVOKE ALL ON FUNCTION audit_team() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_team() TO pasaje_app;

REVOKE ALL ON FUNCTION audit_token() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_token() TO pasaje_app;

REVOKE ALL ON FUNCTION authenticate(hash bytea, requests_a_minute integer) FROM PUBLIC;
GRANT ALL ON FUNCTION authenticate(hash bytea, requests_a_minute integer) TO pasaje_app;

REVOKE ALL ON FUNCTION books_that_name_me() FROM PUBLIC;
GRANT ALL ON FUNCTION books_that_name_me() TO pasaje_app;

REVOKE ALL ON FUNCTION caller_domain() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_domain() TO pasaje_app;

REVOKE ALL ON FUNCTION caller_id() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_id() TO pasaje_app;

REVOKE ALL ON FUNCTION caller_is_operator() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_is_operator() TO pasaje_app;

REVOKE ALL ON FUNCTION caller_is_vouched() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_is_vouched() TO pasaje_app;

REVOKE ALL ON FUNCTION caller_may_comment() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_may_comment() TO pasaje_app;

REVOKE ALL ON FUNCTION caller_with_full_access() FROM PUBLIC;
GRANT ALL ON FUNCTION caller_with_full_access() TO pasaje_app;

REVOKE ALL ON FUNCTION my_teams(at_least team_role) FROM PUBLIC;
GRANT ALL ON FUNCTION my_teams(at_least team_role) TO pasaje_app;

REVOKE ALL ON FUNCTION confidential_copies(book text, given integer[], starts integer[], fewest integer[], halves integer[]) FROM PUBLIC;
GRANT ALL ON FUNCTION confidential_copies(book text, given integer[], starts integer[], fewest integer[], halves integer[]) TO pasaje_app;

REVOKE ALL ON FUNCTION confirm_tokens(account text) FROM PUBLIC;
GRANT ALL ON FUNCTION confirm_tokens(account text) TO pasaje_sign_in;

GRANT SELECT,INSERT ON TABLE contents TO pasaje_app;

GRANT SELECT(team_id) ON TABLE contents TO pasaje_worker;

GRANT SELECT(book_id) ON TABLE contents TO pasaje_worker;

GRANT SELECT(file_id) ON TABLE contents TO pasaje_worker;

GRANT SELECT(written_in) ON TABLE contents TO pasaje_worker;

GRANT SELECT(text) ON TABLE contents TO pasaje_worker;

REVOKE ALL ON FUNCTION count_attempt(counter bytea, allowed integer, period interval) FROM PUBLIC;
GRANT ALL ON FUNCTION count_attempt(counter bytea, allowed integer, period interval) TO pasaje_sign_in;

REVOKE ALL ON FUNCTION create_team(team text, team_name text) FROM PUBLIC;
GRANT ALL ON FUNCTION create_team(team text, team_name text) TO pasaje_app;

REVOKE ALL ON FUNCTION delete_account() FROM PUBLIC;
GRANT ALL ON FUNCTION delete_account() TO pasaje_app;

REVOKE ALL ON FUNCTION describe_invitation(hash bytea) FROM PUBLIC;
GRANT ALL ON FUNCTION describe_invitation(hash bytea) TO pasaje_sign_in;

REVOKE ALL ON FUNCTION describe_warning(team text, admin text) FROM PUBLIC;
GRANT ALL ON FUNCTION describe_warning(team text, admin text) TO pasaje_sign_in;

REVOKE ALL ON FUNCTION drop_drafts() FROM PUBLIC;

REVOKE ALL ON FUNCTION drop_empty_thread() FROM PUBLIC;
GRANT ALL ON FUNCTION drop_empty_thread() TO pasaje_app;

REVOKE ALL ON FUNCTION drop_passages() FROM PUBLIC;
GRANT ALL ON FUNCTION drop_passages() TO pasaje_app;

REVOKE ALL ON FUNCTION drop_snapshots() FROM PUBLIC;

REVOKE ALL ON FUNCTION drop_stale_invitations() FROM PUBLIC;
GRANT ALL ON FUNCTION drop_stale_invitations() TO pasaje_app;

REVOKE ALL ON FUNCTION end_access(account text, wholly boolean) FROM PUBLIC;
GRANT ALL ON FUNCTION end_access(account text, wholly boolean) TO pasaje_sign_in;

REVOKE ALL ON FUNCTION guard_cap() FROM PUBLIC;

REVOKE ALL ON FUNCTION has_knowledge_base(team text) FROM PUBLIC;
GRANT ALL ON FUNCTION has_knowledge_base(team text) TO pasaje_app;

REVOKE ALL ON FUNCTION has_lapsed(confirmed_at timestamp with time zone) FROM PUBLIC;

REVOKE ALL ON FUNCTION has_sealed_words(book text, file text, given integer[]) FROM PUBLIC;
GRANT ALL ON FUNCTION has_sealed_words(book text, file text, given integer[]) TO pasaje_app;

REVOKE ALL ON FUNCTION inherit_vouching() FROM PUBLIC;

REVOKE ALL ON FUNCTION is_confidential(is_marked boolean, sealed_before integer, opened_text integer, written_in integer) FROM PUBLIC;
GRANT ALL ON FUNCTION is_confidential(is_marked boolean, sealed_before integer, opened_text integer, written_in integer) TO pasaje_app;

REVOKE ALL ON FUNCTION is_expected(address text, vouched_domain text) FROM PUBLIC;
GRANT ALL ON FUNCTION is_expected(address text, vouched_domain text) TO pasaje_sign_in;

REVOKE ALL ON FUNCTION is_new_search(team text, name text, wanted integer, entry text) FROM PUBLIC;
GRANT ALL ON FUNCTION is_new_search(team text, name text, wanted integer, entry text) TO pasaje_app;

REVOKE ALL ON FUNCTION join_by_domain(most_teams integer) FROM PUBLIC;
GRANT ALL ON FUNCTION join_by_domain(most_teams integer) TO pasaje_app;

REVOKE ALL ON FUNCTION keep_an_owner() FROM PUBLIC;
GRANT ALL ON FUNCTION keep_an_owner() TO pasaje_app;

REVOKE ALL ON FUNCTION keep_names() FROM PUBLIC;

REVOKE ALL ON FUNCTION keep_question(question text, book text, wording text, model integer, vector bytea, judged verdict, best_passage bigint, best_score real, file_ids text[]) FROM PUBLIC;
GRANT ALL ON FUNCTION keep_question(question text, book text, wording text, model integer, vector bytea, judged verdict, best_passage bigint, best_score real, file_ids text[]) TO pasaje_app;

REVOKE ALL ON FUNCTION keeps_questions(book text) FROM PUBLIC;
GRANT ALL ON FUNCTION keeps_questions(book text) TO pasaje_app;

REVOKE ALL ON FUNCTION mark_unanswered(question text) FROM PUBLIC;
GRANT ALL ON FUNCTION mark_unanswered(question text) TO pasaje_app;

REVOKE ALL ON FUNCTION my_tokens_books() FROM PUBLIC;
GRANT ALL ON FUNCTION my_tokens_books() TO pasaje_app;

REVOKE ALL ON FUNCTION obstacle_to_charge(team text, price integer) FROM PUBLIC;
GRANT ALL ON FUNCTION obstacle_to_charge(team text, price integer) TO pasaje_app;

REVOKE ALL ON FUNCTION open_history() FROM PUBLIC;

REVOKE ALL ON FUNCTION pay_for_synopsis() FROM PUBLIC;

REVOKE ALL ON FUNCTION post_entry() FROM PUBLIC;
GRANT ALL ON FUNCTION post_entry() TO pasaje_app;

REVOKE ALL ON FUNCTION post_expiries(team text) FROM PUBLIC;

REVOKE ALL ON FUNCTION purge_file(file text) FROM PUBLIC;
GRANT ALL ON FUNCTION purge_file(file text) TO pasaje_app;

REVOKE ALL ON FUNCTION queue_mail(kind text, about text, language text, urgency integer) FROM PUBLIC;
GRANT ALL ON FUNCTION queue_mail(kind text, about text, language text, urgency integer) TO pasaje_sign_in;
GRANT ALL ON FUNCTION queue_mail(kind text, about text, language text, urgency integer) TO pasaje_app;

REVOKE ALL ON FUNCTION queue_warnings() FROM PUBLIC;
GRANT ALL ON FUNCTION queue_warnings() TO pasaje_sign_in;

REVOKE ALL ON FUNCTION read_confidential(file_ids text[], commit_numbers integer[]) FROM PUBLIC;
GRANT ALL ON FUNCTION read_confidential(file_ids text[], commit_numbers integer[]) TO pasaje_app;

REVOKE ALL ON FUNCTION read_to_pack(file_ids text[], commit_numbers integer[]) FROM PUBLIC;
GRANT ALL ON FUNCTION read_to_pack(file_ids text[], commit_numbers integer[]) TO pasaje_app;

REVOKE ALL ON FUNCTION record_departure() FROM PUBLIC;

REVOKE ALL ON FUNCTION record_token() FROM PUBLIC;

REVOKE ALL ON FUNCTION refuse_disabled() FROM PUBLIC;

REVOKE ALL ON FUNCTION repack(file text, present_text bytea, earlier integer, frame bytea, leans boolean) FROM PUBLIC;
GRANT ALL ON FUNCTION repack(file text, present_text bytea, earlier integer, frame bytea, leans boolean) TO pasaje_app;

REVOKE ALL ON FUNCTION resend_invitation(invitation_id text, language text) FROM PUBLIC;
GRANT ALL ON FUNCTION resend_invitation(invitation_id text, language text) TO pasaje_app;

REVOKE ALL ON FUNCTION resume_auto_synopses() FROM PUBLIC;

REVOKE ALL ON FUNCTION revoke_tokens() FROM PUBLIC;

REVOKE ALL ON FUNCTION seal_threads() FROM PUBLIC;

REVOKE ALL ON FUNCTION set_disabled(address text, disabled boolean) FROM PUBLIC;
GRANT ALL ON FUNCTION set_disabled(address text, disabled boolean) TO pasaje_app;

REVOKE ALL ON FUNCTION set_single_sign_on(team text, required boolean, admitted text) FROM PUBLIC;
GRANT ALL ON FUNCTION set_single_sign_on(team text, required boolean, admitted text) TO pasaje_app;

REVOKE ALL ON FUNCTION settle_credits(team_ids text[]) FROM PUBLIC;
GRANT ALL ON FUNCTION settle_credits(team_ids text[]) TO pasaje_app;

REVOKE ALL ON FUNCTION spent_this_week(team text, member text) FROM PUBLIC;
GRANT ALL ON FUNCTION spent_this_week(team text, member text) TO pasaje_app;

REVOKE ALL ON FUNCTION stored_bytes(team text) FROM PUBLIC;
GRANT ALL ON FUNCTION stored_bytes(team text) TO pasaje_app;

REVOKE ALL ON FUNCTION teams_awaiting_sso() FROM PUBLIC;
GRANT ALL ON FUNCTION teams_awaiting_sso() TO pasaje_app;

REVOKE ALL ON FUNCTION teams_i_oversee() FROM PUBLIC;
GRANT ALL ON FUNCTION teams_i_oversee() TO pasaje_app;

REVOKE ALL ON FUNCTION touch_book() FROM PUBLIC;

REVOKE ALL ON FUNCTION update_fingerprint(book text, file text, given integer[], are_secret boolean) FROM PUBLIC;
GRANT ALL ON FUNCTION update_fingerprint(book text, file text, given integer[], are_secret boolean) TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE access_tokens TO pasaje_app;
GRANT SELECT,INSERT,DELETE ON TABLE access_tokens TO pasaje_sign_in;
GRANT DELETE ON TABLE access_tokens TO pasaje_worker;

GRANT UPDATE(secret_hash) ON TABLE access_tokens TO pasaje_sign_in;

GRANT UPDATE(read_only) ON TABLE access_tokens TO pasaje_sign_in;

GRANT SELECT(expires_at) ON TABLE access_tokens TO pasaje_worker;
GRANT UPDATE(expires_at) ON TABLE access_tokens TO pasaje_sign_in;

GRANT UPDATE(secret_expires_at) ON TABLE access_tokens TO pasaje_sign_in;

GRANT SELECT,INSERT,DELETE ON TABLE account_links TO pasaje_sign_in;
GRANT DELETE ON TABLE account_links TO pasaje_worker;

GRANT SELECT ON TABLE allowances TO pasaje_app;

GRANT INSERT(team_id) ON TABLE allowances TO pasaje_app;

GRANT INSERT(credits),UPDATE(credits) ON TABLE allowances TO pasaje_app;

GRANT SELECT ON TABLE audit_events TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE auto_synopses TO pasaje_app;
GRANT SELECT ON TABLE auto_synopses TO pasaje_worker;

GRANT UPDATE(due_at) ON TABLE auto_synopses TO pasaje_app;
GRANT UPDATE(due_at) ON TABLE auto_synopses TO pasaje_worker;

GRANT UPDATE(edited_at) ON TABLE auto_synopses TO pasaje_app;

GRANT UPDATE(served_at) ON TABLE auto_synopses TO pasaje_worker;

GRANT UPDATE(busy_until) ON TABLE auto_synopses TO pasaje_worker;

GRANT UPDATE(resume_after) ON TABLE auto_synopses TO pasaje_worker;

GRANT UPDATE(failures) ON TABLE auto_synopses TO pasaje_worker;

GRANT UPDATE(pause) ON TABLE auto_synopses TO pasaje_worker;

GRANT SELECT,INSERT,DELETE ON TABLE book_groups TO pasaje_app;

GRANT SELECT,INSERT ON TABLE book_indexes TO pasaje_app;
GRANT SELECT ON TABLE book_indexes TO pasaje_worker;

GRANT UPDATE(paragraphs) ON TABLE book_indexes TO pasaje_app;

GRANT UPDATE(wanted) ON TABLE book_indexes TO pasaje_app;

GRANT UPDATE(was_complete) ON TABLE book_indexes TO pasaje_app;
GRANT UPDATE(was_complete) ON TABLE book_indexes TO pasaje_worker;

GRANT UPDATE(turn) ON TABLE book_indexes TO pasaje_app;
GRANT UPDATE(turn) ON TABLE book_indexes TO pasaje_worker;

GRANT UPDATE(erasures) ON TABLE book_indexes TO pasaje_app;
GRANT UPDATE(erasures) ON TABLE book_indexes TO pasaje_worker;

GRANT UPDATE(covered_by) ON TABLE book_indexes TO pasaje_app;
GRANT UPDATE(covered_by) ON TABLE book_indexes TO pasaje_worker;

GRANT UPDATE(revision) ON TABLE book_indexes TO pasaje_app;
GRANT UPDATE(revision) ON TABLE book_indexes TO pasaje_worker;

GRANT UPDATE(refused) ON TABLE book_indexes TO pasaje_app;
GRANT UPDATE(refused) ON TABLE book_indexes TO pasaje_worker;

GRANT UPDATE(failure) ON TABLE book_indexes TO pasaje_app;
GRANT UPDATE(failure) ON TABLE book_indexes TO pasaje_worker;

GRANT UPDATE(arrangement) ON TABLE book_indexes TO pasaje_app;
GRANT UPDATE(arrangement) ON TABLE book_indexes TO pasaje_worker;

GRANT SELECT,INSERT,DELETE ON TABLE book_members TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE books TO pasaje_app;

GRANT UPDATE(title) ON TABLE books TO pasaje_app;

GRANT UPDATE(head_number) ON TABLE books TO pasaje_app;

GRANT UPDATE(restricted) ON TABLE books TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE comments TO pasaje_app;

GRANT SELECT,INSERT ON TABLE commits TO pasaje_app;

GRANT SELECT ON TABLE departures TO pasaje_app;

GRANT SELECT,INSERT ON TABLE draft_counters TO pasaje_app;

GRANT UPDATE(version) ON TABLE draft_counters TO pasaje_app;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE drafts TO pasaje_app;

GRANT SELECT ON TABLE embedding_models TO pasaje_app;
GRANT SELECT,INSERT ON TABLE embedding_models TO pasaje_worker;

GRANT UPDATE(adopted_at) ON TABLE embedding_models TO pasaje_worker;

GRANT SELECT ON TABLE expiring_credits TO pasaje_app;

GRANT SELECT,INSERT ON TABLE file_versions TO pasaje_app;
GRANT SELECT ON TABLE file_versions TO pasaje_worker;

GRANT UPDATE(until) ON TABLE file_versions TO pasaje_app;

GRANT SELECT,INSERT ON TABLE files TO pasaje_app;

GRANT UPDATE(confidential) ON TABLE files TO pasaje_app;

GRANT UPDATE(flipped_in) ON TABLE files TO pasaje_app;

GRANT UPDATE(sealed_before) ON TABLE files TO pasaje_app;

GRANT UPDATE(opened_text) ON TABLE files TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE question_keeping TO pasaje_app;
GRANT SELECT ON TABLE question_keeping TO pasaje_worker;

GRANT UPDATE(days) ON TABLE question_keeping TO pasaje_app;

GRANT SELECT ON TABLE first_kept_days TO pasaje_app;
GRANT SELECT ON TABLE first_kept_days TO pasaje_worker;

GRANT SELECT,INSERT,DELETE ON TABLE form_receipts TO pasaje_sign_in;
GRANT DELETE ON TABLE form_receipts TO pasaje_worker;

GRANT UPDATE(sealed) ON TABLE form_receipts TO pasaje_sign_in;

GRANT SELECT(created_at) ON TABLE form_receipts TO pasaje_worker;

GRANT SELECT ON TABLE found_files TO pasaje_app;
GRANT DELETE ON TABLE found_files TO pasaje_worker;

GRANT SELECT,INSERT,DELETE ON TABLE group_members TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE groups TO pasaje_app;

GRANT UPDATE(name) ON TABLE groups TO pasaje_app;

GRANT SELECT,INSERT ON TABLE idempotency_keys TO pasaje_app;
GRANT DELETE ON TABLE idempotency_keys TO pasaje_worker;

GRANT UPDATE(arguments_hash) ON TABLE idempotency_keys TO pasaje_app;

GRANT UPDATE(entry_id) ON TABLE idempotency_keys TO pasaje_app;

GRANT UPDATE(created_at) ON TABLE idempotency_keys TO pasaje_app;
GRANT SELECT(created_at) ON TABLE idempotency_keys TO pasaje_worker;

GRANT UPDATE(hits) ON TABLE idempotency_keys TO pasaje_app;

GRANT SELECT,INSERT ON TABLE identities TO pasaje_sign_in;

GRANT UPDATE(domain) ON TABLE identities TO pasaje_sign_in;

GRANT SELECT,INSERT,DELETE ON TABLE imported_files TO pasaje_app;

GRANT SELECT ON TABLE index_snapshots TO pasaje_app;
GRANT INSERT,DELETE ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT(team_id) ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT(book_id) ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT(format) ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT(model_id) ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT(erasures) ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT(arrangement) ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT(revision) ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT(created_at) ON TABLE index_snapshots TO pasaje_worker;

GRANT SELECT,INSERT,DELETE ON TABLE invitations TO pasaje_app;

GRANT SELECT(id) ON TABLE invitations TO pasaje_sign_in;

GRANT SELECT(email) ON TABLE invitations TO pasaje_sign_in;

GRANT SELECT(secret_hash) ON TABLE invitations TO pasaje_sign_in;

GRANT SELECT(expires_at) ON TABLE invitations TO pasaje_sign_in;

GRANT SELECT(mailed_hash),UPDATE(mailed_hash) ON TABLE invitations TO pasaje_sign_in;

GRANT SELECT(mail_status),UPDATE(mail_status) ON TABLE invitations TO pasaje_sign_in;

GRANT SELECT(mail_failure),UPDATE(mail_failure) ON TABLE invitations TO pasaje_sign_in;

GRANT SELECT,INSERT ON TABLE ledger_entries TO pasaje_app;
GRANT INSERT ON TABLE ledger_entries TO pasaje_worker;

GRANT SELECT,DELETE ON TABLE memberships TO pasaje_app;

GRANT UPDATE(role) ON TABLE memberships TO pasaje_app;

GRANT UPDATE(weekly_cap) ON TABLE memberships TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE names TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE notes TO pasaje_app;

GRANT UPDATE(body) ON TABLE notes TO pasaje_app;

GRANT SELECT,INSERT ON TABLE oauth_clients TO pasaje_sign_in;
GRANT DELETE ON TABLE oauth_clients TO pasaje_worker;

GRANT UPDATE(registration) ON TABLE oauth_clients TO pasaje_sign_in;

GRANT UPDATE(expires_at) ON TABLE oauth_clients TO pasaje_sign_in;

GRANT UPDATE(fresh_until) ON TABLE oauth_clients TO pasaje_sign_in;

GRANT INSERT ON TABLE oauth_grants TO pasaje_app;
GRANT SELECT ON TABLE oauth_grants TO pasaje_sign_in;

GRANT UPDATE(family_hash) ON TABLE oauth_grants TO pasaje_sign_in;

GRANT UPDATE(refresh_hash) ON TABLE oauth_grants TO pasaje_sign_in;

GRANT UPDATE(refresh_salt) ON TABLE oauth_grants TO pasaje_sign_in;

GRANT UPDATE(refreshed_at) ON TABLE oauth_grants TO pasaje_sign_in;

GRANT SELECT,INSERT,DELETE ON TABLE pages_read TO pasaje_app;

GRANT SELECT,INSERT ON TABLE passages TO pasaje_app;
GRANT SELECT,INSERT ON TABLE passages TO pasaje_worker;

GRANT UPDATE(until) ON TABLE passages TO pasaje_app;

GRANT UPDATE(number) ON TABLE passages TO pasaje_app;
GRANT UPDATE(number) ON TABLE passages TO pasaje_worker;

GRANT UPDATE(headings) ON TABLE passages TO pasaje_app;
GRANT UPDATE(headings) ON TABLE passages TO pasaje_worker;

GRANT UPDATE(pointer) ON TABLE passages TO pasaje_app;
GRANT UPDATE(pointer) ON TABLE passages TO pasaje_worker;

GRANT UPDATE(prose) ON TABLE passages TO pasaje_app;
GRANT UPDATE(prose) ON TABLE passages TO pasaje_worker;

GRANT UPDATE(kind) ON TABLE passages TO pasaje_app;
GRANT UPDATE(kind) ON TABLE passages TO pasaje_worker;

GRANT UPDATE(opens_section) ON TABLE passages TO pasaje_app;
GRANT UPDATE(opens_section) ON TABLE passages TO pasaje_worker;

GRANT UPDATE(lead_in) ON TABLE passages TO pasaje_app;
GRANT UPDATE(lead_in) ON TABLE passages TO pasaje_worker;

GRANT UPDATE(markup) ON TABLE passages TO pasaje_app;
GRANT UPDATE(markup) ON TABLE passages TO pasaje_worker;

GRANT UPDATE(outdated) ON TABLE passages TO pasaje_app;
GRANT UPDATE(outdated) ON TABLE passages TO pasaje_worker;

GRANT SELECT,INSERT,DELETE ON TABLE passwords TO pasaje_sign_in;

GRANT UPDATE(hash) ON TABLE passwords TO pasaje_sign_in;

GRANT SELECT,INSERT ON TABLE pgqueuer TO pasaje_app;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE pgqueuer TO pasaje_worker;

GRANT USAGE ON SEQUENCE pgqueuer_id_seq TO pasaje_app;
GRANT USAGE ON SEQUENCE pgqueuer_id_seq TO pasaje_worker;

GRANT INSERT ON TABLE pgqueuer_log TO pasaje_app;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE pgqueuer_log TO pasaje_worker;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE pgqueuer_statistics TO pasaje_worker;

GRANT USAGE ON SEQUENCE piece_revisions TO pasaje_app;
GRANT USAGE ON SEQUENCE piece_revisions TO pasaje_worker;

GRANT SELECT,INSERT,DELETE ON TABLE pieces TO pasaje_app;
GRANT SELECT,INSERT,DELETE ON TABLE pieces TO pasaje_worker;

GRANT UPDATE(present) ON TABLE pieces TO pasaje_app;

GRANT UPDATE(model_id) ON TABLE pieces TO pasaje_app;
GRANT UPDATE(model_id) ON TABLE pieces TO pasaje_worker;

GRANT UPDATE(embedding) ON TABLE pieces TO pasaje_app;
GRANT UPDATE(embedding) ON TABLE pieces TO pasaje_worker;

GRANT UPDATE(earlier_model_id) ON TABLE pieces TO pasaje_app;
GRANT UPDATE(earlier_model_id) ON TABLE pieces TO pasaje_worker;

GRANT UPDATE(earlier_embedding) ON TABLE pieces TO pasaje_app;
GRANT UPDATE(earlier_embedding) ON TABLE pieces TO pasaje_worker;

GRANT UPDATE(revision) ON TABLE pieces TO pasaje_app;
GRANT UPDATE(revision) ON TABLE pieces TO pasaje_worker;

GRANT SELECT,DELETE ON TABLE purges TO pasaje_worker;

GRANT SELECT ON TABLE questions TO pasaje_app;
GRANT DELETE ON TABLE questions TO pasaje_worker;

GRANT UPDATE(book_id) ON TABLE questions TO pasaje_app;

GRANT UPDATE(is_unanswered) ON TABLE questions TO pasaje_app;

GRANT UPDATE(verdict) ON TABLE questions TO pasaje_app;

GRANT UPDATE(is_dismissed) ON TABLE questions TO pasaje_app;

GRANT UPDATE(passage_id) ON TABLE questions TO pasaje_app;

GRANT UPDATE(score) ON TABLE questions TO pasaje_app;

GRANT SELECT ON TABLE rate_counters TO pasaje_sign_in;
GRANT DELETE ON TABLE rate_counters TO pasaje_worker;

GRANT UPDATE(count) ON TABLE rate_counters TO pasaje_sign_in;

GRANT SELECT ON TABLE readable_files TO pasaje_app;

GRANT SELECT,INSERT,DELETE ON TABLE synopses TO pasaje_app;
GRANT SELECT,INSERT,DELETE ON TABLE synopses TO pasaje_worker;

GRANT UPDATE(first_paragraph) ON TABLE synopses TO pasaje_app;

GRANT UPDATE(last_paragraph) ON TABLE synopses TO pasaje_app;

GRANT UPDATE(stale) ON TABLE synopses TO pasaje_app;

GRANT UPDATE(token_id) ON TABLE synopses TO pasaje_app;

GRANT UPDATE(through) ON TABLE synopses TO pasaje_app;

GRANT UPDATE(last_text) ON TABLE synopses TO pasaje_app;

GRANT UPDATE(sealed) ON TABLE synopses TO pasaje_app;

GRANT SELECT,DELETE ON TABLE teams TO pasaje_app;

GRANT UPDATE(name) ON TABLE teams TO pasaje_app;

GRANT UPDATE(warn_below) ON TABLE teams TO pasaje_app;

GRANT UPDATE(answers_enabled) ON TABLE teams TO pasaje_app;

GRANT SELECT,INSERT ON TABLE threads TO pasaje_app;

GRANT UPDATE(written_in) ON TABLE threads TO pasaje_app;

GRANT UPDATE(start) ON TABLE threads TO pasaje_app;

GRANT UPDATE(stop) ON TABLE threads TO pasaje_app;

GRANT UPDATE(paragraph) ON TABLE threads TO pasaje_app;

GRANT UPDATE(is_gone) ON TABLE threads TO pasaje_app;

GRANT UPDATE(resolved) ON TABLE threads TO pasaje_app;

GRANT SELECT ON TABLE users TO pasaje_app;
GRANT SELECT ON TABLE users TO pasaje_sign_in;

GRANT INSERT(id) ON TABLE users TO pasaje_sign_in;

GRANT INSERT(email) ON TABLE users TO pasaje_sign_in;

GRANT UPDATE(name) ON TABLE users TO pasaje_app;

GRANT UPDATE(language) ON TABLE users TO pasaje_app;

GRANT UPDATE(is_proved) ON TABLE users TO pasaje_sign_in;

GRANT SELECT ON TABLE writable_books TO pasaje_app;

GRANT SELECT ON TABLE writable_files TO pasaje_app;
