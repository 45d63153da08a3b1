"""Everything that changes a book's files. Start at `commits`, which has the steps of a commit."""
