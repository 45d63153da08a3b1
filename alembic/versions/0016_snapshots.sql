CREATE TABLE index_snapshots (
    team_id text COLLATE "C",
    book_id text COLLATE "C" UNIQUE,
    format integer NOT NULL,
    model_id integer NOT NULL,
    erasures integer NOT NULL,
    arrangement integer NOT NULL,
    revision bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    arrays bytea NOT NULL,
    PRIMARY KEY (team_id, book_id),
    FOREIGN KEY (team_id, book_id) REFERENCES books ON DELETE CASCADE
);
-- Vectors do not compress.
ALTER TABLE index_snapshots ALTER arrays SET STORAGE EXTERNAL;

-- Whoever sees a book may load its snapshot. Only the worker writes one, and it reads none back.
ALTER TABLE index_snapshots ENABLE ROW LEVEL SECURITY;
GRANT SELECT ON index_snapshots TO pasaje_app;
CREATE POLICY read ON index_snapshots FOR SELECT TO pasaje_app
USING (book_id IN (SELECT id FROM books));
GRANT INSERT, DELETE,
    SELECT (team_id, book_id, format, model_id, erasures, arrangement, revision, created_at)
ON index_snapshots TO pasaje_worker;
CREATE POLICY list ON index_snapshots FOR SELECT TO pasaje_worker USING (true);
CREATE POLICY work ON index_snapshots TO pasaje_worker
USING (team_id = (SELECT current_setting('pasaje.team', true)));

-- A snapshot has the words and vectors of its passages, so it goes when a file is marked or erased.
CREATE FUNCTION drop_snapshots() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    DELETE FROM index_snapshots WHERE book_id = NEW.book_id;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION drop_snapshots FROM PUBLIC;
CREATE TRIGGER drop_snapshots AFTER UPDATE OF erasures ON book_indexes
FOR EACH ROW WHEN (NEW.erasures <> OLD.erasures) EXECUTE FUNCTION drop_snapshots();

-- A snapshot has the book's order and scenes. So the worker sees where the indexed text stands.
CREATE POLICY indexed ON file_versions FOR SELECT TO pasaje_worker
USING (until IS NULL AND EXISTS (SELECT FROM passages p WHERE p.file_id = file_versions.file_id));
DROP POLICY reread ON file_versions;
ALTER POLICY in_reach ON synopses
USING (
    EXISTS (SELECT FROM passages WHERE file_id = synopses.file_id)
    AND (
        book_id IN (SELECT book_id FROM auto_synopses)
        OR EXISTS (SELECT FROM passages WHERE synopsis_id = synopses.id)
    )
);
ALTER POLICY work ON synopses
USING (by_model AND book_id IN (SELECT book_id FROM auto_synopses));
