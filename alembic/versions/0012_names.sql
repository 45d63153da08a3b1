CREATE TYPE name_kind AS ENUM ('CHARACTER', 'PLACE');
CREATE TABLE names (
    team_id text COLLATE "C",
    book_id text COLLATE "C",
    id text COLLATE "C",
    name text NOT NULL,
    kind name_kind NOT NULL,
    aliases text[] NOT NULL,
    excluding text[] NOT NULL,
    PRIMARY KEY (team_id, book_id, id),
    FOREIGN KEY (team_id, book_id) REFERENCES books ON DELETE CASCADE
);
CREATE INDEX ON names (book_id, id);

-- Whoever sees a book sees its names, and whoever may write in it may change them.
ALTER TABLE names ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, DELETE ON names TO pasaje_app;
CREATE POLICY read ON names FOR SELECT TO pasaje_app USING (book_id IN (SELECT id FROM books));
CREATE POLICY write ON names TO pasaje_app USING (book_id IN (SELECT id FROM writable_books));

CREATE OR REPLACE FUNCTION stored_bytes(team text) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT coalesce(sum(bytes), 0) FROM (
        SELECT bytes FROM contents WHERE team_id = team
        UNION ALL SELECT octet_length(text) FROM drafts WHERE team_id = team
        UNION ALL SELECT octet_length(body) FROM notes WHERE team_id = team
        UNION ALL SELECT octet_length(quote) FROM threads WHERE team_id = team
        UNION ALL SELECT octet_length(body) FROM comments WHERE team_id = team
        UNION ALL SELECT octet_length(text) FROM synopses WHERE team_id = team
        UNION ALL SELECT octet_length(name || array_to_string(aliases || excluding, ''))
            FROM names WHERE team_id = team
    ) stored
    WHERE team = ANY ((SELECT my_teams())::text[]);
$$;

-- The paragraphs that commits have rewritten or removed. A synopsis has `until` 0.
CREATE INDEX passages_earlier_idx ON passages (book_id) WHERE until > 0;
