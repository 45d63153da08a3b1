"""The program: command line, settings, private PostgreSQL and bundled model server."""
