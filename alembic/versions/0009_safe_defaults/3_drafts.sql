-- A draft outlives its author's membership, and waits for their return.
ALTER TABLE drafts
    DROP CONSTRAINT drafts_team_id_user_id_fkey,
    ADD FOREIGN KEY (user_id) REFERENCES users,
    ADD token_id text COLLATE "C",
    ADD is_blind boolean NOT NULL DEFAULT false;
ALTER TABLE draft_counters
    DROP CONSTRAINT draft_counters_team_id_user_id_fkey,
    ADD FOREIGN KEY (user_id) REFERENCES users;

-- Nobody returns from deleting their account.
CREATE FUNCTION drop_drafts() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    DELETE FROM drafts WHERE user_id = NEW.id;
    DELETE FROM draft_counters WHERE user_id = NEW.id;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION drop_drafts FROM PUBLIC;
CREATE TRIGGER drop_drafts AFTER UPDATE OF email ON users
    FOR EACH ROW WHEN (NEW.email = NEW.id || '@deleted.invalid') EXECUTE FUNCTION drop_drafts();

CREATE TABLE pages_read (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    file_id text COLLATE "C",
    token_id text COLLATE "C" REFERENCES access_tokens ON DELETE CASCADE,
    written_in integer,
    page integer,
    PRIMARY KEY (team_id, book_id, file_id, token_id, written_in, page),
    FOREIGN KEY (team_id, book_id, file_id) REFERENCES files ON DELETE CASCADE
);
CREATE INDEX ON pages_read (token_id);
ALTER TABLE pages_read ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, DELETE ON pages_read TO pasaje_app;
CREATE POLICY own ON pages_read TO pasaje_app USING (
    token_id = current_setting('pasaje.token', true) AND book_id IN (SELECT id FROM writable_books)
);
