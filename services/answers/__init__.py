"""Answers written by a chat model from search hits, and the gaps that they reveal."""
