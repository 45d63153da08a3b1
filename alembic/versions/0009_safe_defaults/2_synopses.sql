-- A synopsis from before has no token, so replacing it always takes its own token as a base.
ALTER TABLE synopses
    ADD token_id text COLLATE "C",
    ADD through text,
    ADD last_text text[] NOT NULL DEFAULT '{}',
    ADD sealed boolean NOT NULL DEFAULT false;
CREATE TRIGGER record_token BEFORE INSERT ON synopses FOR EACH ROW EXECUTE FUNCTION record_token();

-- A synopsis that moves to another file is inserted again, and is then given back its writer.
GRANT UPDATE (token_id, through, last_text, sealed) ON synopses TO pasaje_app;

CREATE POLICY sealed ON synopses AS RESTRICTIVE TO pasaje_app
    USING (NOT sealed OR team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
