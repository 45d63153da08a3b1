"""The error that ends a command."""


class CommandError(Exception):
    """An error that ends a command.

    Only the message is printed, so it should give both the cause and the remedy.
    """
