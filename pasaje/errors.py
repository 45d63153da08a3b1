class CommandError(Exception):
    """Ends a command. The message names the cause and the remedy, and is all that is printed."""
