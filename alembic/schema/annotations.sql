-- The database as the migrations leave it: notes, comments, names and synopses.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.

-- ==== notes ======================================================================================

-- Each row is a member's note on a whole book.
CREATE TABLE notes (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    author_id text NOT NULL COLLATE "C",
    body text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    token_id text COLLATE "C",
    through text,
    CONSTRAINT notes_id_key UNIQUE (id),
    CONSTRAINT notes_pkey PRIMARY KEY (team_id, book_id, id),
    CONSTRAINT notes_author_id_fkey FOREIGN KEY (author_id)
        REFERENCES users(id),
    CONSTRAINT notes_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE
);

CREATE INDEX notes_author_id_idx ON notes (author_id);
CREATE INDEX notes_book_id_id_idx ON notes (book_id, id);

ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
-- A note is hidden from whoever cannot see its book.
CREATE POLICY in_reach ON notes AS RESTRICTIVE TO pasaje_app
    USING ((book_id IN (SELECT books.id FROM books)));
CREATE POLICY read ON notes FOR SELECT TO pasaje_app
    USING (true);
-- Admins and owners delete anyone's note.
CREATE POLICY remove ON notes FOR DELETE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY write ON notes TO pasaje_app
    USING (author_id = (SELECT caller_id()) AND (SELECT caller_may_comment()));

GRANT SELECT, INSERT, DELETE, UPDATE (body) ON TABLE notes TO pasaje_app;

CREATE TRIGGER record_token BEFORE INSERT ON notes
    FOR EACH ROW EXECUTE FUNCTION record_token();

-- ==== threads ====================================================================================

-- Each row is a comment thread, anchored to a range of a file's text. When a commit moves that
-- text, the anchor moves too.
CREATE TABLE threads (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    file_id text NOT NULL COLLATE "C",
    quote text NOT NULL,
    -- This identifies the row in contents that start, stop and paragraph refer to.
    written_in integer NOT NULL,
    -- start and stop are offsets in UTF-16 code units.
    start integer NOT NULL,
    stop integer NOT NULL,
    paragraph integer NOT NULL,
    -- True if the quoted text is no longer in the file, or the thread was sealed. The anchor keeps
    -- its last position.
    is_gone boolean DEFAULT false NOT NULL,
    resolved boolean DEFAULT false NOT NULL,
    -- True if the thread stayed confidential when its file was made non-confidential. Commits do
    -- not move a sealed thread's anchor.
    sealed boolean DEFAULT false NOT NULL,
    CONSTRAINT threads_id_key UNIQUE (id),
    CONSTRAINT threads_pkey PRIMARY KEY (team_id, book_id, id),
    CONSTRAINT threads_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id)
        REFERENCES files(team_id, book_id, id) ON DELETE CASCADE
);

CREATE INDEX threads_book_id_id_idx ON threads (book_id, id);
CREATE INDEX threads_file_id_id_idx ON threads (file_id, id);

ALTER TABLE threads ENABLE ROW LEVEL SECURITY;
-- A thread is hidden from whoever may not read its file.
CREATE POLICY in_reach ON threads AS RESTRICTIVE TO pasaje_app
    USING ((EXISTS (SELECT FROM readable_files r WHERE r.id = threads.file_id)));
CREATE POLICY read ON threads FOR SELECT TO pasaje_app
    USING (true);
-- Only admins and owners see a sealed thread.
CREATE POLICY sealed ON threads AS RESTRICTIVE TO pasaje_app
    USING (NOT sealed OR (team_id = ANY ((SELECT my_teams('ADMIN'))::text[])));
CREATE POLICY write ON threads TO pasaje_app
    USING ((SELECT caller_may_comment()));

GRANT SELECT, INSERT, UPDATE (written_in, start, stop, paragraph, is_gone, resolved) ON TABLE
    threads TO pasaje_app;

-- ==== comments ===================================================================================

-- Each row is a comment in a thread.
CREATE TABLE comments (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    thread_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    author_id text NOT NULL COLLATE "C",
    body text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    token_id text COLLATE "C",
    through text,
    CONSTRAINT comments_id_key UNIQUE (id),
    CONSTRAINT comments_pkey PRIMARY KEY (team_id, book_id, thread_id, id),
    CONSTRAINT comments_author_id_fkey FOREIGN KEY (author_id)
        REFERENCES users(id),
    CONSTRAINT comments_team_id_book_id_thread_id_fkey FOREIGN KEY (team_id, book_id, thread_id)
        REFERENCES threads(team_id, book_id, id) ON DELETE CASCADE
);

CREATE INDEX comments_author_id_idx ON comments (author_id);
CREATE INDEX comments_book_id_created_at_idx ON comments (book_id, created_at);
CREATE INDEX comments_thread_id_id_idx ON comments (thread_id, id);

ALTER TABLE comments ENABLE ROW LEVEL SECURITY;
-- A comment is hidden from whoever cannot see its thread.
CREATE POLICY in_reach ON comments AS RESTRICTIVE TO pasaje_app
    USING ((EXISTS (SELECT FROM threads WHERE threads.id = comments.thread_id)));
CREATE POLICY read ON comments FOR SELECT TO pasaje_app
    USING (true);
-- Admins and owners delete anyone's comment.
CREATE POLICY remove ON comments FOR DELETE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY write ON comments TO pasaje_app
    USING (author_id = (SELECT caller_id()) AND (SELECT caller_may_comment()));

GRANT SELECT, INSERT, DELETE ON TABLE comments TO pasaje_app;

CREATE TRIGGER drop_empty_thread AFTER DELETE ON comments
    FOR EACH ROW EXECUTE FUNCTION drop_empty_thread();
CREATE TRIGGER record_token BEFORE INSERT ON comments
    FOR EACH ROW EXECUTE FUNCTION record_token();

-- Deletes a thread when its last comment is deleted. No application role can delete a thread
-- directly.
CREATE FUNCTION drop_empty_thread() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    PERFORM FROM threads WHERE id = OLD.thread_id FOR UPDATE;
    DELETE FROM threads
    WHERE id = OLD.thread_id AND NOT EXISTS (SELECT FROM comments WHERE thread_id = OLD.thread_id);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION drop_empty_thread() FROM PUBLIC;
GRANT ALL ON FUNCTION drop_empty_thread() TO pasaje_app;

CREATE TYPE name_kind AS ENUM (
    'CHARACTER',
    'PLACE'
);

-- ==== names ======================================================================================

-- Each row is a character or a place in a book. An edit replaces the row with a new row, so the id
-- also identifies the version.
CREATE TABLE names (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    name text NOT NULL,
    kind name_kind NOT NULL,
    aliases text[] NOT NULL,
    -- These phrases do not count as mentions of the character or place.
    excluding text[] NOT NULL,
    CONSTRAINT names_pkey PRIMARY KEY (team_id, book_id, id),
    CONSTRAINT names_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE
);

CREATE INDEX names_book_id_id_idx ON names (book_id, id);

ALTER TABLE names ENABLE ROW LEVEL SECURITY;
CREATE POLICY read ON names FOR SELECT TO pasaje_app
    USING ((book_id IN (SELECT books.id FROM books)));
CREATE POLICY write ON names TO pasaje_app
    USING ((book_id IN (SELECT writable_books.id FROM writable_books)));

GRANT SELECT, INSERT, DELETE ON TABLE names TO pasaje_app;

-- ==== synopses ===================================================================================

-- Each row is a summary of a range of consecutive paragraphs in a file. The ranges do not overlap.
CREATE TABLE synopses (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    file_id text NOT NULL COLLATE "C",
    -- first_paragraph and last_paragraph are paragraph numbers at the latest commit. Both are null
    -- while the summarised paragraphs are missing from the file.
    first_paragraph integer,
    last_paragraph integer,
    text text NOT NULL,
    -- These are the paragraphs as they were when the synopsis was written.
    described text[] NOT NULL,
    -- True if the paragraphs have changed since the synopsis was written.
    stale boolean NOT NULL,
    by_model boolean NOT NULL,
    token_id text COLLATE "C",
    through text,
    -- While the summarised paragraphs are missing from the file, this holds the text that they last
    -- had.
    last_text text[] DEFAULT '{}'::text[] NOT NULL,
    -- True if the file was made non-confidential, but the text that the synopsis describes stayed
    -- confidential.
    sealed boolean DEFAULT false NOT NULL,
    CONSTRAINT synopses_id_key UNIQUE (id),
    CONSTRAINT synopses_pkey PRIMARY KEY (team_id, book_id, id),
    CONSTRAINT synopses_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id)
        REFERENCES files(team_id, book_id, id) ON DELETE CASCADE
);

CREATE INDEX synopses_file_id_first_paragraph_idx ON synopses (file_id, first_paragraph);

ALTER TABLE synopses ENABLE ROW LEVEL SECURITY;
-- The worker can reach a synopsis only if it can see a passage of the same file. In addition, the
-- synopsis must be indexed as a passage, or its book must have automatic synopses turned on.
CREATE POLICY in_reach ON synopses AS RESTRICTIVE TO pasaje_worker
    USING ((EXISTS (SELECT FROM passages
                WHERE passages.file_id = synopses.file_id))
        AND ((book_id IN (SELECT auto_synopses.book_id FROM auto_synopses))
            OR (EXISTS (SELECT FROM passages
                    WHERE passages.synopsis_id = synopses.id))));
CREATE POLICY read ON synopses FOR SELECT TO pasaje_app
    USING ((EXISTS (SELECT FROM readable_files r WHERE r.id = synopses.file_id)));
-- Only admins and owners see a sealed synopsis.
CREATE POLICY sealed ON synopses AS RESTRICTIVE TO pasaje_app
    USING (NOT sealed OR (team_id = ANY ((SELECT my_teams('ADMIN'))::text[])));
-- The worker adds and deletes only synopses that the chat model wrote, in books that have automatic
-- synopses turned on.
CREATE POLICY work ON synopses TO pasaje_worker
    USING (by_model AND (book_id IN (SELECT auto_synopses.book_id FROM auto_synopses)));
-- The worker can read every synopsis that the policy in_reach allows, including synopses that
-- people wrote.
CREATE POLICY work_from ON synopses FOR SELECT TO pasaje_worker
    USING (true);
CREATE POLICY write ON synopses TO pasaje_app
    USING ((EXISTS (SELECT FROM writable_files w WHERE w.id = synopses.file_id)));

GRANT SELECT, INSERT, DELETE, UPDATE (first_paragraph, last_paragraph, stale, token_id, through,
    last_text, sealed) ON TABLE synopses TO pasaje_app;
GRANT SELECT, INSERT, DELETE ON TABLE synopses TO pasaje_worker;

CREATE TRIGGER record_token BEFORE INSERT ON synopses
    FOR EACH ROW EXECUTE FUNCTION record_token();

-- ==== auto_synopses ==============================================================================

-- A book has a row here while automatic synopses, which the chat model writes, are turned on. The
-- row holds the worker's progress, and none of the book's text.
CREATE TABLE auto_synopses (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    -- This is when the worker should next work on the book, or null if there is nothing to do.
    due_at timestamp with time zone,
    -- This is the time of the latest commit since automatic synopses were turned on.
    edited_at timestamp with time zone,
    served_at timestamp with time zone,
    -- One worker has claimed the book until this time.
    busy_until timestamp with time zone,
    -- The worker resumes after this cursor in the book's list of scenes.
    resume_after text,
    -- This counts consecutive failures.
    failures integer DEFAULT 0 NOT NULL,
    -- This says why the work is paused, as JSON with a reason code and the values for its message.
    pause text,
    CONSTRAINT auto_synopses_book_id_key UNIQUE (book_id),
    CONSTRAINT auto_synopses_pkey PRIMARY KEY (team_id, book_id),
    CONSTRAINT auto_synopses_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE
);

CREATE INDEX auto_synopses_due_at_idx ON auto_synopses (due_at);

ALTER TABLE auto_synopses ENABLE ROW LEVEL SECURITY;
-- The row is hidden from whoever cannot see its book.
CREATE POLICY in_reach ON auto_synopses AS RESTRICTIVE TO pasaje_app
    USING ((book_id IN (SELECT books.id FROM books)));
CREATE POLICY manage ON auto_synopses TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY read ON auto_synopses FOR SELECT TO pasaje_app
    USING (true);
-- Writers may update the row, so that a commit can set due_at and edited_at.
CREATE POLICY wake ON auto_synopses FOR UPDATE TO pasaje_app
    USING ((book_id IN (SELECT writable_books.id FROM writable_books)));
CREATE POLICY work ON auto_synopses TO pasaje_worker
    USING (true);

GRANT SELECT, INSERT, DELETE, UPDATE (due_at, edited_at) ON TABLE auto_synopses TO pasaje_app;
GRANT SELECT, UPDATE (due_at, served_at, busy_until, resume_after, failures, pause) ON TABLE
    auto_synopses TO pasaje_worker;

CREATE TRIGGER audit AFTER INSERT OR DELETE ON auto_synopses
    FOR EACH ROW EXECUTE FUNCTION audit_auto_synopses();

CREATE FUNCTION audit_auto_synopses() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    turned auto_synopses := coalesce(NEW, OLD);
BEGIN
    PERFORM audit(
        team_id,
        CASE TG_OP WHEN 'INSERT' THEN 'book.auto_synopses_on' ELSE 'book.auto_synopses_off' END,
        id
    )
    FROM books WHERE id = turned.book_id;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION audit_auto_synopses() FROM PUBLIC;
