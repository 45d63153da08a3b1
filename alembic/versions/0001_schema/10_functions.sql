-- Anyone may run a new function, and these run as the owner: leave them to the application alone.
DO $$
DECLARE
    name regprocedure;
BEGIN
    FOR name IN
        SELECT oid FROM pg_proc
        WHERE prosecdef AND pronamespace = 'public'::regnamespace AND proowner = to_regrole(quote_ident(current_user))
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', name);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO pasaje_app', name);
    END LOOP;
END $$;
GRANT EXECUTE ON FUNCTION count_attempt TO pasaje_sign_in;
REVOKE EXECUTE ON FUNCTION count_attempt FROM pasaje_app;
