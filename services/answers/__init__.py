"""Answers that a chat model writes from search hits, and the questions left unanswered."""
