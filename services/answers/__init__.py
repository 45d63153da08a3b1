"""Answers from a chat model that rewords, searches and reads, and the gaps that they show."""
