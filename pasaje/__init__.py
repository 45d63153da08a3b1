"""The `pasaje` program: its commands, settings, own PostgreSQL and bundled model server."""

import gc

# At the default threshold of 700, garbage collection is a third of the start-up time.
gc.set_threshold(50_000)
