"""An OpenID Connect provider, through Authlib."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from services.errors import Unauthenticated
from services.reasons import Reason

SECONDS = 10

log = logging.getLogger(__name__)


class Person(NamedTuple):
    issuer: str
    subject: str
    verified_email: str | None
    domain: str | None = None  # The address's, if the provider vouches for its organisation.


class IdentityProvider:
    def __init__(
        self, issuer: str, client_id: str | None, secret: str | None, domains: Collection[str]
    ) -> None:
        """`domains` are those whose people the operator says that this provider manages."""
        from authlib.integrations.starlette_client import OAuth  # Most servers never need it.

        self._domains = domains
        self._client: Any = OAuth().register(
            "provider",
            client_id=client_id,
            client_secret=secret,
            server_metadata_url=f"{issuer}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "timeout": SECONDS,
            },
        )

    async def begin(self, callback: str) -> dict[str, str]:
        """The `url` to go to, and the `state`, `nonce` and `code_verifier` to keep."""
        with _asking():
            return dict(await self._client.create_authorization_url(callback))

    async def finish(self, callback: str, code: str, kept: Mapping[str, str]) -> Person:
        with _asking():
            token = await self._client.fetch_access_token(
                callback, code=code, code_verifier=kept["code_verifier"]
            )
            claims = about = await self._client.parse_id_token(token, kept["nonce"])
            is_complete = "email" in claims and _verification(claims) is not None
            # Okta's ID token has the address, and only its userinfo says that it is verified.
            if not is_complete and "userinfo_endpoint" in self._client.server_metadata:
                about = await self._client.userinfo(token=token)
            return self._person(claims, about)

    def _person(self, claims: Mapping[str, Any], about: Mapping[str, Any]) -> Person:
        """Reads an ID token's claims, and the address from them or from the userinfo `about`."""
        if _verification(about) is None:
            log.warning("The identity provider sent neither email_verified nor xms_edov")
        is_verified = about["sub"] == claims["sub"] and _verification(about)
        if not (is_verified and (email := about.get("email"))):
            return Person(claims["iss"], claims["sub"], None)
        # A verified address proves only a mailbox. Google's `hd` names an organisation.
        domain, hosted = email.rpartition("@")[2].lower(), claims.get("hd") or about.get("hd") or ""
        is_managed = domain == hosted.lower() or domain in self._domains
        return Person(claims["iss"], claims["sub"], email, domain if is_managed else None)


def _verification(claims: Mapping[str, Any]) -> bool | None:
    """Says whether the address is verified, or None if the claims do not tell.

    Entra ID sends `xms_edov` in place of `email_verified`. Some providers send a boolean as text.
    """
    said = claims.get("email_verified", claims.get("xms_edov"))
    return None if said is None else str(said).lower() in ("true", "1")


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The network's, the protocol's and a signature's share no base.
        log.warning("Single sign-on failed: %r", error)
        raise Unauthenticated(Reason.SSO_FAILED) from None
