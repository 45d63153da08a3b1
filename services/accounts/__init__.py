"""Users, their passwords and their access tokens."""
