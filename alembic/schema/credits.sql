-- The database as the migrations leave it: the ledger, expiring credits and allowances.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.

CREATE TYPE entry_kind AS ENUM (
    'GRANT',
    'SEARCH',
    'EXPIRY',
    'SYNOPSIS',
    'ANSWER'
);

-- ==== ledger_entries =============================================================================

-- Each row is a change to a team's credits, and is never updated. A grant is positive, and every
-- other kind is negative.
CREATE TABLE ledger_entries (
    team_id text NOT NULL COLLATE "C",
    -- A trigger numbers each team's entries from 1.
    number bigint NOT NULL,
    id text NOT NULL COLLATE "C",
    kind entry_kind NOT NULL,
    amount integer NOT NULL,
    balance_after integer NOT NULL,
    user_id text COLLATE "C",
    -- This column has no foreign key, because the entry outlives the book.
    book_id text COLLATE "C",
    -- In a GRANT, this is when the credits expire, or null if they never do. In an EXPIRY, it is
    -- when they expired.
    expires_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT ledger_entries_sign_fits_kind CHECK (((amount <> 0) AND ((amount > 0) = (kind = 'GRANT'::entry_kind)))),
    CONSTRAINT ledger_entries_id_key UNIQUE (id),
    CONSTRAINT ledger_entries_pkey PRIMARY KEY (team_id, number),
    CONSTRAINT ledger_entries_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE,
    CONSTRAINT ledger_entries_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id)
);

CREATE INDEX ledger_entries_team_id_created_at_idx ON ledger_entries (team_id, created_at);

ALTER TABLE ledger_entries ENABLE ROW LEVEL SECURITY;
-- A member is charged for their own searches and answers.
CREATE POLICY charge ON ledger_entries FOR INSERT TO pasaje_app
    WITH CHECK ((kind::text = ANY (ARRAY['SEARCH', 'ANSWER']))
        AND user_id = (SELECT caller_id())
        AND (team_id = ANY ((SELECT my_teams())::text[])));
-- An operator grants credits to any team. This policy has no FOR clause, so operators can also read
-- the grants that they made.
CREATE POLICY operate ON ledger_entries TO pasaje_app
    USING (kind = 'GRANT'::entry_kind
        AND user_id = (SELECT caller_id())
        AND (SELECT caller_is_operator()));
CREATE POLICY read ON ledger_entries FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
-- The worker charges for synopses. It can charge only the team in the setting pasaje.team, and only
-- for books that have automatic synopses turned on.
CREATE POLICY work ON ledger_entries FOR INSERT TO pasaje_worker
    WITH CHECK (kind::text = 'SYNOPSIS'
        AND user_id IS NULL
        AND team_id = (SELECT current_setting('pasaje.team', true))
        AND ((team_id, book_id) IN (SELECT auto_synopses.team_id, auto_synopses.book_id FROM auto_synopses)));

GRANT SELECT, INSERT ON TABLE ledger_entries TO pasaje_app;
GRANT INSERT ON TABLE ledger_entries TO pasaje_worker;

CREATE TRIGGER audit AFTER INSERT ON ledger_entries
    FOR EACH ROW WHEN ((new.kind = 'GRANT'::entry_kind)) EXECUTE FUNCTION audit_grant();
CREATE TRIGGER pay_for_synopsis BEFORE INSERT ON ledger_entries
    FOR EACH ROW WHEN (((new.kind)::text = 'SYNOPSIS'::text)) EXECUTE FUNCTION pay_for_synopsis();
CREATE TRIGGER post_entry BEFORE INSERT ON ledger_entries
    FOR EACH ROW EXECUTE FUNCTION post_entry();
CREATE TRIGGER resume_auto_synopses AFTER INSERT ON ledger_entries
    FOR EACH ROW WHEN ((new.kind = 'GRANT'::entry_kind)) EXECUTE FUNCTION resume_auto_synopses();

-- Logs a grant of credits. The event's actor is the entry's user_id, which is null for a grant from
-- a monthly allowance.
CREATE FUNCTION audit_grant() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO audit_events (team_id, action, actor_id, subject, detail)
    VALUES (NEW.team_id, 'credits.granted', NEW.user_id, NEW.id, NEW.amount::text);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION audit_grant() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_grant() TO pasaje_app;

-- Deducts a synopsis's price from the team's expiring credits. Triggers fire in order of name, so
-- this runs before post_entry updates the balance.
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
REVOKE ALL ON FUNCTION pay_for_synopsis() FROM PUBLIC;

-- Checks a new ledger entry, numbers it and updates the team's balance. Nothing else changes the
-- balance.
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
REVOKE ALL ON FUNCTION post_entry() FROM PUBLIC;
GRANT ALL ON FUNCTION post_entry() TO pasaje_app;

-- When a team is granted credits, makes its pending work on automatic synopses due at once.
CREATE FUNCTION resume_auto_synopses() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    UPDATE auto_synopses SET due_at = clock_timestamp()
    WHERE team_id = NEW.team_id AND due_at IS NOT NULL;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION resume_auto_synopses() FROM PUBLIC;

-- Checks whether the caller can be charged this price. Returns null if so, and otherwise a
-- constraint name that says why not: they are not a member, the balance is too low, or their weekly
-- cap would be exceeded. It runs post_expiries before reading the balance.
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
REVOKE ALL ON FUNCTION obstacle_to_charge(team text, price integer) FROM PUBLIC;
GRANT ALL ON FUNCTION obstacle_to_charge(team text, price integer) TO pasaje_app;

-- Returns what a member has spent on searches and answers since Monday, UTC. It is null unless the
-- caller is that member, an admin or an owner.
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
REVOKE ALL ON FUNCTION spent_this_week(team text, member text) FROM PUBLIC;
GRANT ALL ON FUNCTION spent_this_week(team text, member text) TO pasaje_app;

-- ==== expiring_credits ===========================================================================

-- Each row is the part of a team's balance that expires at one time. The triggers on ledger_entries
-- and post_lapsed_credits maintain this table.
CREATE TABLE expiring_credits (
    team_id text NOT NULL COLLATE "C",
    expires_at timestamp with time zone NOT NULL,
    remaining integer NOT NULL,
    CONSTRAINT expiring_credits_pkey PRIMARY KEY (team_id, expires_at),
    CONSTRAINT expiring_credits_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE
);

ALTER TABLE expiring_credits ENABLE ROW LEVEL SECURITY;
CREATE POLICY read ON expiring_credits FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT ON TABLE expiring_credits TO pasaje_app;

-- Deducts price from a team's expiring credits, starting with the credits that expire soonest.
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

-- Writes a ledger entry for each part of a team's balance that has expired.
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

-- Writes ledger entries for a team's expired credits, and then grants any credits that its monthly
-- allowance owes. It runs before a balance is read or spent, so expiry and allowances need no
-- scheduled job.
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
REVOKE ALL ON FUNCTION post_expiries(team text) FROM PUBLIC;

-- Runs post_expiries for each team in team_ids that has expired credits or is owed an allowance. It
-- goes in order of id, so that two callers cannot deadlock.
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
REVOKE ALL ON FUNCTION settle_credits(team_ids text[]) FROM PUBLIC;
GRANT ALL ON FUNCTION settle_credits(team_ids text[]) TO pasaje_app;

-- ==== allowances =================================================================================

-- Each row gives a team a number of credits every calendar month, UTC. Each month's credits expire
-- when that month ends.
CREATE TABLE allowances (
    team_id text NOT NULL COLLATE "C",
    credits integer NOT NULL,
    -- This is how many credits have been granted for the month that ends at ends_at.
    granted integer DEFAULT 0 NOT NULL,
    ends_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT allowances_pkey PRIMARY KEY (team_id),
    CONSTRAINT allowances_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE
);

ALTER TABLE allowances ENABLE ROW LEVEL SECURITY;
-- An operator sets any team's allowance. This policy has no FOR clause, so an operator can also
-- read every allowance.
CREATE POLICY operate ON allowances TO pasaje_app
    USING ((SELECT caller_is_operator()));
CREATE POLICY read ON allowances FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT, INSERT (team_id, credits), UPDATE (credits) ON TABLE allowances TO pasaje_app;

-- These are the teams whose allowance owes them credits now.
CREATE VIEW allowances_due WITH (security_invoker='true') AS
 SELECT team_id
   FROM allowances
  WHERE ((credits > 0) AND ((ends_at <= clock_timestamp()) OR (granted < credits)));

-- ==== idempotency_keys ===========================================================================

-- Each row ties a user's request to its ledger entry for 24 hours, so that repeating the request
-- does not create a second entry.
CREATE TABLE idempotency_keys (
    team_id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    key text NOT NULL,
    arguments_hash bytea NOT NULL,
    entry_id text NOT NULL COLLATE "C",
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    -- This is how many hits the search has asked for so far. Repeating the search to get more hits
    -- is free.
    hits integer,
    CONSTRAINT idempotency_keys_pkey PRIMARY KEY (team_id, user_id, key),
    CONSTRAINT idempotency_keys_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE,
    CONSTRAINT idempotency_keys_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id)
);

CREATE INDEX idempotency_keys_created_at_idx ON idempotency_keys (created_at);

ALTER TABLE idempotency_keys ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON idempotency_keys TO pasaje_app
    USING (user_id = (SELECT caller_id())
        AND ((team_id = ANY ((SELECT my_teams())::text[]))
            OR (SELECT caller_is_operator())));
CREATE POLICY sweep ON idempotency_keys TO pasaje_worker
    USING (key_has_lapsed(created_at));

GRANT SELECT, INSERT, UPDATE (arguments_hash, entry_id, created_at, hits) ON TABLE idempotency_keys
    TO pasaje_app;
GRANT DELETE, SELECT (created_at) ON TABLE idempotency_keys TO pasaje_worker;

-- Records a search that was sent without an idempotency key, and says whether to charge for it as a
-- new search. Returns false only if the caller made the same search in the last 24 hours and now
-- asks for more hits.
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
REVOKE ALL ON FUNCTION is_new_search(team text, name text, wanted integer, entry text) FROM PUBLIC;
GRANT ALL ON FUNCTION is_new_search(team text, name text, wanted integer, entry text) TO pasaje_app;
