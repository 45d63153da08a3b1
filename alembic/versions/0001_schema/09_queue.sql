-- pgqueuer's tables. A job's `dedupe_key` starts with its book's token.

ALTER TABLE pgqueuer ENABLE ROW LEVEL SECURITY;
GRANT SELECT, INSERT ON pgqueuer TO pasaje_app;
CREATE POLICY enqueue ON pgqueuer TO pasaje_app
    USING (EXISTS (SELECT FROM books WHERE books.id = split_part(dedupe_key, ' ', 1)));
CREATE POLICY work ON pgqueuer TO pasaje_worker USING (true);

ALTER TABLE pgqueuer_log ENABLE ROW LEVEL SECURITY;
GRANT INSERT ON pgqueuer_log TO pasaje_app;
CREATE POLICY enqueue ON pgqueuer_log FOR INSERT TO pasaje_app
    WITH CHECK (status = 'queued' AND (SELECT caller_id()) IS NOT NULL);
CREATE POLICY work ON pgqueuer_log TO pasaje_worker USING (true);

ALTER TABLE pgqueuer_statistics ENABLE ROW LEVEL SECURITY;
CREATE POLICY work ON pgqueuer_statistics TO pasaje_worker USING (true);

GRANT SELECT, INSERT, UPDATE, DELETE ON pgqueuer, pgqueuer_log, pgqueuer_statistics TO pasaje_worker;
GRANT USAGE ON SEQUENCE pgqueuer_id_seq TO pasaje_app, pasaje_worker;

ALTER TABLE pgqueuer_schedules ENABLE ROW LEVEL SECURITY;
CREATE POLICY closed ON pgqueuer_schedules USING (false);

ALTER TABLE alembic_version ENABLE ROW LEVEL SECURITY;
CREATE POLICY closed ON alembic_version USING (false);
