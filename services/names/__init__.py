"""A book's characters and places."""
