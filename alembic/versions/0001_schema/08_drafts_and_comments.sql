CREATE TABLE drafts (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    id text COLLATE "C" UNIQUE,
    user_id text COLLATE "C" NOT NULL,
    file_id text COLLATE "C",
    saved_path text COLLATE "C" NOT NULL,
    will_be_confidential boolean NOT NULL,
    base_number integer NOT NULL,
    text bytea NOT NULL,
    saved_at timestamptz NOT NULL,
    PRIMARY KEY (team_id, book_id, id),
    UNIQUE (user_id, file_id),
    FOREIGN KEY (team_id, book_id) REFERENCES books ON DELETE CASCADE,
    FOREIGN KEY (team_id, book_id, file_id) REFERENCES files ON DELETE CASCADE,
    FOREIGN KEY (team_id, user_id) REFERENCES memberships ON DELETE CASCADE
);
CREATE INDEX ON drafts (book_id, user_id);

CREATE TABLE notes (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    id text COLLATE "C" UNIQUE,
    author_id text COLLATE "C" NOT NULL REFERENCES users,
    body text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, book_id, id),
    FOREIGN KEY (team_id, book_id) REFERENCES books ON DELETE CASCADE
);
CREATE INDEX ON notes (book_id, id);
CREATE INDEX ON notes (author_id);

CREATE TABLE threads (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    id text COLLATE "C" UNIQUE,
    file_id text COLLATE "C" NOT NULL,
    quote text NOT NULL,
    written_in integer NOT NULL,
    start integer NOT NULL,
    stop integer NOT NULL,
    paragraph integer NOT NULL,
    is_gone boolean NOT NULL DEFAULT false,
    resolved boolean NOT NULL DEFAULT false,
    PRIMARY KEY (team_id, book_id, id),
    FOREIGN KEY (team_id, book_id, file_id) REFERENCES files ON DELETE CASCADE
);
CREATE INDEX ON threads (book_id, id);
CREATE INDEX ON threads (file_id, id);

CREATE TABLE comments (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    thread_id text COLLATE "C",
    id text COLLATE "C" UNIQUE,
    author_id text COLLATE "C" NOT NULL REFERENCES users,
    body text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, book_id, thread_id, id),
    FOREIGN KEY (team_id, book_id, thread_id) REFERENCES threads ON DELETE CASCADE
);
CREATE INDEX ON comments (thread_id, id);
CREATE INDEX ON comments (author_id);

-- Over all of a team's history, and with what the caller cannot see.
CREATE FUNCTION stored_bytes(team text) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT coalesce(sum(bytes), 0) FROM (
        SELECT bytes FROM contents WHERE team_id = team
        UNION ALL SELECT octet_length(text) FROM drafts WHERE team_id = team
        UNION ALL SELECT octet_length(body) FROM notes WHERE team_id = team
        UNION ALL SELECT octet_length(quote) FROM threads WHERE team_id = team
        UNION ALL SELECT octet_length(body) FROM comments WHERE team_id = team
    ) stored
    WHERE team = ANY ((SELECT my_teams())::text[]);
$$;

-- A draft or a thread of a confidential file holds its text, so reading one is reading the file.
CREATE FUNCTION audit_reads(file_ids text[]) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT audit(team_id, 'file.read', id) FROM files
    WHERE id = ANY (file_ids) AND confidential AND team_id = ANY ((SELECT my_teams('ADMIN'))::text[]);
$$;

CREATE FUNCTION caller_may_comment() RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN EXISTS (SELECT FROM caller_token WHERE NOT read_only);
END $$;

CREATE VIEW readable_files WITH (security_invoker) AS
    SELECT id FROM files
    WHERE NOT confidential OR team_id = ANY ((SELECT my_teams('ADMIN'))::text[]);
GRANT SELECT ON readable_files TO pasaje_app;

ALTER TABLE drafts ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE, DELETE ON drafts TO pasaje_app;
CREATE POLICY own ON drafts AS RESTRICTIVE TO pasaje_app USING (
    user_id = (SELECT caller_id())
    AND (file_id IS NULL OR EXISTS (SELECT FROM readable_files r WHERE r.id = file_id))
    AND (NOT will_be_confidential OR team_id = ANY ((SELECT my_teams('ADMIN'))::text[]))
    AND (file_id IS NOT NULL OR NOT EXISTS (
        SELECT FROM file_versions v
        WHERE v.book_id = drafts.book_id AND v.path = saved_path AND v.until IS NULL
          AND NOT EXISTS (SELECT FROM readable_files r WHERE r.id = v.file_id)
    ))
);
CREATE POLICY read ON drafts FOR SELECT TO pasaje_app USING (book_id IN (SELECT id FROM books));
CREATE POLICY write ON drafts TO pasaje_app USING (book_id IN (SELECT id FROM writable_books));

ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (body), DELETE ON notes TO pasaje_app;
CREATE POLICY in_reach ON notes AS RESTRICTIVE TO pasaje_app USING (book_id IN (SELECT id FROM books));
CREATE POLICY read ON notes FOR SELECT TO pasaje_app USING (true);
CREATE POLICY write ON notes TO pasaje_app
    USING (author_id = (SELECT caller_id()) AND (SELECT caller_may_comment()));
CREATE POLICY remove ON notes FOR DELETE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

ALTER TABLE threads ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (written_in, start, stop, paragraph, is_gone, resolved)
    ON threads TO pasaje_app;
CREATE POLICY in_reach ON threads AS RESTRICTIVE TO pasaje_app
    USING (EXISTS (SELECT FROM readable_files r WHERE r.id = file_id));
CREATE POLICY read ON threads FOR SELECT TO pasaje_app USING (true);
CREATE POLICY write ON threads TO pasaje_app USING ((SELECT caller_may_comment()));

ALTER TABLE comments ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, DELETE ON comments TO pasaje_app;
CREATE POLICY in_reach ON comments AS RESTRICTIVE TO pasaje_app
    USING (EXISTS (SELECT FROM threads WHERE threads.id = thread_id));
CREATE POLICY read ON comments FOR SELECT TO pasaje_app USING (true);
CREATE POLICY write ON comments TO pasaje_app
    USING (author_id = (SELECT caller_id()) AND (SELECT caller_may_comment()));
CREATE POLICY remove ON comments FOR DELETE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

-- A thread goes with its last comment. Nobody deletes one directly, and with it others' words.
CREATE FUNCTION drop_empty_thread() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    PERFORM FROM threads WHERE id = OLD.thread_id FOR UPDATE;
    DELETE FROM threads
    WHERE id = OLD.thread_id AND NOT EXISTS (SELECT FROM comments WHERE thread_id = OLD.thread_id);
    RETURN NULL;
END $$;
CREATE TRIGGER drop_empty_thread AFTER DELETE ON comments
    FOR EACH ROW EXECUTE FUNCTION drop_empty_thread();

CREATE POLICY read_commenters ON users FOR SELECT TO pasaje_app USING (
    EXISTS (SELECT FROM comments WHERE author_id = users.id)
    OR EXISTS (SELECT FROM notes WHERE author_id = users.id)
);
