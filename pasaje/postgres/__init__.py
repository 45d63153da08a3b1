"""The private PostgreSQL that Pasaje runs when it is given no other."""
