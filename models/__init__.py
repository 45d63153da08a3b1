"""Tables, and the one way to open a transaction as someone."""
