"""Reads books, their files and their history, and locks a book for changes."""
