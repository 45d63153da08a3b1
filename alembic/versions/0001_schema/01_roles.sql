CREATE EXTENSION IF NOT EXISTS vector;

-- Roles belong to the server, so another database on it may have made them already.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['pasaje_app', 'pasaje_worker', 'pasaje_sign_in'] LOOP
        IF to_regrole(name) IS NULL THEN
            EXECUTE format('CREATE ROLE %I NOLOGIN', name);
        END IF;
        BEGIN
            EXECUTE format('SET LOCAL ROLE %I', name);
            SET LOCAL ROLE NONE;
        EXCEPTION WHEN insufficient_privilege THEN
            EXECUTE format('GRANT %I TO CURRENT_USER', name);
        END;
    END LOOP;
END $$;

GRANT USAGE ON SCHEMA public TO pasaje_app, pasaje_worker, pasaje_sign_in;

-- Or the owner of another installation on this server, who holds the same roles, could come in.
DO $$ BEGIN EXECUTE format('REVOKE CONNECT ON DATABASE %I FROM PUBLIC', current_database()); END $$;
