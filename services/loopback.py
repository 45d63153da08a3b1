"""Recognizes URLs on this machine."""

from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    """Return whether the URL points to this machine, and so must not go through a proxy."""
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
