"""Teams, their members and invitations, and the audit log."""
