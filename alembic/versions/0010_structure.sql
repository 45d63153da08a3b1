ALTER TABLE passages RENAME heading TO headings;
ALTER TABLE passages
    ADD kind text NOT NULL DEFAULT 'TEXT',
    ADD opens_section boolean NOT NULL DEFAULT false,
    ADD lead_in text,
    ADD markup text,
    ADD outdated boolean NOT NULL DEFAULT true;
ALTER TABLE passages ALTER outdated SET DEFAULT false;

-- Until the worker has read a file again, its scenes and sections go by these two guesses.
UPDATE passages
SET opens_section = true,
    kind = CASE
        WHEN octet_length(coalesce(prose, text)) > 2 * octet_length(headings) + 10 THEN 'TEXT'
        ELSE 'HEADING'
    END
WHERE strpos(left(text, 130), headings) > 0 AND (
    text ~ '^#{1,6}\s' OR btrim(substring(left(text, 130) FROM '^[^\r\n]*'), E' \t　') = headings
);
UPDATE passages SET kind = 'BREAK'
WHERE prose = '' AND left(text, 130) ~ '^((\\?[-*_~=#·•◇◆○●§⁂※＊—]\s*){3,}|[#*⁂※§])$';

CREATE INDEX passages_outdated_idx ON passages (team_id, file_id) WHERE outdated AND until IS NULL;

-- An outdated passage is brought up to date by the worker, or by the next commit to its file.
GRANT UPDATE (kind, opens_section, lead_in, markup, prose, outdated) ON passages TO pasaje_app;
GRANT UPDATE (number, headings, pointer, kind, opens_section, lead_in, markup, prose, outdated)
    ON passages TO pasaje_worker;
CREATE POLICY only_outdated ON passages AS RESTRICTIVE FOR UPDATE TO pasaje_worker
    USING (outdated) WITH CHECK (true);
GRANT UPDATE (erasures) ON book_indexes TO pasaje_app, pasaje_worker;

GRANT DELETE ON pieces TO pasaje_app, pasaje_worker;
CREATE POLICY remove ON pieces FOR DELETE TO pasaje_app
    USING (book_id IN (SELECT id FROM writable_books));
CREATE POLICY only_outdated ON pieces AS RESTRICTIVE FOR DELETE TO pasaje_app, pasaje_worker
    USING (EXISTS (
        SELECT FROM passages p
        WHERE (p.team_id, p.book_id, p.id) = (pieces.team_id, pieces.book_id, pieces.passage_id)
            AND p.outdated
    ));
ALTER POLICY only_synopses ON pieces RENAME TO only_synopses_or_outdated;
ALTER POLICY only_synopses_or_outdated ON pieces WITH CHECK (EXISTS (
    SELECT FROM passages p
    WHERE (p.team_id, p.book_id, p.id) = (pieces.team_id, pieces.book_id, pieces.passage_id)
        AND (p.synopsis_id IS NOT NULL OR p.outdated)
));

-- The worker may read the last version of an outdated file, whose passages it can read anyway.
-- A confidential file has none.
CREATE POLICY reread ON file_versions FOR SELECT TO pasaje_worker USING (
    until IS NULL AND EXISTS (
        SELECT FROM passages p
        WHERE p.file_id = file_versions.file_id AND p.outdated AND p.until IS NULL
    )
);
GRANT SELECT (team_id, book_id, file_id, written_in, text) ON contents TO pasaje_worker;
CREATE POLICY reread ON contents FOR SELECT TO pasaje_worker USING (EXISTS (
    SELECT FROM file_versions v JOIN passages p USING (file_id)
    WHERE (v.file_id, v.written_in) = (contents.file_id, contents.written_in)
        AND v.until IS NULL AND p.outdated AND p.until IS NULL
));

-- How many hits a search has been given. Asking it for more is free.
ALTER TABLE idempotency_keys ADD hits integer;
GRANT UPDATE (hits) ON idempotency_keys TO pasaje_app;

-- Remembers a search that came with no key, and says whether it is a new one. Asked again for more
-- hits, it is not: it keeps its entry in the ledger. It runs as the caller, under the policies.
CREATE FUNCTION is_new_search(team text, name text, wanted integer, entry text) RETURNS boolean
LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
BEGIN
    INSERT INTO idempotency_keys AS earlier (team_id, user_id, key, arguments_hash, entry_id, hits)
    VALUES (team, caller_id(), name, '', entry, wanted)
    ON CONFLICT ON CONSTRAINT idempotency_keys_pkey DO UPDATE
    SET entry_id = entry, hits = wanted, created_at = now()
    WHERE earlier.hits >= wanted OR key_has_lapsed(earlier.created_at);
    IF FOUND THEN
        RETURN true;
    END IF;
    UPDATE idempotency_keys SET hits = wanted
    WHERE (team_id, user_id, key) = (team, caller_id(), name);
    RETURN false;
END $$;
REVOKE ALL ON FUNCTION is_new_search FROM PUBLIC;
GRANT EXECUTE ON FUNCTION is_new_search TO pasaje_app;
