"""Books, their commits and their files."""
