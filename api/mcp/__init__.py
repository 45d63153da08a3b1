"""The door for AI assistants."""
