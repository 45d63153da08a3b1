"""The error that ends a command."""


class CommandError(Exception):
    """An error that ends a command. Only its message is printed, so it names cause and remedy."""
