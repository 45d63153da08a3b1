"""Hashes and checks passwords, with Argon2id."""

import asyncio
import functools
import secrets
import unicodedata
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from sqlalchemy.dialects.postgresql import insert

from models.accounts import Password
from models.database import Transaction
from services.errors import Invalid
from services.reasons import Reason

MIN_LENGTH, MAX_LENGTH = 8, 1024

HASHER = PasswordHasher()
THREADS = ThreadPoolExecutor(2)  # Each hash takes 64 MB.


def check_length(password: str, field: str = "password") -> None:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise Invalid(Reason.PASSWORD_LENGTH, field, shortest=MIN_LENGTH, longest=MAX_LENGTH)


async def hash_password(password: str) -> str:
    check_length(password)
    return await asyncio.wrap_future(THREADS.submit(HASHER.hash, _as_bytes(password)))


async def verify_password(password: str, stored_hash: str | None) -> bool:
    """Return whether the password matches `stored_hash`.

    The check takes just as long when `stored_hash` is None, so timing does not reveal whether an
    account exists.
    """
    return await asyncio.wrap_future(THREADS.submit(_verify, password, stored_hash))


async def store_password(tx: Transaction, user_id: str, password_hash: str) -> None:
    password = insert(Password).values(user_id=user_id, hash=password_hash)
    await tx.execute(
        password.on_conflict_do_update(index_elements=["user_id"], set_={"hash": password_hash})
    )


def _verify(password: str, stored_hash: str | None) -> bool:
    decoy = _decoy()
    try:
        return HASHER.verify(stored_hash or decoy, _as_bytes(password[: MAX_LENGTH + 1]))
    except VerifyMismatchError:
        return False


@functools.cache
def _decoy() -> str:
    return HASHER.hash(secrets.token_bytes(32))


def _as_bytes(password: str) -> bytes:
    """Encode a password after Unicode normalization, since keyboards encode ñ differently."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
