"""The index behind semantic search, and the worker that fills it."""
