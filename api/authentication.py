from models.database import Caller
from services.accounts import Accounts
from services.errors import Unauthenticated


async def authenticate(accounts: Accounts, header: str | None) -> Caller | None:
    """No Authorization header is no caller; a bad one is a refusal."""
    if not header:
        return None
    scheme, _, secret = header.partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("Write the header as `Authorization: Bearer <token>`.")
    return await accounts.authenticate(secret.strip())
