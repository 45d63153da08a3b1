"""Recognizes URLs on this machine."""

from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    """Say whether the URL is on this machine, where the environment's proxy could not reach it."""
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
