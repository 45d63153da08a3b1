"""Secrets that are shown once and stored only as hashes."""

import base64
import hashlib
import hmac
import secrets


def new_secret(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def derive_secret(prefix: str, source: str, salt: bytes) -> str:
    """Derive a secret that can be reproduced only by someone who has both `source` and `salt`."""
    digest = hmac.digest(salt, f"{prefix} {source}".encode(errors="replace"), "sha256")
    return f"{prefix}_{base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def hash_secret(secret: str) -> bytes:
    """Hash a secret. A fast hash is enough, since 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
