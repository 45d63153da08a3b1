"""Notes on a book, and threads of comments on its text."""
