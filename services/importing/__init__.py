"""Turns uploaded files into the files of a book."""
