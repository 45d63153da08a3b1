CREATE TYPE entry_kind AS ENUM ('GRANT', 'SEARCH');

CREATE TABLE ledger_entries (
    team_id text COLLATE "C" REFERENCES teams ON DELETE CASCADE,
    number bigint,
    id text COLLATE "C" NOT NULL UNIQUE,
    kind entry_kind NOT NULL,
    amount integer NOT NULL,
    balance_after integer NOT NULL,
    user_id text COLLATE "C" REFERENCES users,
    book_id text COLLATE "C",
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, number),
    CONSTRAINT ledger_entries_sign_fits_kind CHECK (amount <> 0 AND (amount > 0) = (kind = 'GRANT'))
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

-- The balance moves here and nowhere else, so it is always the ledger's sum. It moves before the
-- insert, whose foreign key would otherwise take a weaker lock on the team first.
CREATE FUNCTION post_entry() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    UPDATE teams SET credit_balance = credit_balance + NEW.amount, ledger_length = ledger_length + 1
    WHERE id = NEW.team_id
    RETURNING credit_balance, ledger_length INTO STRICT NEW.balance_after, NEW.number;
    RETURN NEW;
EXCEPTION
    WHEN no_data_found THEN
        RAISE foreign_key_violation USING CONSTRAINT = 'ledger_entries_team_id_fkey';
    WHEN numeric_value_out_of_range THEN
        RAISE check_violation USING CONSTRAINT = 'teams_balance_fits';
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

ALTER TABLE idempotency_keys ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (arguments_hash, entry_id, created_at) ON idempotency_keys TO pasaje_app;
GRANT SELECT (created_at), DELETE ON idempotency_keys TO pasaje_worker;
CREATE POLICY own ON idempotency_keys TO pasaje_app USING (
    user_id = (SELECT caller_id())
    AND (team_id = ANY ((SELECT my_teams())::text[]) OR (SELECT caller_is_operator()))
);
CREATE POLICY sweep ON idempotency_keys TO pasaje_worker USING (key_has_lapsed(created_at));
