"""The `pasaje` program: its commands, settings, own PostgreSQL and bundled model server."""
