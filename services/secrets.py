"""Secrets that are shown once and stored only as hashes."""

import hashlib
import secrets


def new_secret(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def hash_secret(secret: str) -> bytes:
    """A fast hash is enough: 256 random bits cannot be guessed, as a password can."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
