"""One module for each document format. Its `read` function converts a file to Markdown."""
