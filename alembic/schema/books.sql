-- The database as the migrations leave it: books, their files and history, drafts and imports.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.

CREATE TYPE book_kind AS ENUM (
    'MANUSCRIPT',
    'KNOWLEDGE',
    'SCRIPT'
);

-- ==== books ======================================================================================

-- Each row is a book: a set of files with a history of commits. The policies on a book's files,
-- commits and notes query this table, so hiding a book hides those rows too.
CREATE TABLE books (
    team_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    title text NOT NULL,
    author_name text,
    description text,
    kind book_kind NOT NULL,
    -- This is the number of the latest commit, or 0 if the book has no commits.
    head_number integer DEFAULT 0 NOT NULL,
    -- Only admins, owners and those in book_members or book_groups see a restricted book.
    restricted boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    created_by text COLLATE "C",
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT books_id_key UNIQUE (id),
    CONSTRAINT books_pkey PRIMARY KEY (team_id, id),
    CONSTRAINT books_created_by_fkey FOREIGN KEY (created_by)
        REFERENCES users(id),
    CONSTRAINT books_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE
);

CREATE INDEX books_created_by_idx ON books (created_by);

ALTER TABLE books ENABLE ROW LEVEL SECURITY;
CREATE POLICY add ON books FOR INSERT TO pasaje_app
    WITH CHECK (team_id = ANY ((SELECT my_teams('WRITER'))::text[]));
-- Writers may update a book, because committing sets head_number. The trigger guard_book limits who
-- may change title and restricted.
CREATE POLICY change ON books FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('WRITER'))::text[]));
-- A restricted book is visible only to admins, owners and the members listed through book_members
-- or book_groups. A token that is limited to some books sees only those books.
CREATE POLICY in_reach ON books AS RESTRICTIVE TO pasaje_app
    USING ((NOT restricted
            OR (team_id = ANY ((SELECT teams_i_oversee())::text[]))
            OR (id = ANY ((SELECT books_that_name_me())::text[])))
        AND COALESCE(id = ANY ((SELECT my_tokens_books())::text[]), true));
CREATE POLICY read ON books FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams())::text[]));
CREATE POLICY remove ON books FOR DELETE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT, INSERT, DELETE, UPDATE (title, head_number, restricted) ON TABLE books TO pasaje_app;

CREATE TRIGGER audit AFTER DELETE OR UPDATE OF title, restricted ON books
    FOR EACH ROW EXECUTE FUNCTION audit_book();
CREATE TRIGGER guard_book BEFORE UPDATE OF title, restricted ON books
    FOR EACH ROW EXECUTE FUNCTION guard_book();
CREATE TRIGGER keep_names BEFORE DELETE ON books
    FOR EACH ROW EXECUTE FUNCTION keep_names();
CREATE TRIGGER touch_book BEFORE UPDATE OF title, head_number ON books
    FOR EACH ROW EXECUTE FUNCTION touch_book();

-- Logs that a book was renamed, restricted, made unrestricted or deleted.
CREATE FUNCTION audit_book() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        PERFORM audit(OLD.team_id, 'book.deleted', OLD.id, OLD.title);
    ELSIF NEW.title <> OLD.title THEN
        PERFORM audit(NEW.team_id, 'book.renamed', NEW.id, NEW.title);
    ELSIF NEW.restricted <> OLD.restricted THEN
        PERFORM audit(NEW.team_id, CASE WHEN NEW.restricted THEN 'book.restricted'
                                        ELSE 'book.opened' END, NEW.id);
    END IF;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION audit_book() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_book() TO pasaje_app;

-- Lets only an admin or owner change whether a book is restricted, or rename a book that someone
-- else created.
CREATE FUNCTION guard_book() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF row_security_active('books') THEN
        IF OLD.team_id <> ALL (my_teams('ADMIN'))
            AND (NEW.restricted <> OLD.restricted OR OLD.created_by IS DISTINCT FROM caller_id())
        THEN
            RAISE insufficient_privilege USING MESSAGE = 'permission denied to manage a book';
        END IF;
    END IF;
    RETURN NEW;
END $$;

-- Copies the names of a book and its files into their audit events before the book is deleted.
CREATE FUNCTION keep_names() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    UPDATE audit_events SET subject_name = named.name
    FROM (
        (
            SELECT DISTINCT ON (file_id) file_id, OLD.title || ': ' || path FROM file_versions
            WHERE (team_id, book_id) = (OLD.team_id, OLD.id) ORDER BY file_id, since DESC
        )
        UNION ALL SELECT OLD.id, OLD.title
    ) AS named (id, name)
    WHERE team_id = OLD.team_id AND subject = named.id;
    RETURN OLD;
END $$;
REVOKE ALL ON FUNCTION keep_names() FROM PUBLIC;

-- Sets the book's updated_at when a commit is made or the title is set.
CREATE FUNCTION touch_book() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    NEW.updated_at := clock_timestamp();
    RETURN NEW;
END $$;
REVOKE ALL ON FUNCTION touch_book() FROM PUBLIC;

-- Tells a writer whether their team has a KNOWLEDGE book, even one that is hidden from them.
CREATE FUNCTION has_knowledge_base(team text) RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (
        SELECT FROM books
        WHERE team_id = team AND kind = 'KNOWLEDGE' AND team = ANY (my_teams('WRITER'))
    );
$$;
REVOKE ALL ON FUNCTION has_knowledge_base(team text) FROM PUBLIC;
GRANT ALL ON FUNCTION has_knowledge_base(team text) TO pasaje_app;

-- ==== book_members ===============================================================================

-- Each row lets a member see a restricted book.
CREATE TABLE book_members (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    CONSTRAINT book_members_pkey PRIMARY KEY (team_id, book_id, user_id),
    CONSTRAINT book_members_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE,
    CONSTRAINT book_members_team_id_user_id_fkey FOREIGN KEY (team_id, user_id)
        REFERENCES memberships(team_id, user_id) ON DELETE CASCADE
);

CREATE INDEX book_members_user_id_idx ON book_members (user_id);

ALTER TABLE book_members ENABLE ROW LEVEL SECURITY;
CREATE POLICY manage ON book_members TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT, INSERT, DELETE ON TABLE book_members TO pasaje_app;

CREATE TRIGGER audit AFTER INSERT OR DELETE ON book_members
    FOR EACH ROW EXECUTE FUNCTION audit_book_member();

CREATE FUNCTION audit_book_member() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    named book_members := coalesce(NEW, OLD);
BEGIN
    PERFORM audit(
        named.team_id,
        CASE TG_OP WHEN 'INSERT' THEN 'book.member_added' ELSE 'book.member_removed' END,
        named.book_id,
        email
    )
    FROM users WHERE id = named.user_id AND EXISTS (SELECT FROM books WHERE id = named.book_id);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION audit_book_member() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_book_member() TO pasaje_app;

-- ==== book_groups ================================================================================

-- Each row lets a group's members see a restricted book.
CREATE TABLE book_groups (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    group_id text NOT NULL COLLATE "C",
    CONSTRAINT book_groups_pkey PRIMARY KEY (team_id, book_id, group_id),
    CONSTRAINT book_groups_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE,
    CONSTRAINT book_groups_team_id_group_id_fkey FOREIGN KEY (team_id, group_id)
        REFERENCES groups(team_id, id) ON DELETE CASCADE
);

CREATE INDEX book_groups_group_id_idx ON book_groups (group_id);

ALTER TABLE book_groups ENABLE ROW LEVEL SECURITY;
CREATE POLICY manage ON book_groups TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

GRANT SELECT, INSERT, DELETE ON TABLE book_groups TO pasaje_app;

CREATE TRIGGER audit AFTER INSERT OR DELETE ON book_groups
    FOR EACH ROW EXECUTE FUNCTION audit_group();

-- ==== commits ====================================================================================

-- Each row is a commit, and is numbered from 1 in its book.
CREATE TABLE commits (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    number integer NOT NULL,
    id text NOT NULL COLLATE "C",
    message text NOT NULL,
    author_id text NOT NULL COLLATE "C",
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    token_id text COLLATE "C",
    -- This is the name of the access token that made the commit. It is null for a sign-in session.
    through text,
    CONSTRAINT commits_id_key UNIQUE (id),
    CONSTRAINT commits_pkey PRIMARY KEY (team_id, book_id, number),
    CONSTRAINT commits_author_id_fkey FOREIGN KEY (author_id)
        REFERENCES users(id),
    CONSTRAINT commits_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE
);

CREATE INDEX commits_author_id_idx ON commits (author_id);
CREATE INDEX commits_book_id_number_idx ON commits (book_id, number);

ALTER TABLE commits ENABLE ROW LEVEL SECURITY;
CREATE POLICY add ON commits FOR INSERT TO pasaje_app
    WITH CHECK (author_id = (SELECT caller_id())
        AND (book_id IN (SELECT writable_books.id FROM writable_books)));
CREATE POLICY read ON commits FOR SELECT TO pasaje_app
    USING ((book_id IN (SELECT books.id FROM books)));

GRANT SELECT, INSERT ON TABLE commits TO pasaje_app;

CREATE TRIGGER record_token BEFORE INSERT ON commits
    FOR EACH ROW EXECUTE FUNCTION record_token();

-- Copies the id and name of the caller's token into the new row's token_id and through. They are
-- copied because revoking a token deletes its row. A sign-in session's name is not copied.
CREATE FUNCTION record_token() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    SELECT id, CASE WHEN origin <> 'SIGN_IN' THEN name END INTO NEW.token_id, NEW.through
    FROM caller_token;
    RETURN NEW;
END $$;
REVOKE ALL ON FUNCTION record_token() FROM PUBLIC;

-- ==== files ======================================================================================

-- Each row is a file's identity, which lasts through edits, renames and deletion. Paths are in
-- file_versions, and texts are in contents.
CREATE TABLE files (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    -- True if the file is marked confidential now. All its earlier versions are then confidential
    -- too.
    confidential boolean NOT NULL,
    -- This is the number of the commit at which the column confidential last changed.
    flipped_in integer DEFAULT 0 NOT NULL,
    -- When a file is made non-confidential, the contents written before the commit with this number
    -- stay confidential, except for opened_text. Those contents are called sealed. 0 means that
    -- nothing is sealed.
    sealed_before integer DEFAULT 0 NOT NULL,
    -- When the file was made non-confidential, its current content had this written_in. That
    -- content is not sealed.
    opened_text integer DEFAULT 0 NOT NULL,
    CONSTRAINT files_id_confidential_key UNIQUE (id, confidential),
    CONSTRAINT files_id_key UNIQUE (id),
    CONSTRAINT files_pkey PRIMARY KEY (team_id, book_id, id),
    CONSTRAINT files_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE
);

ALTER TABLE files ENABLE ROW LEVEL SECURITY;
CREATE POLICY add ON files FOR INSERT TO pasaje_app
    WITH CHECK ((book_id IN (SELECT writable_books.id FROM writable_books))
        AND (NOT confidential
            OR (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]))));
-- Admins and owners make files confidential or non-confidential.
CREATE POLICY mark ON files FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY read ON files FOR SELECT TO pasaje_app
    USING ((book_id IN (SELECT books.id FROM books)));

GRANT SELECT, INSERT, UPDATE (confidential, flipped_in, sealed_before, opened_text) ON TABLE files
    TO pasaje_app;

CREATE TRIGGER audit AFTER INSERT OR UPDATE OF confidential ON files
    FOR EACH ROW EXECUTE FUNCTION audit_mark();
CREATE TRIGGER drop_passages BEFORE UPDATE OF confidential ON files
    FOR EACH ROW WHEN (new.confidential) EXECUTE FUNCTION drop_passages();
CREATE TRIGGER drop_passages_of_sealed BEFORE UPDATE OF sealed_before ON files
    FOR EACH ROW WHEN ((new.sealed_before < old.sealed_before)) EXECUTE FUNCTION drop_passages();
CREATE TRIGGER open_history AFTER UPDATE OF sealed_before ON files
    FOR EACH ROW WHEN ((new.sealed_before = 0)) EXECUTE FUNCTION open_history();
CREATE TRIGGER seal_threads AFTER UPDATE OF sealed_before ON files
    FOR EACH ROW WHEN ((new.sealed_before > old.sealed_before)) EXECUTE FUNCTION seal_threads();

-- Logs that a file was made confidential or non-confidential.
CREATE FUNCTION audit_mark() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF NEW.confidential <> coalesce(OLD.confidential, false) THEN
        PERFORM audit(NEW.team_id, CASE WHEN NEW.confidential THEN 'file.marked'
                                        ELSE 'file.unmarked' END, NEW.id);
    END IF;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION audit_mark() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_mark() TO pasaje_app;

-- Deletes a file's passages, and with them their vectors, when the file is made confidential or its
-- sealed contents are unsealed.
CREATE FUNCTION drop_passages() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    WITH gone AS (DELETE FROM passages WHERE file_id = NEW.id RETURNING until)
    UPDATE book_indexes
    SET erasures = erasures + 1,
        paragraphs = paragraphs - (SELECT count(*) FROM gone WHERE until IS NULL)
    WHERE book_id = NEW.book_id;
    RETURN NEW;
END $$;
REVOKE ALL ON FUNCTION drop_passages() FROM PUBLIC;
GRANT ALL ON FUNCTION drop_passages() TO pasaje_app;

-- When a file's whole history is made non-confidential, unseals the file's threads, deletes its
-- fingerprint and logs the event.
CREATE FUNCTION open_history() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    UPDATE threads SET sealed = false WHERE file_id = NEW.id;
    DELETE FROM fingerprints WHERE (team_id, book_id, file_id) = (NEW.team_id, NEW.book_id, NEW.id);
    PERFORM audit(NEW.team_id, 'file.history_opened', NEW.id);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION open_history() FROM PUBLIC;

-- Seals a file's threads when the file is made non-confidential but its history is not. A thread is
-- left as it is if all its comments were made after the content opened_text was committed and
-- before the file was last marked confidential.
CREATE FUNCTION seal_threads() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    written timestamptz := (
        SELECT created_at FROM commits WHERE (book_id, number) = (NEW.book_id, NEW.opened_text)
    );
    marked timestamptz := (
        SELECT max(created_at) FROM audit_events
        WHERE (team_id, action, subject) = (NEW.team_id, 'file.marked', NEW.id)
    );
BEGIN
    UPDATE threads SET sealed = true, is_gone = true WHERE file_id = NEW.id AND EXISTS (
        SELECT FROM comments
        WHERE thread_id = threads.id AND (created_at BETWEEN written AND marked) IS NOT TRUE
    );
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION seal_threads() FROM PUBLIC;

-- Lets an admin or owner erase a deleted file's contents, fingerprint, passages, synopses, threads
-- and drafts. The file's rows in file_versions remain, and all point to one empty content.
CREATE FUNCTION purge_file(file text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    last file_versions;
    head integer;
BEGIN
    SELECT * INTO last FROM file_versions WHERE file_id = file ORDER BY since DESC LIMIT 1;
    IF last.until IS NULL OR last.team_id <> ALL (my_teams('ADMIN')) THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to purge a file';
    END IF;
    SELECT head_number INTO head FROM books WHERE id = last.book_id;
    INSERT INTO contents (team_id, book_id, file_id, written_in, text)
    VALUES (last.team_id, last.book_id, file, head, '');
    UPDATE file_versions SET written_in = head WHERE file_id = file;
    UPDATE imported_files SET written_in = head
    WHERE (team_id, book_id, file_id) = (last.team_id, last.book_id, file);
    DELETE FROM contents
    WHERE (team_id, book_id, file_id) = (last.team_id, last.book_id, file) AND written_in <> head;
    DELETE FROM fingerprints WHERE (team_id, book_id, file_id) = (last.team_id, last.book_id, file);
    DELETE FROM passages WHERE file_id = file;
    DELETE FROM synopses WHERE file_id = file;
    DELETE FROM threads WHERE file_id = file;
    DELETE FROM drafts WHERE book_id = last.book_id
        AND (file_id = file OR (file_id IS NULL AND saved_path = last.path AND base_number < last.until));
    -- Earlier releases quoted the text in the message of a replacement.
    UPDATE commits SET message = 'Find and replace'
    WHERE book_id = last.book_id AND message LIKE 'Replace “%” with “%”'
        AND number IN (SELECT since FROM file_versions WHERE file_id = file);
    UPDATE book_indexes SET erasures = erasures + 1 WHERE book_id = last.book_id;
    INSERT INTO purges VALUES (last.book_id, head) ON CONFLICT DO NOTHING;
    PERFORM audit(last.team_id, 'file.purged', file, last.path);
END $$;
REVOKE ALL ON FUNCTION purge_file(file text) FROM PUBLIC;
GRANT ALL ON FUNCTION purge_file(file text) TO pasaje_app;

-- ==== file_versions ==============================================================================

-- Each row is a file's path and content over a range of commits.
CREATE TABLE file_versions (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    file_id text NOT NULL COLLATE "C",
    -- This is the first commit that has the version.
    since integer NOT NULL,
    -- This is the first commit that no longer has this version. It is null for the current version.
    until integer,
    path text NOT NULL COLLATE "C",
    -- This key sorts paths as a reader would, with 2.md before 10.md.
    reading_order text NOT NULL COLLATE "C",
    -- With file_id, this identifies the row in contents that holds the version's text.
    written_in integer NOT NULL,
    CONSTRAINT file_versions_pkey PRIMARY KEY (team_id, book_id, file_id, since),
    CONSTRAINT file_versions_content_fkey FOREIGN KEY (team_id, book_id, file_id, written_in)
        REFERENCES contents(team_id, book_id, file_id, written_in) ON DELETE CASCADE,
    CONSTRAINT file_versions_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id)
        REFERENCES files(team_id, book_id, id) ON DELETE CASCADE
);

CREATE INDEX file_versions_book_id_path_idx ON file_versions (book_id, path);
CREATE INDEX file_versions_file_id_idx ON file_versions (file_id);
CREATE UNIQUE INDEX file_versions_present_path_key ON file_versions (book_id, path) WHERE (until IS NULL);

ALTER TABLE file_versions ENABLE ROW LEVEL SECURITY;
CREATE POLICY add ON file_versions FOR INSERT TO pasaje_app
    WITH CHECK ((EXISTS (SELECT FROM writable_files w WHERE w.id = file_versions.file_id)));
-- The worker reads the current version of each file that has a passage visible to the worker.
CREATE POLICY indexed ON file_versions FOR SELECT TO pasaje_worker
    USING (until IS NULL
        AND (EXISTS (SELECT FROM passages p
                WHERE p.file_id = file_versions.file_id)));
CREATE POLICY read ON file_versions FOR SELECT TO pasaje_app
    USING ((book_id IN (SELECT books.id FROM books)));
-- A writer may end a file's current version by setting until. Earlier versions cannot be updated.
CREATE POLICY supersede ON file_versions FOR UPDATE TO pasaje_app
    USING (until IS NULL
        AND (EXISTS (SELECT FROM writable_files w
                WHERE w.id = file_versions.file_id)))
    WITH CHECK (until > since);
-- The worker reads all versions in books that have automatic synopses turned on, within the team in
-- the setting pasaje.team.
CREATE POLICY work ON file_versions FOR SELECT TO pasaje_worker
    USING (team_id = (SELECT current_setting('pasaje.team', true))
        AND (book_id IN (SELECT auto_synopses.book_id FROM auto_synopses)));

GRANT SELECT, INSERT, UPDATE (until) ON TABLE file_versions TO pasaje_app;
GRANT SELECT ON TABLE file_versions TO pasaje_worker;

CREATE CONSTRAINT TRIGGER audit AFTER UPDATE OF until ON file_versions DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION audit_file_deletion();

-- Logs a file's deletion. The trigger is deferred to the end of the transaction, because an edit
-- also ends the current version, and only then inserts the next version.
CREATE FUNCTION audit_file_deletion() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM file_versions WHERE file_id = NEW.file_id AND until IS NULL) THEN
        PERFORM audit(NEW.team_id, 'file.deleted', NEW.file_id, NEW.path);
    END IF;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION audit_file_deletion() FROM PUBLIC;
GRANT ALL ON FUNCTION audit_file_deletion() TO pasaje_app;

-- These are the current file versions that this transaction inserted. A row here shows that the
-- caller passed the insert policy, and so may change the file.
CREATE VIEW versions_just_written WITH (security_invoker='true') AS
 SELECT team_id,
    book_id,
    file_id,
    since,
    until,
    path,
    reading_order,
    written_in
   FROM file_versions
  WHERE ((until IS NULL) AND (xmin = (pg_current_xact_id())::xid));

-- ==== contents ===================================================================================

-- Each row is one text of a file. It is kept apart from file_versions so that a policy can hide the
-- text and show the path.
CREATE TABLE contents (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    file_id text NOT NULL COLLATE "C",
    -- This is the number of the commit that wrote the text. If an imported text was changed by a
    -- merge before it was committed, the text as imported is stored under the negated number.
    written_in integer NOT NULL,
    -- This is the text in UTF-8, or a zstd frame if the text is packed (compressed). The text of a
    -- current version is never packed.
    text bytea NOT NULL,
    bytes integer GENERATED ALWAYS AS (octet_length(text)) STORED NOT NULL,
    -- This is a packed text's size after decompression. It is null if the text is not packed.
    unpacked_bytes integer,
    -- If the text was compressed with another text of the file as its zstd dictionary, this is the
    -- other text's written_in.
    against integer,
    -- This is the SHA-256 of a packed text after decompression.
    digest bytea,
    -- This is the length of the longest chain of packed texts that lead to this text through the
    -- column against.
    depth integer DEFAULT 0 NOT NULL,
    importer_id text COLLATE "C",
    CONSTRAINT contents_pkey PRIMARY KEY (team_id, book_id, file_id, written_in),
    CONSTRAINT contents_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id)
        REFERENCES files(team_id, book_id, id) ON DELETE CASCADE
);
ALTER TABLE ONLY contents ALTER COLUMN text SET STORAGE EXTERNAL;

CREATE INDEX contents_team_id_bytes_idx ON contents (team_id, bytes);

ALTER TABLE contents ENABLE ROW LEVEL SECURITY;
CREATE POLICY add ON contents FOR INSERT TO pasaje_app
    WITH CHECK ((EXISTS (SELECT FROM writable_files w WHERE w.id = contents.file_id)));
-- A row with a negative written_in holds an imported text as it was before merging. Only the user
-- who imported the text can read the row.
CREATE POLICY imported ON contents AS RESTRICTIVE TO pasaje_app
    USING (written_in > 0 OR importer_id = (SELECT caller_id()));
-- Callers read the texts of files that they can see, except confidential or sealed texts. Even an
-- owner must read those through read_confidential, which logs the read.
CREATE POLICY read ON contents FOR SELECT TO pasaje_app
    USING ((EXISTS (SELECT FROM files
                WHERE files.id = contents.file_id
                AND NOT is_confidential(files.confidential, files.sealed_before, files.opened_text, contents.written_in))));
-- The worker can read a file's current text only while the file has a current passage that is
-- marked outdated.
CREATE POLICY reread ON contents FOR SELECT TO pasaje_worker
    USING ((EXISTS (SELECT FROM file_versions v JOIN passages p USING (file_id)
                WHERE v.file_id = contents.file_id
                AND v.written_in = contents.written_in
                AND v.until IS NULL
                AND p.outdated
                AND p.until IS NULL)));

GRANT SELECT, INSERT ON TABLE contents TO pasaje_app;
GRANT SELECT (team_id, book_id, file_id, written_in, text) ON TABLE contents TO pasaje_worker;

-- Returns the requested contents, and all other contents that are needed to decompress them. It
-- runs with the privileges of whoever calls it.
CREATE FUNCTION content_chains(file_ids text[], commit_numbers integer[]) RETURNS SETOF contents
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE chain (team, book, file, number) AS (
        SELECT files.team_id, files.book_id, files.id, wanted.number
        FROM unnest(file_ids, commit_numbers) AS wanted (id, number),
             LATERAL (SELECT * FROM files WHERE files.id = wanted.id LIMIT 1) AS files
        UNION
        SELECT team, book, file, link.against FROM chain, LATERAL (
            SELECT against FROM contents
            WHERE (team_id, book_id, file_id, written_in) = (team, book, file, number) LIMIT 1
        ) AS link WHERE link.against IS NOT NULL
    )
    SELECT found.* FROM chain, LATERAL (
        SELECT * FROM contents
        WHERE (team_id, book_id, file_id, written_in) = (team, book, file, number) LIMIT 1
    ) AS found
$$;

-- Returns the requested confidential or sealed contents to an admin or owner, and logs a read of
-- each file.
CREATE FUNCTION read_confidential(file_ids text[], commit_numbers integer[]) RETURNS SETOF contents
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    allowed record;
BEGIN
    FOR allowed IN
        SELECT files.team_id, files.id, array_agg(wanted.number) AS numbers
        FROM unnest(file_ids, commit_numbers) AS wanted (id, number)
        JOIN files ON files.id = wanted.id
            AND is_confidential(confidential, sealed_before, opened_text, wanted.number)
        WHERE files.team_id = ANY ((SELECT my_teams('ADMIN'))::text[])
        GROUP BY files.team_id, files.id
    LOOP
        PERFORM audit(allowed.team_id, 'file.read', allowed.id);
        RETURN QUERY SELECT * FROM content_chains(
            array_fill(allowed.id, ARRAY[cardinality(allowed.numbers)]), allowed.numbers
        );
    END LOOP;
END $$;
REVOKE ALL ON FUNCTION read_confidential(file_ids text[], commit_numbers integer[]) FROM PUBLIC;
GRANT ALL ON FUNCTION read_confidential(file_ids text[], commit_numbers integer[]) TO pasaje_app;

-- Returns contents of files that this transaction has just written, so that they can be compressed.
-- Confidential contents require an admin or owner. No read is logged, because the text is not shown
-- to the user.
CREATE FUNCTION read_to_pack(file_ids text[], commit_numbers integer[]) RETURNS SETOF contents
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF NOT file_ids <@ ARRAY(
        SELECT file_id::text COLLATE "default" FROM versions_just_written WHERE file_id = ANY (file_ids)
    ) OR EXISTS (
        SELECT FROM unnest(file_ids, commit_numbers) AS wanted (id, number)
        JOIN files ON files.id = wanted.id
        WHERE is_confidential(confidential, sealed_before, opened_text, wanted.number)
            AND team_id <> ALL ((SELECT my_teams('ADMIN'))::text[])
    ) THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to pack a content';
    END IF;
    RETURN QUERY SELECT * FROM content_chains(file_ids, commit_numbers);
END $$;
REVOKE ALL ON FUNCTION read_to_pack(file_ids text[], commit_numbers integer[]) FROM PUBLIC;
GRANT ALL ON FUNCTION read_to_pack(file_ids text[], commit_numbers integer[]) TO pasaje_app;

-- Stores a file's current text uncompressed, and replaces the text whose written_in equals earlier
-- with the compressed frame. leans says that the frame uses the current text as its dictionary.
-- This transaction must have written the file's current version.
CREATE FUNCTION repack(file text, present_text bytea, earlier integer, frame bytea, leans boolean) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    present file_versions;
    chain_length integer;
BEGIN
    SELECT * INTO present FROM versions_just_written WHERE file_id = file;
    IF NOT FOUND THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to pack a content';
    END IF;
    UPDATE contents SET text = present_text, unpacked_bytes = NULL, against = NULL, digest = NULL
    WHERE (team_id, book_id, file_id, written_in)
        = (present.team_id, present.book_id, file, present.written_in)
      AND digest = sha256(present_text);
    UPDATE contents
    SET text = frame, unpacked_bytes = bytes, digest = sha256(text),
        against = CASE WHEN leans THEN present.written_in END
    WHERE (team_id, book_id, file_id, written_in) = (present.team_id, present.book_id, file, earlier)
      AND digest IS NULL AND earlier <> present.written_in
    RETURNING CASE WHEN leans THEN depth + 1 END INTO chain_length;
    UPDATE contents SET depth = greatest(depth, chain_length)
    WHERE (team_id, book_id, file_id, written_in)
        = (present.team_id, present.book_id, file, present.written_in)
      AND digest IS NULL;
    IF NOT FOUND THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to change a content';
    END IF;
END $$;
REVOKE ALL ON FUNCTION repack(file text, present_text bytea, earlier integer, frame bytea, leans
    boolean) FROM PUBLIC;
GRANT ALL ON FUNCTION repack(file text, present_text bytea, earlier integer, frame bytea, leans
    boolean) TO pasaje_app;

-- ==== fingerprints ===============================================================================

-- Each row holds the hashes that are used to detect copies of a file's confidential text. No
-- application role can read the table, because the hashes could reveal the text.
CREATE TABLE fingerprints (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    file_id text NOT NULL COLLATE "C",
    -- A shingle is the hash of five consecutive words. These are the shingles of the file's
    -- confidential texts, sorted.
    shingles integer[] NOT NULL,
    -- This counts the shingles in the latest confidential text. After the file stops being
    -- confidential, it counts the shingles that remain.
    size integer NOT NULL,
    -- These are the shingles of the text that was current when the file was made non-confidential.
    opened integer[],
    CONSTRAINT fingerprints_pkey PRIMARY KEY (team_id, book_id, file_id),
    CONSTRAINT fingerprints_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id)
        REFERENCES files(team_id, book_id, id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED
);
ALTER TABLE ONLY fingerprints ALTER COLUMN shingles SET STORAGE EXTERNAL;

ALTER TABLE fingerprints ENABLE ROW LEVEL SECURITY;
CREATE POLICY closed ON fingerprints
    USING (false);

-- If are_secret is true, adds the given shingles to a file's fingerprint. Otherwise removes them,
-- because their text is no longer confidential. The caller must be an admin or owner.
CREATE FUNCTION update_fingerprint(book text, file text, given integer[], are_secret boolean) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    team text := (SELECT team_id FROM books WHERE id = book AND team_id = ANY (my_teams('ADMIN')));
BEGIN
    IF team IS NULL THEN
        RAISE insufficient_privilege USING MESSAGE = 'permission denied to change a fingerprint';
    ELSIF are_secret THEN
        INSERT INTO fingerprints AS earlier VALUES (team, book, file, given, cardinality(given))
        ON CONFLICT (team_id, book_id, file_id) DO UPDATE SET
            shingles = ARRAY(SELECT unnest(earlier.shingles) UNION SELECT unnest(given) ORDER BY 1),
            size = excluded.size, opened = NULL;
    ELSE
        UPDATE fingerprints SET (shingles, size, opened) = (
            SELECT coalesce(array_agg(shingle ORDER BY shingle), '{}'), count(*), given
            FROM (SELECT unnest(shingles) EXCEPT SELECT unnest(given)) AS rest (shingle)
        ) WHERE (team_id, book_id, file_id) = (team, book, file);
    END IF;
END $$;
REVOKE ALL ON FUNCTION update_fingerprint(book text, file text, given integer[], are_secret boolean)
    FROM PUBLIC;
GRANT ALL ON FUNCTION update_fingerprint(book text, file text, given integer[], are_secret boolean)
    TO pasaje_app;

-- Checks several texts for copies of the book's confidential files, and returns the position of
-- each text that is a copy, counting from 1. given is the shingles of all the texts, concatenated.
-- starts is the index in given at which each text begins.
CREATE FUNCTION confidential_copies(book text, given integer[], starts integer[], fewest integer[], halves integer[]) RETURNS SETOF integer
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    SET enable_nestloop TO 'off'
    AS $$
    WITH secret AS MATERIALIZED (
        -- A large fingerprint is searched for the given shingles, and a small one is read whole.
        SELECT file_id, size, unnest(CASE
            WHEN cardinality(shingles) < 10 * cardinality(given) THEN shingles
            ELSE ARRAY(
                SELECT DISTINCT one FROM unnest(given) AS one
                WHERE shingles[width_bucket(one, shingles)] = one
            )
        END) AS shingle
        FROM (
            -- The concatenation fetches the array once, and not for each search.
            SELECT file_id, size, shingles || '{}' AS shingles FROM fingerprints
            WHERE team_id = ANY ((SELECT my_teams('WRITER'))::text[]) AND book_id = book OFFSET 0
        ) AS fetched
    ), shared AS (
        -- A shingle has five words, and the next one that is shared may overlap it.
        SELECT number, file_id, size, shingle,
            least(5, lead(place) OVER (PARTITION BY number, file_id ORDER BY place) - place) AS words
        FROM (
            SELECT shingle, place, width_bucket(place::integer, starts) AS number
            FROM unnest(given) WITH ORDINALITY AS one (shingle, place)
        ) AS sent JOIN secret USING (shingle)
    )
    SELECT DISTINCT number FROM shared GROUP BY number, file_id, size
    HAVING sum(words) >= greatest(10, fewest[number])
        AND (sum(words) > halves[number] OR 2 * count(DISTINCT shingle) > size);
$$;
REVOKE ALL ON FUNCTION confidential_copies(book text, given integer[], starts integer[], fewest
    integer[], halves integer[]) FROM PUBLIC;
GRANT ALL ON FUNCTION confidential_copies(book text, given integer[], starts integer[], fewest
    integer[], halves integer[]) TO pasaje_app;

-- Tells an admin or owner whether the text with the given shingles restores words that were removed
-- from a file before that file was made non-confidential.
CREATE FUNCTION has_sealed_words(book text, file text, given integer[]) RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    SELECT EXISTS (
        SELECT FROM fingerprints
        WHERE team_id = ANY ((SELECT my_teams('ADMIN'))::text[]) AND book_id = book
            AND opened IS NOT NULL
            AND (file_id = file OR cardinality(given) < 2 * (
                SELECT count(*) FROM unnest(given) AS one WHERE one IN (SELECT unnest(opened))
            ))
            -- One shingle may be shared by chance, but not two in a row.
            AND EXISTS (
                SELECT FROM unnest(given, given[2:]) AS pair (first, second)
                WHERE first IN (SELECT unnest(shingles)) AND second IN (SELECT unnest(shingles))
            )
    );
$$;
REVOKE ALL ON FUNCTION has_sealed_words(book text, file text, given integer[]) FROM PUBLIC;
GRANT ALL ON FUNCTION has_sealed_words(book text, file text, given integer[]) TO pasaje_app;

-- ==== purges =====================================================================================

-- Each row records that purge_file erased a file, and tells every Pasaje process to drop what it
-- has cached of that book.
CREATE TABLE purges (
    book_id text NOT NULL COLLATE "C",
    number integer NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT purges_pkey PRIMARY KEY (book_id, number)
);

ALTER TABLE purges ENABLE ROW LEVEL SECURITY;
CREATE POLICY read ON purges FOR SELECT TO pasaje_worker
    USING (true);
CREATE POLICY sweep ON purges FOR DELETE TO pasaje_worker
    USING (key_has_lapsed(created_at));

GRANT SELECT, DELETE ON TABLE purges TO pasaje_worker;

-- ==== drafts =====================================================================================

-- Each row is a user's private, uncommitted text for an existing file or a new file. The draft is
-- kept if the user leaves the team.
CREATE TABLE drafts (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    -- This is null if the draft is for a new file.
    file_id text COLLATE "C",
    saved_path text NOT NULL COLLATE "C",
    -- True if the draft is for a new file that will be confidential. For an existing file,
    -- files.confidential applies instead.
    will_be_confidential boolean NOT NULL,
    -- The draft is based on this commit.
    base_number integer NOT NULL,
    text bytea NOT NULL,
    saved_at timestamp with time zone NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    new_path text,
    message text,
    -- This is the access token that last saved the draft.
    token_id text COLLATE "C",
    -- True if the draft was started without a base commit, on a file that a different access token
    -- wrote last. Such a draft cannot be committed until it is saved with a base commit.
    is_blind boolean DEFAULT false NOT NULL,
    CONSTRAINT drafts_id_key UNIQUE (id),
    CONSTRAINT drafts_pkey PRIMARY KEY (team_id, book_id, id),
    CONSTRAINT drafts_user_id_file_id_key UNIQUE (user_id, file_id),
    CONSTRAINT drafts_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id)
        REFERENCES files(team_id, book_id, id) ON DELETE CASCADE,
    CONSTRAINT drafts_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE,
    CONSTRAINT drafts_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id)
);

CREATE INDEX drafts_book_id_user_id_idx ON drafts (book_id, user_id);

ALTER TABLE drafts ENABLE ROW LEVEL SECURITY;
-- Only a draft's author can reach the draft, and only while they may read its file. A draft for a
-- new file is hidden if its path now holds a file that the author may not read, or if
-- will_be_confidential is true and the author is not an admin or owner.
CREATE POLICY own ON drafts AS RESTRICTIVE TO pasaje_app
    USING (user_id = (SELECT caller_id())
        AND (file_id IS NULL
            OR (EXISTS (SELECT FROM readable_files r
                    WHERE r.id = drafts.file_id)))
        AND (NOT will_be_confidential
            OR (team_id = ANY ((SELECT my_teams('ADMIN'))::text[])))
        AND (file_id IS NOT NULL
            OR NOT (EXISTS (SELECT FROM file_versions v
                    WHERE v.book_id = drafts.book_id
                    AND v.path = drafts.saved_path
                    AND v.until IS NULL
                    AND NOT (EXISTS (SELECT FROM readable_files r
                            WHERE r.id = v.file_id))))));
CREATE POLICY read ON drafts FOR SELECT TO pasaje_app
    USING ((book_id IN (SELECT books.id FROM books)));
CREATE POLICY write ON drafts TO pasaje_app
    USING ((book_id IN (SELECT writable_books.id FROM writable_books)));

GRANT SELECT, INSERT, DELETE, UPDATE ON TABLE drafts TO pasaje_app;

-- ==== draft_counters =============================================================================

-- Each row holds the latest version number given to any of one user's drafts in one book.
CREATE TABLE draft_counters (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    version integer NOT NULL,
    CONSTRAINT draft_counters_pkey PRIMARY KEY (team_id, book_id, user_id),
    CONSTRAINT draft_counters_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE,
    CONSTRAINT draft_counters_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id)
);

ALTER TABLE draft_counters ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON draft_counters TO pasaje_app
    USING (user_id = (SELECT caller_id())
        AND (book_id IN (SELECT writable_books.id FROM writable_books)));

GRANT SELECT, INSERT, UPDATE (version) ON TABLE draft_counters TO pasaje_app;

-- ==== imported_files =============================================================================

-- Each row records the text that one import supplied for one file. The next import uses that text
-- as the common ancestor in its three-way merge.
CREATE TABLE imported_files (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    file_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    -- This identifies the imported document, and is the same for every copy of the document.
    source_id text NOT NULL COLLATE "C",
    -- This is the name of the folder or zip that was imported, or empty.
    folder text NOT NULL,
    -- This is the path that the document would have if it were not split into several files.
    source_path text NOT NULL,
    is_split boolean NOT NULL,
    path text NOT NULL,
    written_in integer NOT NULL,
    -- True if the file was in the user's earlier import but is missing from this import.
    is_lacking boolean NOT NULL,
    -- This is the number of the import's commit, or 0 if the import changed nothing.
    commit_number integer NOT NULL,
    CONSTRAINT imported_files_pkey PRIMARY KEY (team_id, book_id, file_id, id),
    CONSTRAINT imported_files_content_fkey FOREIGN KEY (team_id, book_id, file_id, written_in)
        REFERENCES contents(team_id, book_id, file_id, written_in) ON DELETE CASCADE,
    CONSTRAINT imported_files_user_id_fkey FOREIGN KEY (user_id)
        REFERENCES users(id)
);

CREATE INDEX imported_files_user_id_idx ON imported_files (user_id);

ALTER TABLE imported_files ENABLE ROW LEVEL SECURITY;
CREATE POLICY add ON imported_files FOR INSERT TO pasaje_app
    WITH CHECK (user_id = (SELECT caller_id())
        AND (EXISTS (SELECT FROM writable_files w
                WHERE w.id = imported_files.file_id)));
CREATE POLICY read ON imported_files FOR SELECT TO pasaje_app
    USING ((book_id IN (SELECT writable_books.id FROM writable_books)));
CREATE POLICY remove ON imported_files FOR DELETE TO pasaje_app
    USING ((EXISTS (SELECT FROM writable_files w WHERE w.id = imported_files.file_id)));

GRANT SELECT, INSERT, DELETE ON TABLE imported_files TO pasaje_app;

-- ==== pages_read =================================================================================

-- Each row records that an AI assistant's access token has read one page of a long file.
CREATE TABLE pages_read (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    file_id text NOT NULL COLLATE "C",
    token_id text NOT NULL COLLATE "C",
    written_in integer NOT NULL,
    page integer NOT NULL,
    CONSTRAINT pages_read_pkey PRIMARY KEY (team_id, book_id, file_id, token_id, written_in, page),
    CONSTRAINT pages_read_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id)
        REFERENCES files(team_id, book_id, id) ON DELETE CASCADE,
    CONSTRAINT pages_read_token_id_fkey FOREIGN KEY (token_id)
        REFERENCES access_tokens(id) ON DELETE CASCADE
);

CREATE INDEX pages_read_token_id_idx ON pages_read (token_id);

ALTER TABLE pages_read ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON pages_read TO pasaje_app
    USING (token_id = current_setting('pasaje.token', true)
        AND (book_id IN (SELECT writable_books.id FROM writable_books)));

GRANT SELECT, INSERT, DELETE ON TABLE pages_read TO pasaje_app;
