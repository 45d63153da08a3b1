ALTER TABLE books DROP keeps_first_cuts;

-- What each import gave for a file. It is the base of the next import's merge.
CREATE TABLE imported_files (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    file_id text COLLATE "C",
    id text COLLATE "C",
    user_id text COLLATE "C" NOT NULL REFERENCES users,
    source_id text COLLATE "C" NOT NULL,
    folder text NOT NULL,
    source_path text NOT NULL,
    is_split boolean NOT NULL,
    path text NOT NULL,
    written_in integer NOT NULL,
    is_lacking boolean NOT NULL,
    commit_number integer NOT NULL,
    PRIMARY KEY (team_id, book_id, file_id, id),
    CONSTRAINT imported_files_content_fkey FOREIGN KEY (team_id, book_id, file_id, written_in)
        REFERENCES contents ON DELETE CASCADE
);
CREATE INDEX ON imported_files (user_id);
ALTER TABLE imported_files ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, DELETE ON imported_files TO pasaje_app;
CREATE POLICY read ON imported_files FOR SELECT TO pasaje_app
    USING (book_id IN (SELECT id FROM writable_books));
CREATE POLICY add ON imported_files FOR INSERT TO pasaje_app WITH CHECK (
    user_id = (SELECT caller_id()) AND EXISTS (SELECT FROM writable_files w WHERE w.id = file_id)
);
CREATE POLICY remove ON imported_files FOR DELETE TO pasaje_app
    USING (EXISTS (SELECT FROM writable_files w WHERE w.id = file_id));

-- A text that an import gave, and that the book did not take whole, is for its importer alone.
ALTER TABLE contents ADD importer_id text COLLATE "C";
CREATE POLICY imported ON contents AS RESTRICTIVE TO pasaje_app
    USING (written_in > 0 OR importer_id = (SELECT caller_id()));

-- Earlier releases left no trace of an import but its commit's message. They stored what it gave.
-- A path like a chapter's may have been a source of its own, so it gets a row as each.
INSERT INTO imported_files
SELECT team_id, book_id, file_id, 'im_' || lpad(to_hex(2 * number + (source_path = path)::integer), 24, '0'), author_id,
    'so_' || left(md5(book_id || source_path), 24), '', source_path, source_path <> path, path,
    written_in, false, number
FROM commits JOIN file_versions AS version USING (team_id, book_id),
    LATERAL (SELECT path UNION SELECT regexp_replace(path, '/\d{3,}(\.\w+)$', '\1')) AS one (source_path)
WHERE since = number AND message IN ('Import the book', 'Import files') AND NOT EXISTS (
    -- An import deleted it.
    SELECT FROM file_versions AS last
    JOIN commits AS deletion ON (deletion.book_id, deletion.number) = (last.book_id, last.until)
    WHERE last.file_id = version.file_id AND deletion.message = 'Import files'
        AND NOT EXISTS (SELECT FROM file_versions WHERE file_id = last.file_id AND since > last.since)
);

-- Erases a deleted file. Its versions stay, and all have one empty content, under the number of the
-- commit that the caller has just made: no cache has that.
CREATE OR REPLACE FUNCTION purge_file(file text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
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
