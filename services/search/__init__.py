"""Literal search and semantic search."""
