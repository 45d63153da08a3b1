-- The database as the migrations leave it: the job queue, mail and the record of migrations.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.

CREATE TYPE pgqueuer_status AS ENUM (
    'queued',
    'picked',
    'successful',
    'exception',
    'canceled',
    'deleted',
    'failed'
);

-- ==== pgqueuer ===================================================================================

-- This is the queue of background jobs. The PgQueuer library defines this table and the other
-- tables whose names start with pgqueuer.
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
    slot bigint,
    CONSTRAINT pgqueuer_pkey PRIMARY KEY (id)
);

CREATE SEQUENCE pgqueuer_id_seq;
ALTER SEQUENCE pgqueuer_id_seq OWNED BY pgqueuer.id;
ALTER TABLE ONLY pgqueuer ALTER COLUMN id SET DEFAULT nextval('pgqueuer_id_seq'::regclass);
CREATE INDEX pgqueuer_ep_ea_idx ON pgqueuer (entrypoint, execute_after) WHERE (status = 'queued'::pgqueuer_status);
CREATE INDEX pgqueuer_ep_prio_id_idx ON pgqueuer (entrypoint, priority DESC, id) WHERE (status = 'queued'::pgqueuer_status);
CREATE INDEX pgqueuer_picked_heartbeat_idx ON pgqueuer (heartbeat) WHERE (status = 'picked'::pgqueuer_status);
CREATE UNIQUE INDEX pgqueuer_picked_slot_idx ON pgqueuer (entrypoint, slot) WHERE ((status = 'picked'::pgqueuer_status) AND (slot IS NOT NULL));
CREATE INDEX pgqueuer_priority_id_id1_idx ON pgqueuer (priority, id DESC) INCLUDE (id) WHERE (status = 'queued'::pgqueuer_status);
CREATE INDEX pgqueuer_queue_manager_id_idx ON pgqueuer (queue_manager_id) WHERE (queue_manager_id IS NOT NULL);
CREATE UNIQUE INDEX pgqueuer_unique_dedupe_key ON pgqueuer (dedupe_key) WHERE ((status = ANY (ARRAY['queued'::pgqueuer_status, 'picked'::pgqueuer_status])) AND (dedupe_key IS NOT NULL));
CREATE INDEX pgqueuer_updated_id_id1_idx ON pgqueuer (updated, id DESC) INCLUDE (id) WHERE (status = 'picked'::pgqueuer_status);

ALTER TABLE pgqueuer ENABLE ROW LEVEL SECURITY;
-- A caller adds jobs for the books that they can see. This policy has no FOR clause, so they can
-- also read those jobs. A job's book is the id at the start of its dedupe_key.
CREATE POLICY enqueue ON pgqueuer TO pasaje_app
    USING ((EXISTS (SELECT FROM books
                WHERE books.id = split_part(pgqueuer.dedupe_key, ' ', 1))));
CREATE POLICY work ON pgqueuer TO pasaje_worker
    USING (true);

GRANT SELECT, INSERT ON TABLE pgqueuer TO pasaje_app;
GRANT SELECT, INSERT, DELETE, UPDATE ON TABLE pgqueuer TO pasaje_worker;
GRANT USAGE ON SEQUENCE pgqueuer_id_seq TO pasaje_app;
GRANT USAGE ON SEQUENCE pgqueuer_id_seq TO pasaje_worker;

CREATE TRIGGER tg_pgqueuer_changed AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON pgqueuer
    FOR EACH STATEMENT EXECUTE FUNCTION fn_pgqueuer_changed();

-- Notifies the workers that the queue has changed.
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

-- Queues a job that sends a mail. The job holds no secret, because the worker generates any secret
-- when it sends the mail.
CREATE FUNCTION queue_mail(kind text, about text, language text, urgency integer) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    INSERT INTO pgqueuer (priority, status, entrypoint, payload) VALUES (
        urgency, 'queued', 'send_mail',
        convert_to(json_build_array(kind, about, language)::text, 'UTF8')
    );
$$;
REVOKE ALL ON FUNCTION queue_mail(kind text, about text, language text, urgency integer) FROM
    PUBLIC;
GRANT ALL ON FUNCTION queue_mail(kind text, about text, language text, urgency integer) TO
    pasaje_sign_in;
GRANT ALL ON FUNCTION queue_mail(kind text, about text, language text, urgency integer) TO
    pasaje_app;

-- Queues a warning mail to the admins and owners of each team whose balance has fallen below
-- warn_below. A team is not warned again until its balance has recovered and fallen again. Teams
-- with no ledger entries are skipped.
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
REVOKE ALL ON FUNCTION queue_warnings() FROM PUBLIC;
GRANT ALL ON FUNCTION queue_warnings() TO pasaje_sign_in;

-- Returns the email address, team name and balance for a warning mail about low credits. Returns no
-- row if the balance is no longer low, or the user is no longer an admin or owner.
CREATE FUNCTION describe_warning(team text, admin text) RETURNS TABLE(email text, team_name text, balance integer)
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT email, teams.name, credit_balance
    FROM memberships JOIN teams ON teams.id = team_id JOIN users ON users.id = user_id
    WHERE (team_id, user_id) = (team, admin) AND role >= 'ADMIN' AND credit_balance < warn_below;
$$;
REVOKE ALL ON FUNCTION describe_warning(team text, admin text) FROM PUBLIC;
GRANT ALL ON FUNCTION describe_warning(team text, admin text) TO pasaje_sign_in;

-- ==== pgqueuer_log ===============================================================================

-- PgQueuer records each change of a job's status here.
CREATE TABLE pgqueuer_log (
    id bigint NOT NULL,
    created timestamp with time zone DEFAULT now() NOT NULL,
    job_id bigint NOT NULL,
    status pgqueuer_status NOT NULL,
    priority integer NOT NULL,
    entrypoint text NOT NULL,
    traceback jsonb,
    aggregated boolean DEFAULT false,
    CONSTRAINT pgqueuer_log_pkey PRIMARY KEY (id)
);

ALTER TABLE pgqueuer_log ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME pgqueuer_log_id_seq
);
CREATE INDEX pgqueuer_log_created ON pgqueuer_log (created);
CREATE INDEX pgqueuer_log_job_id_status ON pgqueuer_log (job_id, created DESC);
CREATE INDEX pgqueuer_log_not_aggregated ON pgqueuer_log ((1)) WHERE (NOT aggregated);
CREATE INDEX pgqueuer_log_status ON pgqueuer_log (status);

ALTER TABLE pgqueuer_log ENABLE ROW LEVEL SECURITY;
CREATE POLICY enqueue ON pgqueuer_log FOR INSERT TO pasaje_app
    WITH CHECK (status = 'queued'::pgqueuer_status AND (SELECT caller_id()) IS NOT NULL);
CREATE POLICY work ON pgqueuer_log TO pasaje_worker
    USING (true);

GRANT INSERT ON TABLE pgqueuer_log TO pasaje_app;
GRANT SELECT, INSERT, DELETE, UPDATE ON TABLE pgqueuer_log TO pasaje_worker;

-- ==== pgqueuer_statistics ========================================================================

-- PgQueuer sums up its log here.
CREATE TABLE pgqueuer_statistics (
    id bigint NOT NULL,
    created timestamp with time zone DEFAULT date_trunc('sec'::text, now()) NOT NULL,
    count bigint NOT NULL,
    priority integer NOT NULL,
    status pgqueuer_status NOT NULL,
    entrypoint text NOT NULL,
    CONSTRAINT pgqueuer_statistics_pkey PRIMARY KEY (id)
);

CREATE SEQUENCE pgqueuer_statistics_id_seq;
ALTER SEQUENCE pgqueuer_statistics_id_seq OWNED BY pgqueuer_statistics.id;
ALTER TABLE ONLY pgqueuer_statistics ALTER COLUMN id SET DEFAULT nextval('pgqueuer_statistics_id_seq'::regclass);
CREATE UNIQUE INDEX pgqueuer_statistics_unique_count ON pgqueuer_statistics (priority, date_trunc('sec'::text, timezone('UTC'::text, created)), status, entrypoint);

ALTER TABLE pgqueuer_statistics ENABLE ROW LEVEL SECURITY;
CREATE POLICY work ON pgqueuer_statistics TO pasaje_worker
    USING (true);

GRANT SELECT, INSERT, DELETE, UPDATE ON TABLE pgqueuer_statistics TO pasaje_worker;

-- ==== pgqueuer_schedules =========================================================================

-- PgQueuer keeps recurring jobs here. Pasaje does not use this table.
CREATE TABLE pgqueuer_schedules (
    id bigint NOT NULL,
    expression text NOT NULL,
    entrypoint text NOT NULL,
    heartbeat timestamp with time zone DEFAULT now() NOT NULL,
    created timestamp with time zone DEFAULT now() NOT NULL,
    updated timestamp with time zone DEFAULT now() NOT NULL,
    next_run timestamp with time zone DEFAULT now() NOT NULL,
    last_run timestamp with time zone,
    status pgqueuer_status DEFAULT 'queued'::pgqueuer_status,
    CONSTRAINT pgqueuer_schedules_expression_entrypoint_key UNIQUE (expression, entrypoint),
    CONSTRAINT pgqueuer_schedules_pkey PRIMARY KEY (id)
);

CREATE SEQUENCE pgqueuer_schedules_id_seq;
ALTER SEQUENCE pgqueuer_schedules_id_seq OWNED BY pgqueuer_schedules.id;
ALTER TABLE ONLY pgqueuer_schedules ALTER COLUMN id SET DEFAULT nextval('pgqueuer_schedules_id_seq'::regclass);

ALTER TABLE pgqueuer_schedules ENABLE ROW LEVEL SECURITY;
CREATE POLICY closed ON pgqueuer_schedules
    USING (false);

-- ==== alembic_version ============================================================================

-- This holds the number of the last migration that was applied, which is also the version of the
-- stored data's format.
CREATE TABLE alembic_version (
    version_num character varying(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);

ALTER TABLE alembic_version ENABLE ROW LEVEL SECURITY;
CREATE POLICY closed ON alembic_version
    USING (false);
