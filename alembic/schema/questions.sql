-- The database as the migrations leave it: the questions that a team keeps.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.

-- ==== question_keeping ===========================================================================

-- A team has a row here while it stores the questions asked of its KNOWLEDGE books. Deleting the
-- row deletes the team's rows in questions and found_files.
CREATE TABLE question_keeping (
    team_id text NOT NULL COLLATE "C",
    days integer NOT NULL,
    CONSTRAINT question_keeping_pkey PRIMARY KEY (team_id),
    CONSTRAINT question_keeping_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES teams(id) ON DELETE CASCADE
);

ALTER TABLE question_keeping ENABLE ROW LEVEL SECURITY;
-- Only an owner decides whether questions are kept, and for how many days.
CREATE POLICY decide ON question_keeping TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('OWNER'))::text[]));
CREATE POLICY read ON question_keeping FOR SELECT TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams())::text[]));
-- The worker reads each team's retention period, in order to delete older questions.
CREATE POLICY sweep ON question_keeping FOR SELECT TO pasaje_worker
    USING (true);

GRANT SELECT, INSERT, DELETE, UPDATE (days) ON TABLE question_keeping TO pasaje_app;
GRANT SELECT ON TABLE question_keeping TO pasaje_worker;

CREATE TRIGGER audit AFTER INSERT OR DELETE OR UPDATE ON question_keeping
    FOR EACH ROW EXECUTE FUNCTION audit_question_keeping();

CREATE FUNCTION audit_question_keeping() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    team text := coalesce(NEW.team_id, OLD.team_id);
BEGIN
    PERFORM audit(team, 'team.questions_kept', team, coalesce(NEW.days, 0)::text);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION audit_question_keeping() FROM PUBLIC;

-- This gives each team's earliest day whose questions are still kept.
CREATE VIEW first_kept_days WITH (security_invoker='true') AS
 SELECT team_id,
    ((((now() AT TIME ZONE 'UTC'::text))::date - days) + 1) AS day
   FROM question_keeping;
GRANT SELECT ON TABLE first_kept_days TO pasaje_app;
GRANT SELECT ON TABLE first_kept_days TO pasaje_worker;

-- Says whether a book is a KNOWLEDGE book of a team that keeps questions.
CREATE FUNCTION keeps_questions(book text) RETURNS boolean
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM books JOIN question_keeping USING (team_id)
        WHERE id = book AND kind = 'KNOWLEDGE'
    );
END $$;
REVOKE ALL ON FUNCTION keeps_questions(book text) FROM PUBLIC;
GRANT ALL ON FUNCTION keeps_questions(book text) TO pasaje_app;

CREATE TYPE verdict AS ENUM (
    'COVERED',
    'PARTLY',
    'NOT_FOUND'
);

-- ==== questions ==================================================================================

-- Each row is a question that was put to a knowledge book on one day. Nothing says who asked it, or
-- at what time.
CREATE TABLE questions (
    team_id text NOT NULL COLLATE "C",
    id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    text text NOT NULL,
    model_id integer NOT NULL,
    -- The vector is stored as float16.
    embedding bytea NOT NULL,
    is_unanswered boolean DEFAULT false NOT NULL,
    times integer DEFAULT 1 NOT NULL,
    day date NOT NULL,
    -- This says how well the books covered the question, according to that day's last answer to it.
    verdict verdict,
    is_dismissed boolean DEFAULT false NOT NULL,
    -- This is the passage that was the top search hit. It has no foreign key, because the question
    -- outlives the passage.
    passage_id bigint,
    score real,
    CONSTRAINT questions_pkey PRIMARY KEY (team_id, id),
    CONSTRAINT questions_team_id_book_id_fkey FOREIGN KEY (team_id, book_id)
        REFERENCES books(team_id, id) ON DELETE CASCADE,
    CONSTRAINT questions_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES question_keeping(team_id) ON DELETE CASCADE
);

ALTER TABLE questions ENABLE ROW LEVEL SECURITY;
-- Admins and owners update their team's questions. The grant limits which columns they can change.
CREATE POLICY judge ON questions FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));
CREATE POLICY read ON questions FOR SELECT TO pasaje_app
    USING ((team_id = ANY ((SELECT my_teams('ADMIN'))::text[]))
        AND day >= ((SELECT first_kept_days.day FROM first_kept_days
                WHERE first_kept_days.team_id = questions.team_id)));
CREATE POLICY sweep ON questions TO pasaje_worker
    USING (day < ((SELECT first_kept_days.day FROM first_kept_days
                WHERE first_kept_days.team_id = questions.team_id)));

GRANT SELECT, UPDATE (book_id, is_unanswered, verdict, is_dismissed, passage_id, score) ON TABLE
    questions TO pasaje_app;
GRANT DELETE ON TABLE questions TO pasaje_worker;

-- Records a question, its top search hit and the files that the search found. It does nothing
-- unless the book's team keeps questions and is in my_teams().
CREATE FUNCTION keep_question(question text, book text, wording text, model integer, vector bytea, judged verdict, best_passage bigint, best_score real, file_ids text[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    team text;
    today date := (now() AT TIME ZONE 'UTC')::date;
BEGIN
    SELECT team_id INTO team FROM question_keeping JOIN books USING (team_id)
    WHERE id = book AND team_id = ANY (my_teams()) FOR KEY SHARE;
    IF team IS NULL THEN
        RETURN;
    END IF;
    INSERT INTO questions AS earlier
        (team_id, id, book_id, text, model_id, embedding, day, verdict, passage_id, score)
    VALUES (team, question, book, wording, model, vector, today, judged, best_passage, best_score)
    ON CONFLICT (team_id, id) DO UPDATE SET
        times = earlier.times + 1, verdict = coalesce(judged, earlier.verdict),
        passage_id = best_passage, score = best_score;
    -- The same words have a row of today's for each book that has had their best hit.
    IF judged IS NOT NULL THEN
        UPDATE questions SET verdict = judged
        WHERE team_id = team AND day = today AND lower(text) = lower(wording);
    END IF;
    INSERT INTO found_files AS earlier
    SELECT team_id, book_id, id, today FROM files WHERE team_id = team AND id = ANY (file_ids)
    ORDER BY id
    ON CONFLICT (team_id, book_id, file_id) DO UPDATE SET day = today WHERE earlier.day < today;
END $$;
REVOKE ALL ON FUNCTION keep_question(question text, book text, wording text, model integer, vector
    bytea, judged verdict, best_passage bigint, best_score real, file_ids text[]) FROM PUBLIC;
GRANT ALL ON FUNCTION keep_question(question text, book text, wording text, model integer, vector
    bytea, judged verdict, best_passage bigint, best_score real, file_ids text[]) TO pasaje_app;

-- Lets any member mark one of their team's kept questions as unanswered.
CREATE FUNCTION mark_unanswered(question text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
    UPDATE questions SET is_unanswered = true
    WHERE team_id = ANY ((SELECT my_teams())::text[]) AND id = question;
$$;
REVOKE ALL ON FUNCTION mark_unanswered(question text) FROM PUBLIC;
GRANT ALL ON FUNCTION mark_unanswered(question text) TO pasaje_app;

-- ==== found_files ================================================================================

-- Each row holds the last day on which the search for a kept question found a file.
CREATE TABLE found_files (
    team_id text NOT NULL COLLATE "C",
    book_id text NOT NULL COLLATE "C",
    file_id text NOT NULL COLLATE "C",
    day date NOT NULL,
    CONSTRAINT found_files_pkey PRIMARY KEY (team_id, book_id, file_id),
    CONSTRAINT found_files_team_id_book_id_file_id_fkey FOREIGN KEY (team_id, book_id, file_id)
        REFERENCES files(team_id, book_id, id) ON DELETE CASCADE,
    CONSTRAINT found_files_team_id_fkey FOREIGN KEY (team_id)
        REFERENCES question_keeping(team_id) ON DELETE CASCADE
);

ALTER TABLE found_files ENABLE ROW LEVEL SECURITY;
CREATE POLICY read ON found_files FOR SELECT TO pasaje_app
    USING ((team_id = ANY ((SELECT my_teams('ADMIN'))::text[]))
        AND day >= ((SELECT first_kept_days.day FROM first_kept_days
                WHERE first_kept_days.team_id = found_files.team_id)));
CREATE POLICY sweep ON found_files TO pasaje_worker
    USING (day < ((SELECT first_kept_days.day FROM first_kept_days
                WHERE first_kept_days.team_id = found_files.team_id)));

GRANT SELECT ON TABLE found_files TO pasaje_app;
GRANT DELETE ON TABLE found_files TO pasaje_worker;
