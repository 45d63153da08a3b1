CREATE TYPE mail_status AS ENUM ('WAITING', 'SENT', 'FAILED');
ALTER TABLE invitations ADD mail_status mail_status, ADD mail_failure text;
GRANT SELECT (mail_status, mail_failure), UPDATE (mail_status, mail_failure)
    ON invitations TO pasaje_sign_in;

-- Nothing recorded whether an earlier mail was taken or refused, so those have no status.
UPDATE invitations SET mail_status = 'WAITING' WHERE id IN (
    SELECT convert_from(payload, 'UTF8')::json ->> 1 FROM pgqueuer WHERE entrypoint = 'send_mail'
);

-- A mail that still waits keeps its job, so that it arrives once.
CREATE FUNCTION resend_invitation(invitation_id text, language text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    invitation invitations;
BEGIN
    SELECT * INTO invitation FROM invitations
    WHERE id = invitation_id AND can_appoint(team_id, role) AND mail_status IS DISTINCT FROM 'SENT'
    FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE pgqueuer SET created = now(), execute_after = now(), attempts = 0
    WHERE invitation.mail_status = 'WAITING' AND entrypoint = 'send_mail'
        AND position(convert_to('"' || invitation.id || '"', 'UTF8') IN payload) > 0;
    IF NOT FOUND THEN
        PERFORM queue_mail('invitation', invitation.id, language, 0);
    END IF;
    UPDATE invitations SET mail_status = 'WAITING', mail_failure = NULL WHERE id = invitation.id;
    PERFORM audit(
        invitation.team_id, 'invitation.resent', invitation.id,
        invitation.email || ' as ' || invitation.role
    );
END $$;

REVOKE ALL ON FUNCTION resend_invitation FROM PUBLIC;
GRANT EXECUTE ON FUNCTION resend_invitation TO pasaje_app;
