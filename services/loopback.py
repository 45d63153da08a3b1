from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    """Calls to this machine skip the environment's proxy, which could not reach it."""
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
