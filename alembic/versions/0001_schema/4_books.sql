CREATE TYPE book_kind AS ENUM ('MANUSCRIPT', 'KNOWLEDGE', 'SCRIPT');

CREATE TABLE books (
    team_id text COLLATE "C" REFERENCES teams ON DELETE CASCADE,
    id text COLLATE "C" UNIQUE,
    title text NOT NULL,
    kind book_kind NOT NULL,
    head_number integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, id)
);

CREATE TABLE commits (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    number integer,
    id text COLLATE "C" NOT NULL UNIQUE,
    message text NOT NULL,
    author_id text COLLATE "C" NOT NULL REFERENCES users,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, book_id, number),
    FOREIGN KEY (team_id, book_id) REFERENCES books ON DELETE CASCADE
);
CREATE INDEX ON commits (book_id, number);
CREATE INDEX ON commits (author_id);

CREATE TABLE files (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    id text COLLATE "C" UNIQUE,
    confidential boolean NOT NULL,
    PRIMARY KEY (team_id, book_id, id),
    UNIQUE (id, confidential),
    FOREIGN KEY (team_id, book_id) REFERENCES books ON DELETE CASCADE
);

CREATE TABLE contents (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    file_id text COLLATE "C",
    written_in integer,
    text text NOT NULL,
    PRIMARY KEY (team_id, book_id, file_id, written_in),
    FOREIGN KEY (team_id, book_id, file_id) REFERENCES files ON DELETE CASCADE
);

CREATE TABLE file_versions (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    file_id text COLLATE "C",
    since integer,
    until integer,
    path text COLLATE "C" NOT NULL,
    reading_order text COLLATE "C" NOT NULL,
    written_in integer NOT NULL,
    PRIMARY KEY (team_id, book_id, file_id, since),
    FOREIGN KEY (team_id, book_id, file_id) REFERENCES files ON DELETE CASCADE,
    CONSTRAINT file_versions_content_fkey
        FOREIGN KEY (team_id, book_id, file_id, written_in) REFERENCES contents ON DELETE CASCADE
);
CREATE INDEX ON file_versions (book_id, path);
CREATE INDEX ON file_versions (file_id);
CREATE UNIQUE INDEX file_versions_present_path_key ON file_versions (book_id, path)
    WHERE until IS NULL;

-- The only way to a confidential file's text, so no read goes unaudited.
CREATE FUNCTION read_confidential(file_ids text[], commit_numbers integer[])
RETURNS TABLE (file_id text, written_in integer, text text)
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    WITH found AS (
        SELECT contents.*
        FROM unnest(file_ids, commit_numbers) AS wanted (id, number)
        JOIN files ON files.id = wanted.id AND files.confidential
        JOIN contents ON (contents.team_id, contents.book_id, contents.file_id, contents.written_in)
                       = (files.team_id, files.book_id, files.id, wanted.number)
        WHERE files.team_id = ANY ((SELECT my_teams('ADMIN'))::text[])
    ), audited AS (
        INSERT INTO audit_events (team_id, action, actor_id, subject)
        SELECT team_id, 'file.read', caller_id(), found.file_id FROM found
    )
    SELECT found.file_id, found.written_in, found.text FROM found;
$$;

-- Whoever sees a book sees its parts, so the policies below defer to this one.
ALTER TABLE books ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (head_number) ON books TO pasaje_app;
CREATE POLICY read ON books FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams())::text[]));
CREATE POLICY add ON books FOR INSERT TO pasaje_app
    WITH CHECK (team_id = ANY ((SELECT my_teams('WRITER'))::text[]));
CREATE POLICY advance ON books FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('WRITER'))::text[]));

CREATE VIEW writable_books WITH (security_invoker) AS
    SELECT id FROM books WHERE team_id = ANY ((SELECT my_teams('WRITER'))::text[]);

CREATE VIEW writable_files WITH (security_invoker) AS
    SELECT id FROM files
    WHERE team_id = ANY ((SELECT my_teams('WRITER'))::text[])
      AND (NOT confidential OR team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT ON writable_books, writable_files TO pasaje_app;

ALTER TABLE commits ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT ON commits TO pasaje_app;
CREATE POLICY read ON commits FOR SELECT TO pasaje_app
    USING (book_id IN (SELECT id FROM books));
CREATE POLICY add ON commits FOR INSERT TO pasaje_app WITH CHECK (
    author_id = (SELECT caller_id()) AND book_id IN (SELECT id FROM writable_books)
);

-- An author keeps their name in a book's history after leaving its team.
CREATE POLICY read_authors ON users FOR SELECT TO pasaje_app
    USING (EXISTS (SELECT FROM commits WHERE author_id = users.id));

ALTER TABLE files ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (confidential) ON files TO pasaje_app;
CREATE POLICY read ON files FOR SELECT TO pasaje_app
    USING (book_id IN (SELECT id FROM books));
CREATE POLICY add ON files FOR INSERT TO pasaje_app WITH CHECK (
    book_id IN (SELECT id FROM writable_books)
    AND (NOT confidential OR team_id = ANY ((SELECT my_teams('ADMIN'))::text[]))
);
CREATE POLICY mark ON files FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

-- No role selects confidential text, not even an owner's: a search could not find it if it tried.
ALTER TABLE contents ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT ON contents TO pasaje_app;
CREATE POLICY read ON contents FOR SELECT TO pasaje_app
    USING (EXISTS (SELECT FROM files WHERE files.id = file_id AND NOT confidential));
CREATE POLICY add ON contents FOR INSERT TO pasaje_app
    WITH CHECK (EXISTS (SELECT FROM writable_files w WHERE w.id = file_id));

ALTER TABLE file_versions ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (until) ON file_versions TO pasaje_app;
CREATE POLICY read ON file_versions FOR SELECT TO pasaje_app
    USING (book_id IN (SELECT id FROM books));
CREATE POLICY add ON file_versions FOR INSERT TO pasaje_app
    WITH CHECK (EXISTS (SELECT FROM writable_files w WHERE w.id = file_id));
CREATE POLICY supersede ON file_versions FOR UPDATE TO pasaje_app
    USING (until IS NULL AND EXISTS (SELECT FROM writable_files w WHERE w.id = file_id))
    WITH CHECK (until > since);
