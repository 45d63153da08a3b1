"""The private PostgreSQL server that Pasaje runs when no database URL is configured."""
