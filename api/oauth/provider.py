"""Gives the MCP SDK's authorization server what it needs of the services."""

import re
from base64 import b64decode
from dataclasses import dataclass
from urllib.parse import unquote, urlencode

from mcp.server.auth import provider as sdk
from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request

from api.oauth.clients import (
    OFFLINE,
    REDIRECT_RULE,
    SCOPES,
    Client,
    client_in_document,
    has_safe_redirects,
    wants_to_write,
)
from models.base import new_token
from services.accounts.client_documents import document_host
from services.accounts.grants import Grant, Grants

CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)


@dataclass(frozen=True)
class Provider(
    sdk.OAuthAuthorizationServerProvider[sdk.AuthorizationCode, sdk.RefreshToken, sdk.AccessToken]
):
    """For one request. A `subject` here is the id of the grant's access token."""

    grants: Grants
    site: str
    address: str

    def is_ours(self, resource: object) -> bool:
        named = str(resource or self.site).rstrip("/").lower()
        return named in (self.site.lower(), f"{self.site.lower()}/mcp")

    async def get_client(self, client_id: str) -> Client | None:
        registration = await self.grants.registration(client_id)
        return Client.model_validate_json(registration) if registration else None

    async def update_document(self, client_id: str) -> None:
        """Only an authorization calls this, so a grant outlasts an outage of the client's site."""
        if document_host(client_id) is None:
            return
        if document := await self.grants.fetch_if_stale(client_id, self.address):
            registration = client_in_document(client_id, document.content).model_dump_json()
            await self.grants.keep_document(client_id, registration, document.fresh_for)

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        if not has_safe_redirects(client_info):
            raise sdk.RegistrationError("invalid_redirect_uri", f"A redirect {REDIRECT_RULE}")
        client_info.client_id = new_token("oc")
        registration = client_info.model_dump_json(exclude={"client_secret"})
        await self.grants.register(
            client_info.client_id, registration, client_info.client_secret, self.address
        )

    async def authorize(
        self, client: OAuthClientInformationFull, params: sdk.AuthorizationParams
    ) -> str:
        """Nothing is stored until the person consents."""
        if not self.is_ours(params.resource):
            raise sdk.AuthorizeError("invalid_target", f"The resource is {self.site}/mcp")
        if not CHALLENGE.fullmatch(params.code_challenge):
            raise sdk.AuthorizeError("invalid_request", "code_challenge is not an S256 hash")
        query = {"client": client.client_id, "request": params.model_dump_json()}
        return f"{self.site}/consent?{urlencode(query)}"

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> sdk.AuthorizationCode | None:
        if (grant := await self.grants.of_code(authorization_code)) is None:
            return None
        asked = sdk.AuthorizationParams.model_validate_json(grant.kept.request).model_dump()
        return sdk.AuthorizationCode.model_validate(
            asked | _about(grant) | {"code": authorization_code}
        )

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> sdk.RefreshToken | None:
        grant = await self.grants.of_secret(refresh_token)
        return grant and sdk.RefreshToken.model_validate(_about(grant) | {"token": refresh_token})

    async def load_access_token(self, token: str) -> sdk.AccessToken | None:
        """Only for revoking it: /mcp checks this token as it does any other."""
        grant = await self.grants.of_secret(token)
        return grant and sdk.AccessToken.model_validate(_about(grant) | {"token": token})

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: sdk.AuthorizationCode
    ) -> OAuthToken:
        return await self._renew(
            authorization_code.subject, None, "write" in authorization_code.scopes
        )

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: sdk.RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        may_write = wants_to_write(scopes, refresh_token.scopes)
        return await self._renew(refresh_token.subject, refresh_token.token, may_write)

    async def revoke_token(self, token: sdk.AccessToken | sdk.RefreshToken) -> None:
        await self.grants.end(token.subject or "")

    async def _renew(self, token_id: str | None, spent: str | None, may_write: bool) -> OAuthToken:
        new = await self.grants.renew(token_id or "", spent, read_only=not may_write)
        if new is None:
            raise sdk.TokenError("invalid_grant", "It was used before, so its grant has ended")
        asked = sdk.AuthorizationParams.model_validate_json(new.grant.kept.request).scopes or []
        scopes = _scopes(not new.grant.token.read_only)
        return OAuthToken(
            access_token=new.access_secret,
            refresh_token=new.refresh_secret,
            expires_in=int(new.lifetime.total_seconds()),
            scope=" ".join([*scopes, OFFLINE] if OFFLINE in asked else scopes),
        )


class HashedSecretAuthenticator(ClientAuthenticator):
    """Checks a client's secret against its hash. The SDK's own needs the secret stored."""

    provider: Provider

    async def authenticate_request(self, request: Request) -> Client:
        form, (basic_id, basic_secret) = await request.form(), _basic_credentials(request)
        client = await self.provider.get_client(str(form.get("client_id") or basic_id))
        if client is None:
            raise AuthenticationError("Missing or invalid client_id")
        if client.token_endpoint_auth_method == "none":
            return client
        is_basic = client.token_endpoint_auth_method == "client_secret_basic"
        secret = basic_secret if is_basic else str(form.get("client_secret", ""))
        if not await self.provider.grants.is_client_secret(client.client_id, secret):
            raise AuthenticationError("Missing or invalid client_secret")
        return client


def _basic_credentials(request: Request) -> tuple[str, str]:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return "", ""
    try:
        client_id, _, secret = b64decode(encoded).decode().partition(":")
    except ValueError:
        raise AuthenticationError("Invalid Basic authentication header") from None
    return unquote(client_id), unquote(secret)


def _about(grant: Grant) -> dict[str, object]:
    assert grant.token.expires_at
    return {
        "subject": grant.token.id,
        "client_id": grant.token.client_id,
        "scopes": [*_scopes(grant.kept.may_write), OFFLINE],
        "expires_at": int(grant.token.expires_at.timestamp()),
    }


def _scopes(may_write: bool) -> list[str]:
    return SCOPES if may_write else ["read"]
