-- The database as the migrations leave it: teams, members, invitations, groups and the audit log.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.

-- ==== teams ======================================================================================

-- Each row is a team, which owns books and credits. Deleting it deletes all that it owns.
CREATE TABLE teams (
    id text NOT NULL COLLATE "C",
    name text NOT NULL,
    -- This is the sum of the team's ledger entries. Only the trigger post_entry changes it.
    credit_balance integer DEFAULT 0 NOT NULL,
    -- This is the number of the last ledger entry.
    ledger_length bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    -- If true, only tokens that are vouched for can reach the team. See access_tokens.is_vouched.
    requires_sso boolean DEFAULT false NOT NULL,
    -- Users for whom the identity provider reports this domain join the team with the EDITOR role.
    domain text,
    -- Admins and owners are mailed when the balance falls below this.
    warn_below integer DEFAULT 20 NOT NULL,
    -- True if a warning mail has been queued since the balance last fell below warn_below.
    was_warned boolean DEFAULT false NOT NULL,
    -- True if the team allows its text to be sent to the chat model to answer questions.
    answers_enabled boolean DEFAULT false NOT NULL,
    CONSTRAINT teams_balance_is_not_negative CHECK ((credit_balance >= 0)),
    CONSTRAINT teams_pkey PRIMARY KEY (id)
);

CREATE INDEX teams_domain_idx ON teams (domain);

ALTER TABLE teams ENABLE ROW LEVEL SECURITY;
CREATE POLICY read ON teams FOR SELECT TO pasaje_app
    USING (id = ANY ((SELECT my_teams())::text[]));
CREATE POLICY remove ON teams FOR DELETE TO pasaje_app
    USING (id = ANY ((SELECT my_teams('OWNER'))::text[]));
-- Admins and owners update the team. The grant limits them to name, warn_below and answers_enabled.
CREATE POLICY rename ON teams FOR UPDATE TO pasaje_app
    USING (id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT, DELETE, UPDATE (name, warn_below, answers_enabled) ON TABLE teams TO pasaje_app;

CREATE TRIGGER audit AFTER UPDATE OF name ON teams
    FOR EACH ROW EXECUTE FUNCTION audit_team();
CREATE TRIGGER audit_answers AFTER UPDATE OF answers_enabled ON teams
    FOR EACH ROW WHEN ((old.answers_enabled <> new.answers_enabled)) EXECUTE FUNCTION audit_answers();

-- Logs a team's new name.
CREATE FUNCTION audit_team() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM audit(NEW.id, 'team.renamed', NEW.id, NEW.name);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION audit_team() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_team() TO pasaje_app;

-- Logs that answers were turned on or off.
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
REVOKE ALL ON FUNCTION audit_answers() FROM PUBLIC;

-- Creates a team with the caller as its owner.
CREATE FUNCTION create_team(team text, team_name text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    INSERT INTO teams (id, name) VALUES (team, team_name);
    INSERT INTO memberships (team_id, user_id, role) VALUES (team, caller_with_full_access(), 'OWNER');
$$;
REVOKE ALL ON FUNCTION create_team(team text, team_name text) FROM PUBLIC;
GRANT ALL ON FUNCTION create_team(team text, team_name text) TO pasaje_app;

-- Lets an owner set the team's requires_sso and domain. A new domain must be the one that the
-- identity provider reported for that owner.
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
REVOKE ALL ON FUNCTION set_single_sign_on(team text, required boolean, admitted text) FROM PUBLIC;
GRANT ALL ON FUNCTION set_single_sign_on(team text, required boolean, admitted text) TO pasaje_app;

-- Returns the names of the caller's teams that are closed to them until they use single sign-on.
CREATE FUNCTION teams_awaiting_sso() RETURNS SETOF text
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT name FROM teams JOIN memberships ON team_id = id
    WHERE user_id = (SELECT caller_with_full_access()) AND requires_sso AND NOT caller_is_vouched()
    ORDER BY name;
$$;
REVOKE ALL ON FUNCTION teams_awaiting_sso() FROM PUBLIC;
GRANT ALL ON FUNCTION teams_awaiting_sso() TO pasaje_app;

-- Returns how many bytes of text a team stores, including history and text that is hidden from the
-- caller. Returns 0 unless the team is in my_teams().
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
REVOKE ALL ON FUNCTION stored_bytes(team text) FROM PUBLIC;
GRANT ALL ON FUNCTION stored_bytes(team text) TO pasaje_app;

-- ==== memberships ================================================================================

-- Each row gives a user a role in a team. The roles rise from EDITOR through WRITER and ADMIN to
-- OWNER, and each includes the rights of the lower roles.
CREATE TABLE memberships (
    team_id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    role team_role NOT NULL,
    -- The member may spend this many credits from Monday to Sunday, UTC. Null sets no cap.
    weekly_cap integer,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT memberships_pkey PRIMARY KEY (team_id, user_id),
    CONSTRAINT memberships_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE,
    CONSTRAINT memberships_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id)
);

CREATE INDEX memberships_user_id_idx ON memberships (user_id);

ALTER TABLE memberships ENABLE ROW LEVEL SECURITY;
CREATE POLICY change ON memberships FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY read ON memberships FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams())::text[]));
-- A member whose token has full access may leave. Admins and owners may remove other members, but
-- only an owner may remove an owner.
CREATE POLICY remove ON memberships FOR DELETE TO pasaje_app
    USING (user_id = (SELECT caller_with_full_access()) OR can_appoint(team_id, role));

GRANT SELECT, DELETE, UPDATE (role, weekly_cap) ON TABLE memberships TO pasaje_app;

CREATE TRIGGER audit AFTER INSERT OR DELETE OR UPDATE ON memberships
    FOR EACH ROW EXECUTE FUNCTION audit_membership();
CREATE TRIGGER drop_stale_invitations AFTER DELETE OR UPDATE OF role ON memberships
    FOR EACH ROW EXECUTE FUNCTION drop_stale_invitations();
CREATE TRIGGER guard_cap BEFORE UPDATE OF weekly_cap ON memberships
    FOR EACH ROW EXECUTE FUNCTION guard_cap();
CREATE TRIGGER guard_owners BEFORE UPDATE OF role ON memberships
    FOR EACH ROW EXECUTE FUNCTION guard_owners();
CREATE TRIGGER keep_an_owner AFTER DELETE OR UPDATE OF role ON memberships
    FOR EACH ROW WHEN ((old.role = 'OWNER'::team_role)) EXECUTE FUNCTION keep_an_owner();
CREATE TRIGGER record_departure AFTER DELETE ON memberships
    FOR EACH ROW EXECUTE FUNCTION record_departure();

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
REVOKE ALL ON FUNCTION audit_membership() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_membership() TO pasaje_app;

-- When a member is removed or changes role, deletes the team's invitations to that member's
-- address. It also deletes the invitations that the member made and that their new role could not
-- make. Otherwise an old invitation could undo the change.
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
REVOKE ALL ON FUNCTION drop_stale_invitations() FROM PUBLIC;
GRANT ALL ON FUNCTION drop_stale_invitations() TO pasaje_app;

-- Stops an admin from changing their own weekly_cap or an owner's. An owner may change anyone's
-- cap.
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
REVOKE ALL ON FUNCTION guard_cap() FROM PUBLIC;

-- Lets only an owner promote a member to owner or demote an owner. This is a trigger because a
-- policy cannot compare the old role with the new role.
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

-- Refuses a change that would leave a team without an owner.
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
REVOKE ALL ON FUNCTION keep_an_owner() FROM PUBLIC;
GRANT ALL ON FUNCTION keep_an_owner() TO pasaje_app;

CREATE FUNCTION record_departure() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO departures SELECT teams.id, address_hash(teams.id, email) FROM teams, users
    WHERE teams.id = OLD.team_id AND users.id = OLD.user_id ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION record_departure() FROM PUBLIC;

-- ==== departures =================================================================================

-- Each row records someone who left a team or was removed, so that join_by_domain does not add them
-- to the team again.
CREATE TABLE departures (
    team_id text NOT NULL COLLATE "C",
    -- This is a hash of the team's id and the email address. The address itself is not stored,
    -- because the row outlives the account.
    address_hash text NOT NULL,
    CONSTRAINT departures_pkey PRIMARY KEY (team_id, address_hash),
    CONSTRAINT departures_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE
);

ALTER TABLE departures ENABLE ROW LEVEL SECURITY;
CREATE POLICY read ON departures FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('OWNER'))::text[]));

GRANT SELECT ON TABLE departures TO pasaje_app;

-- Hashes an email address together with a team's id.
CREATE FUNCTION address_hash(team text, address text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN encode(sha256(convert_to((team || address), 'UTF8'::name)), 'hex'::text);
REVOKE ALL ON FUNCTION address_hash(team text, address text) FROM PUBLIC;

-- Adds the caller, with the EDITOR role, to the teams whose domain equals caller_domain(). It stops
-- when the caller belongs to most_teams teams. It skips teams that the caller has left, was removed
-- from, or has an unexpired invitation to.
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
REVOKE ALL ON FUNCTION join_by_domain(most_teams integer) FROM PUBLIC;
GRANT ALL ON FUNCTION join_by_domain(most_teams integer) TO pasaje_app;

CREATE TYPE mail_status AS ENUM (
    'WAITING',
    'SENT',
    'FAILED'
);

-- ==== invitations ================================================================================

-- Each row invites an address to a team. Accepting or revoking the invitation deletes the row.
CREATE TABLE invitations (
    team_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    email text NOT NULL,
    role team_role NOT NULL,
    secret_hash bytea NOT NULL,
    invited_by text NOT NULL COLLATE "C",
    expires_at timestamp with time zone NOT NULL,
    -- This is the hash of a second secret, which is sent only by mail. Whoever uses that secret
    -- proves that they own the invited address.
    mailed_hash bytea,
    mail_status mail_status,
    -- This is the mail server's reason for finally refusing the invitation mail.
    mail_failure text,
    CONSTRAINT invitations_id_key UNIQUE (id),
    CONSTRAINT invitations_mailed_hash_key UNIQUE (mailed_hash),
    CONSTRAINT invitations_pkey PRIMARY KEY (team_id, id),
    CONSTRAINT invitations_secret_hash_key UNIQUE (secret_hash),
    CONSTRAINT invitations_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE,
    CONSTRAINT invitations_team_id_invited_by_fkey FOREIGN KEY (team_id, invited_by)
        REFERENCES memberships(team_id, user_id) ON DELETE CASCADE
);

ALTER TABLE invitations ENABLE ROW LEVEL SECURITY;
CREATE POLICY invite ON invitations FOR INSERT TO pasaje_app
    WITH CHECK (invited_by = (SELECT caller_id()) AND can_appoint(team_id, role));
-- The sign-in role records the hash of the mailed secret and the delivery status, on unexpired
-- invitations.
CREATE POLICY mail ON invitations FOR UPDATE TO pasaje_sign_in
    USING (expires_at > now());
CREATE POLICY read ON invitations FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY revoke ON invitations FOR DELETE TO pasaje_app
    USING (can_appoint(team_id, role));
CREATE POLICY sign_in ON invitations FOR SELECT TO pasaje_sign_in
    USING (expires_at > now());

GRANT SELECT, INSERT, DELETE ON TABLE invitations TO pasaje_app;
GRANT SELECT (id, email, secret_hash, expires_at, mailed_hash, mail_status, mail_failure), UPDATE
    (mailed_hash, mail_status, mail_failure) ON TABLE invitations TO pasaje_sign_in;

CREATE TRIGGER audit AFTER INSERT OR DELETE ON invitations
    FOR EACH ROW EXECUTE FUNCTION audit_invitation();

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
REVOKE ALL ON FUNCTION audit_invitation() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_invitation() TO pasaje_app;

-- Adds the caller to a team and deletes the invitation whose secret has this hash. The invitation
-- must be unexpired and addressed to the caller. Returns the team's id, or null if there is no such
-- invitation.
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
REVOKE ALL ON FUNCTION accept_invitation(hash bytea) FROM PUBLIC;
GRANT ALL ON FUNCTION accept_invitation(hash bytea) TO pasaje_app;

-- Returns the details to show for the unexpired invitation whose secret has this hash.
CREATE FUNCTION describe_invitation(hash bytea) RETURNS TABLE(email text, team text, role team_role, inviter text, requires_sso boolean)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT invitations.email, teams.name, role,
        coalesce(users.name || ' (' || users.email || ')', users.email), requires_sso
    FROM invitations JOIN teams ON teams.id = team_id JOIN users ON users.id = invited_by
    WHERE hash IN (secret_hash, mailed_hash) AND expires_at > now();
$$;
REVOKE ALL ON FUNCTION describe_invitation(hash bytea) FROM PUBLIC;
GRANT ALL ON FUNCTION describe_invitation(hash bytea) TO pasaje_sign_in;

-- Queues an invitation's mail again, unless the mail was already sent. If a job for the mail is
-- still waiting, that job is made due now instead, so that the mail is not sent twice.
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
REVOKE ALL ON FUNCTION resend_invitation(invitation_id text, language text) FROM PUBLIC;
GRANT ALL ON FUNCTION resend_invitation(invitation_id text, language text) TO pasaje_app;

-- ==== groups =====================================================================================

-- Each row is a named set of a team's members, which can be given access to restricted books.
CREATE TABLE groups (
    team_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    name text NOT NULL,
    CONSTRAINT groups_id_key UNIQUE (id),
    CONSTRAINT groups_pkey PRIMARY KEY (team_id, id),
    CONSTRAINT groups_team_id_name_key UNIQUE (team_id, name),
    CONSTRAINT groups_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE
);

ALTER TABLE groups ENABLE ROW LEVEL SECURITY;
CREATE POLICY manage ON groups TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT, INSERT, DELETE, UPDATE (name) ON TABLE groups TO pasaje_app;

CREATE TRIGGER audit AFTER INSERT OR DELETE OR UPDATE ON groups
    FOR EACH ROW EXECUTE FUNCTION audit_group();

-- Logs a change to a group, to its members or to the books that it can see.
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
REVOKE ALL ON FUNCTION audit_group() FROM PUBLIC;

-- ==== group_members ==============================================================================

-- Each row puts a member in a group.
CREATE TABLE group_members (
    team_id text NOT NULL COLLATE "C",
    group_id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    CONSTRAINT group_members_pkey PRIMARY KEY (team_id, group_id, user_id),
    CONSTRAINT group_members_team_id_group_id_fkey FOREIGN KEY (team_id, group_id)
        REFERENCES groups(team_id, id) ON DELETE CASCADE,
    CONSTRAINT group_members_team_id_user_id_fkey FOREIGN KEY (team_id, user_id)
        REFERENCES memberships(team_id, user_id) ON DELETE CASCADE
);

CREATE INDEX group_members_user_id_idx ON group_members (user_id);

ALTER TABLE group_members ENABLE ROW LEVEL SECURITY;
CREATE POLICY manage ON group_members TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT, INSERT, DELETE ON TABLE group_members TO pasaje_app;

CREATE TRIGGER audit AFTER INSERT OR DELETE ON group_members
    FOR EACH ROW EXECUTE FUNCTION audit_group();

-- ==== audit_events ===============================================================================

-- This is each team's audit log. Only the database's own functions and triggers write it.
CREATE TABLE audit_events (
    team_id text NOT NULL COLLATE "C",
    id bigint NOT NULL,
    action text NOT NULL,
    actor_id text COLLATE "C",
    -- This is the id of what was acted on.
    subject text COLLATE "C",
    detail text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    -- This preserves the subject's name for when the subject no longer exists. It is set for
    -- tokens, and for a deleted book and its files.
    subject_name text,
    CONSTRAINT audit_events_pkey PRIMARY KEY (team_id, id),
    CONSTRAINT audit_events_actor_id_fkey FOREIGN KEY (actor_id)
        REFERENCES users(id),
    CONSTRAINT audit_events_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE
);

ALTER TABLE audit_events ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME audit_events_id_seq
);
CREATE INDEX audit_events_actor_id_idx ON audit_events (actor_id);

ALTER TABLE audit_events ENABLE ROW LEVEL SECURITY;
CREATE POLICY read ON audit_events FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT ON TABLE audit_events TO pasaje_app;

-- Logs an event with the caller as its actor. It logs nothing for a team that is being deleted.
CREATE FUNCTION audit(team text, action text, subject text, detail text DEFAULT NULL::text) RETURNS void
    LANGUAGE sql
    AS $$
    INSERT INTO audit_events (team_id, action, actor_id, subject, detail)
    SELECT id, action, caller_id(), subject, detail FROM teams WHERE id = team;
$$;

-- If the caller is an admin or owner, logs a read of each confidential file in file_ids. It is
-- called when drafts or threads are read, because they contain text from the file.
CREATE FUNCTION audit_reads(file_ids text[]) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT audit(team_id, 'file.read', id) FROM files
    WHERE id = ANY (file_ids) AND confidential AND team_id = ANY ((SELECT my_teams('ADMIN'))::text[]);
$$;
REVOKE ALL ON FUNCTION audit_reads(file_ids text[]) FROM PUBLIC;
GRANT ALL ON FUNCTION audit_reads(file_ids text[]) TO pasaje_app;
