CREATE TYPE entry_kind AS ENUM ('GRANT', 'SEARCH', 'EXPIRY');

CREATE TABLE ledger_entries (
    team_id text COLLATE "C" REFERENCES teams ON DELETE CASCADE,
    number bigint,
    id text COLLATE "C" NOT NULL UNIQUE,
    kind entry_kind NOT NULL,
    amount integer NOT NULL,
    balance_after integer NOT NULL,
    user_id text COLLATE "C" REFERENCES users,
    book_id text COLLATE "C",
    expires_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, number),
    CONSTRAINT ledger_entries_sign_fits_kind CHECK (amount <> 0 AND (amount > 0) = (kind = 'GRANT'))
);
CREATE INDEX ON ledger_entries (team_id, created_at);

CREATE TABLE expiring_credits (
    team_id text COLLATE "C" REFERENCES teams ON DELETE CASCADE,
    expires_at timestamptz,
    remaining integer NOT NULL,
    PRIMARY KEY (team_id, expires_at)
);

CREATE TABLE idempotency_keys (
    team_id text COLLATE "C" REFERENCES teams ON DELETE CASCADE,
    user_id text COLLATE "C" REFERENCES users,
    key text,
    arguments_hash bytea NOT NULL,
    entry_id text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, user_id, key)
);
CREATE INDEX ON idempotency_keys (created_at);

CREATE FUNCTION post_expiries(team text) RETURNS void LANGUAGE plpgsql AS $$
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

-- Called before a balance or a ledger is read. In order, so that two callers cannot deadlock.
CREATE FUNCTION settle_credits(team_ids text[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    PERFORM post_expiries(team_id) FROM (
        SELECT DISTINCT team_id FROM expiring_credits
        WHERE team_id = ANY (team_ids) AND expires_at <= clock_timestamp() ORDER BY team_id
    ) due;
END $$;

-- Since Monday, UTC. Null unless it is the caller's own, or the caller manages the team.
CREATE FUNCTION spent_this_week(team text, member text) RETURNS bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    IF NOT team = ANY (my_teams(CASE WHEN member = caller_id() THEN 'EDITOR' ELSE 'ADMIN' END::team_role))
    THEN
        RETURN NULL;
    END IF;
    RETURN (
        SELECT -coalesce(sum(amount), 0) FROM ledger_entries
        WHERE team_id = team AND created_at >= date_trunc('week', now(), 'UTC')
          AND user_id = member AND kind = 'SEARCH'
    );
END $$;

-- The rule that a charge of this price to the caller would break now, if any.
CREATE FUNCTION obstacle_to_charge(team text, price integer) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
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

CREATE FUNCTION spend_expiring_credits(team text, price integer) RETURNS void LANGUAGE plpgsql AS $$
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

-- The balance moves here and nowhere else, so it is always the ledger's sum. The team is locked
-- before the insert, whose foreign key would otherwise take a weaker lock first, and deadlock.
CREATE FUNCTION post_entry() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    obstacle text;
BEGIN
    PERFORM FROM teams WHERE id = NEW.team_id FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        obstacle := 'ledger_entries_team_id_fkey';
    ELSIF NEW.kind = 'SEARCH' THEN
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
CREATE TRIGGER post_entry BEFORE INSERT ON ledger_entries
    FOR EACH ROW EXECUTE FUNCTION post_entry();

CREATE FUNCTION key_has_lapsed(recorded timestamptz) RETURNS boolean
LANGUAGE sql STABLE RETURN recorded < now() - interval '24 hours';

ALTER TABLE ledger_entries ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT ON ledger_entries TO pasaje_app;
CREATE POLICY read ON ledger_entries FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY charge ON ledger_entries FOR INSERT TO pasaje_app WITH CHECK (
    kind = 'SEARCH' AND user_id = (SELECT caller_id()) AND team_id = ANY ((SELECT my_teams())::text[])
);
CREATE POLICY operate ON ledger_entries TO pasaje_app
    USING (kind = 'GRANT' AND user_id = (SELECT caller_id()) AND (SELECT caller_is_operator()));

ALTER TABLE expiring_credits ENABLE ROW LEVEL SECURITY;
GRANT SELECT ON expiring_credits TO pasaje_app;
CREATE POLICY read ON expiring_credits FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

ALTER TABLE idempotency_keys ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (arguments_hash, entry_id, created_at) ON idempotency_keys TO pasaje_app;
GRANT SELECT (created_at), DELETE ON idempotency_keys TO pasaje_worker;
CREATE POLICY own ON idempotency_keys TO pasaje_app USING (
    user_id = (SELECT caller_id())
    AND (team_id = ANY ((SELECT my_teams())::text[]) OR (SELECT caller_is_operator()))
);
CREATE POLICY sweep ON idempotency_keys TO pasaje_worker USING (key_has_lapsed(created_at));
