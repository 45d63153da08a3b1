CREATE TYPE book_kind AS ENUM ('MANUSCRIPT', 'KNOWLEDGE', 'SCRIPT');

CREATE TABLE books (
    team_id text COLLATE "C" REFERENCES teams ON DELETE CASCADE,
    id text COLLATE "C" UNIQUE,
    title text NOT NULL,
    author_name text,
    description text,
    kind book_kind NOT NULL,
    head_number integer NOT NULL DEFAULT 0,
    restricted boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (team_id, id)
);

CREATE TABLE book_members (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    user_id text COLLATE "C",
    PRIMARY KEY (team_id, book_id, user_id),
    FOREIGN KEY (team_id, book_id) REFERENCES books ON DELETE CASCADE,
    FOREIGN KEY (team_id, user_id) REFERENCES memberships ON DELETE CASCADE
);
CREATE INDEX ON book_members (user_id);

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
    flipped_in integer NOT NULL DEFAULT 0,
    PRIMARY KEY (team_id, book_id, id),
    UNIQUE (id, confidential),
    FOREIGN KEY (team_id, book_id) REFERENCES books ON DELETE CASCADE
);

CREATE TABLE contents (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    file_id text COLLATE "C",
    written_in integer,
    text bytea NOT NULL,
    bytes integer NOT NULL GENERATED ALWAYS AS (octet_length(text)) STORED,
    PRIMARY KEY (team_id, book_id, file_id, written_in),
    FOREIGN KEY (team_id, book_id, file_id) REFERENCES files ON DELETE CASCADE
);
-- Not compressed, so that an excerpt costs the same wherever it is in the file.
ALTER TABLE contents ALTER text SET STORAGE EXTERNAL;
CREATE INDEX ON contents (team_id, bytes);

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

-- By the member's own role, not the token's: an admin's assistant reads what the admin does.
CREATE FUNCTION teams_i_oversee() RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        SELECT team_id FROM memberships WHERE user_id = (SELECT caller_id()) AND role >= 'ADMIN'
    );
END $$;

CREATE FUNCTION books_that_name_me() RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT book_id FROM book_members WHERE user_id = (SELECT caller_id()));
END $$;

-- Null unless the token is limited to some books.
CREATE FUNCTION my_tokens_books() RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    RETURN (SELECT book_ids FROM caller_token);
END $$;

-- Whoever sees a book sees its parts, so the policies below defer to this one.
ALTER TABLE books ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE (head_number, title, restricted), DELETE ON books TO pasaje_app;
CREATE POLICY read ON books FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams())::text[]));
CREATE POLICY add ON books FOR INSERT TO pasaje_app
    WITH CHECK (team_id = ANY ((SELECT my_teams('WRITER'))::text[]));
CREATE POLICY change ON books FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('WRITER'))::text[]));
CREATE POLICY remove ON books FOR DELETE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY in_reach ON books AS RESTRICTIVE TO pasaje_app USING (
    (NOT restricted
     OR team_id = ANY ((SELECT teams_i_oversee())::text[])
     OR id = ANY ((SELECT books_that_name_me())::text[]))
    AND coalesce(id = ANY ((SELECT my_tokens_books())::text[]), true)
);

-- A writer updates the row to commit, and a policy cannot tell one column from another.
CREATE FUNCTION guard_book() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF row_security_active('books') AND OLD.team_id <> ALL (my_teams('ADMIN')) THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to manage a book';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER guard_book BEFORE UPDATE OF title, restricted ON books
    FOR EACH ROW EXECUTE FUNCTION guard_book();

ALTER TABLE book_members ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, DELETE ON book_members TO pasaje_app;
CREATE POLICY manage ON book_members TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

CREATE VIEW writable_books WITH (security_invoker) AS
    SELECT id FROM books WHERE team_id = ANY ((SELECT my_teams('WRITER'))::text[]);

CREATE VIEW writable_files WITH (security_invoker) AS
    SELECT id FROM files
    WHERE book_id IN (SELECT id FROM writable_books)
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
GRANT SELECT, INSERT, UPDATE (confidential, flipped_in) ON files TO pasaje_app;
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
