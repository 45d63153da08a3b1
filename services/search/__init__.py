"""The two searches."""
