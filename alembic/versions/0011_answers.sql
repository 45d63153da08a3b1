-- No text goes to the chat model for an answer until an owner or admin sets this.
ALTER TABLE teams ADD answers_enabled boolean NOT NULL DEFAULT false;
GRANT UPDATE (answers_enabled) ON teams TO pasaje_app;

CREATE FUNCTION audit_answers() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    PERFORM audit(
        NEW.id, CASE WHEN NEW.answers_enabled THEN 'team.answers_on' ELSE 'team.answers_off' END,
        NEW.id, NULL
    );
    RETURN NULL;
END $$;
CREATE TRIGGER audit_answers AFTER UPDATE OF answers_enabled ON teams
    FOR EACH ROW WHEN (OLD.answers_enabled <> NEW.answers_enabled) EXECUTE FUNCTION audit_answers();

-- An answer is paid for as a search is. Kinds are compared as text, since a new value cannot be
-- named in the transaction that adds it.
ALTER TYPE entry_kind ADD VALUE 'ANSWER';

ALTER POLICY charge ON ledger_entries WITH CHECK (
    kind::text IN ('SEARCH', 'ANSWER') AND user_id = (SELECT caller_id())
    AND team_id = ANY ((SELECT my_teams())::text[])
);

CREATE OR REPLACE FUNCTION spent_this_week(team text, member text) RETURNS bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    IF NOT team = ANY (my_teams(CASE WHEN member = caller_id() THEN 'EDITOR' ELSE 'ADMIN' END::team_role))
    THEN
        RETURN NULL;
    END IF;
    RETURN (
        SELECT -coalesce(sum(amount), 0) FROM ledger_entries
        WHERE team_id = team AND created_at >= date_trunc('week', now(), 'UTC')
          AND user_id = member AND kind::text IN ('SEARCH', 'ANSWER')
    );
END $$;

CREATE OR REPLACE FUNCTION post_entry() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    obstacle text;
BEGIN
    PERFORM FROM teams WHERE id = NEW.team_id FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        obstacle := 'ledger_entries_team_id_fkey';
    ELSIF NEW.kind::text IN ('SEARCH', 'ANSWER') THEN
        obstacle := obstacle_to_charge(NEW.team_id, -NEW.amount);
        PERFORM spend_expiring_credits(NEW.team_id, -NEW.amount);
    ELSIF NEW.kind = 'GRANT' THEN
        PERFORM post_expiries(NEW.team_id);
        SELECT 'teams_balance_fits' INTO obstacle FROM teams
        WHERE id = NEW.team_id AND credit_balance > 2147483647 - NEW.amount;
    END IF;
    IF obstacle IS NOT NULL THEN
        RAISE check_violation USING CONSTRAINT = obstacle, MESSAGE = 'refused by ' || obstacle;
    END IF;

    UPDATE teams SET credit_balance = credit_balance + NEW.amount, ledger_length = ledger_length + 1
    WHERE id = NEW.team_id
    RETURNING credit_balance, ledger_length INTO NEW.balance_after, NEW.number;
    IF NEW.kind = 'GRANT' AND NEW.expires_at IS NOT NULL THEN
        INSERT INTO expiring_credits AS earlier VALUES (NEW.team_id, NEW.expires_at, NEW.amount)
        ON CONFLICT (team_id, expires_at) DO UPDATE SET remaining = earlier.remaining + NEW.amount;
    END IF;
    RETURN NEW;
END $$;

-- A question is judged by an answer or by a person, and never by a score.
CREATE TYPE verdict AS ENUM ('COVERED', 'PARTLY', 'NOT_FOUND');
DROP FUNCTION keep_question;
ALTER TABLE questions
    DROP is_weak,
    ADD verdict verdict,
    ADD is_dismissed boolean NOT NULL DEFAULT false,
    ADD passage_id bigint,
    ADD score real;

GRANT UPDATE (verdict, is_unanswered, is_dismissed, book_id, passage_id, score)
    ON questions TO pasaje_app;
CREATE POLICY judge ON questions FOR UPDATE TO pasaje_app
    USING (team_id = ANY ((SELECT my_teams('ADMIN'))::text[]));

CREATE FUNCTION keep_question(
    question text, book text, wording text, model integer, vector bytea,
    judged verdict, best_passage bigint, best_score real, file_ids text[]
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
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

REVOKE ALL ON FUNCTION audit_answers, keep_question FROM PUBLIC;
GRANT EXECUTE ON FUNCTION keep_question TO pasaje_app;
