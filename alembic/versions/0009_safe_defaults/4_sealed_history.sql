-- A file that is unmarked keeps its earlier texts confidential. They are called sealed.
ALTER TABLE files
    ADD sealed_before integer NOT NULL DEFAULT 0,
    ADD opened_text integer NOT NULL DEFAULT 0;
GRANT UPDATE (sealed_before, opened_text) ON files TO pasaje_app;

CREATE FUNCTION is_confidential(
    is_marked boolean, sealed_before integer, opened_text integer, written_in integer
) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN is_marked OR (abs(written_in) < sealed_before AND written_in <> opened_text);
REVOKE ALL ON FUNCTION is_confidential FROM PUBLIC;
GRANT EXECUTE ON FUNCTION is_confidential TO pasaje_app;

ALTER POLICY read ON contents USING (EXISTS (
    SELECT FROM files
    WHERE id = file_id AND NOT is_confidential(confidential, sealed_before, opened_text, written_in)
));

CREATE OR REPLACE FUNCTION read_confidential(file_ids text[], commit_numbers integer[])
RETURNS SETOF contents
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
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

CREATE OR REPLACE FUNCTION read_to_pack(file_ids text[], commit_numbers integer[])
RETURNS SETOF contents
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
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

ALTER TABLE threads ADD sealed boolean NOT NULL DEFAULT false;
CREATE POLICY sealed ON threads AS RESTRICTIVE TO pasaje_app
    USING (NOT sealed OR team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

-- A thread opens with the present text only if all of it was said about that text, and in the open.
CREATE FUNCTION seal_threads() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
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
REVOKE ALL ON FUNCTION seal_threads FROM PUBLIC;
CREATE TRIGGER seal_threads AFTER UPDATE OF sealed_before ON files
    FOR EACH ROW WHEN (NEW.sealed_before > OLD.sealed_before) EXECUTE FUNCTION seal_threads();

-- The shingles of each file's confidential text. No role reads them: they would give the text away.
CREATE TABLE fingerprints (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    file_id text COLLATE "C",
    shingles integer[] NOT NULL,
    size integer NOT NULL,
    opened integer[],
    PRIMARY KEY (team_id, book_id, file_id),
    FOREIGN KEY (team_id, book_id, file_id) REFERENCES files ON DELETE CASCADE
        DEFERRABLE INITIALLY DEFERRED
);
ALTER TABLE fingerprints ALTER shingles SET STORAGE EXTERNAL;
ALTER TABLE fingerprints ENABLE ROW LEVEL SECURITY;
CREATE POLICY closed ON fingerprints USING (false);

-- Adds the sorted, distinct shingles of a confidential text, or takes away those of a text that is opened.
CREATE FUNCTION update_fingerprint(book text, file text, given integer[], are_secret boolean)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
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
REVOKE ALL ON FUNCTION update_fingerprint FROM PUBLIC;
GRANT EXECUTE ON FUNCTION update_fingerprint TO pasaje_app;

-- Says which of some texts, counted from 1, are copies of a confidential file of the book.
-- `given` has their shingles end to end, and `starts` says where each text's shingles begin.
-- A copy shares at least `fewest` words, and either over `halves` of them or most of the file.
CREATE FUNCTION confidential_copies(
    book text, given integer[], starts integer[], fewest integer[], halves integer[]
) RETURNS SETOF integer
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp SET enable_nestloop = off AS $$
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
REVOKE ALL ON FUNCTION confidential_copies FROM PUBLIC;
GRANT EXECUTE ON FUNCTION confidential_copies TO pasaje_app;

-- Whether a text brings back words that were taken out of a file before it was unmarked. It must be
-- that file's new text, or mostly the opened one. Only an admin may ask: it would tell a short secret.
CREATE FUNCTION has_sealed_words(book text, file text, given integer[]) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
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
REVOKE ALL ON FUNCTION has_sealed_words FROM PUBLIC;
GRANT EXECUTE ON FUNCTION has_sealed_words TO pasaje_app;

-- When the sealed texts are opened too, nothing of the file is secret, and it is indexed afresh.
CREATE FUNCTION open_history() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    UPDATE threads SET sealed = false WHERE file_id = NEW.id;
    DELETE FROM fingerprints WHERE (team_id, book_id, file_id) = (NEW.team_id, NEW.book_id, NEW.id);
    PERFORM audit(NEW.team_id, 'file.history_opened', NEW.id);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION open_history FROM PUBLIC;
CREATE TRIGGER open_history AFTER UPDATE OF sealed_before ON files
    FOR EACH ROW WHEN (NEW.sealed_before = 0) EXECUTE FUNCTION open_history();
CREATE TRIGGER drop_passages_of_sealed BEFORE UPDATE OF sealed_before ON files
    FOR EACH ROW WHEN (NEW.sealed_before < OLD.sealed_before) EXECUTE FUNCTION drop_passages();
