"""The OAuth 2.1 authorization server for MCP clients, built on the MCP SDK's handlers.

The handlers are created for each request, since the server's base URL may vary. The same rules for
scopes and redirects apply to registered clients and to clients identified by a metadata document.
"""

import re
from base64 import b64decode
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote, urlencode

from mcp.server.auth import provider as sdk
from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.server.auth.routes import build_metadata
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import InvalidScopeError, OAuthClientInformationFull, OAuthToken
from pydantic import AnyHttpUrl, AnyUrl, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from api.authentication import client_address
from api.body import read_body, replay_body
from api.links import site
from api.refusals import STATUS, refusal_headers
from models.base import new_token
from services.accounts.oauth import Grants, TokenGrant, bad_document, document_host
from services.failures import as_refusal
from services.registry import Services

SCOPES = ["read", "write"]
OFFLINE = "offline_access"  # This scope asks for a refresh token, which every grant gets anyway.
ALL_SCOPES = [*SCOPES, OFFLINE]
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
# A browser handles these URL schemes itself, so they are unsafe as redirects. Any other scheme,
# except HTTP(S), is taken to belong to a native application.
BROWSERS_SCHEMES = {"javascript", "vbscript", "data", "blob", "file", "about", "ftp", "ws", "wss"}
REDIRECT_RULE = "goes to HTTPS, to loopback or to an application, and has no fragment"

CODE_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)

RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"
REGISTRATION_OPTIONS = ClientRegistrationOptions(
    enabled=True, valid_scopes=ALL_SCOPES, default_scopes=SCOPES
)


class Client(OAuthClientInformationFull):
    """An OAuth client, with Pasaje's rules for scopes and redirects."""

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """Accept any known scope, even one that the client did not register.

        A client asks for such a scope after a 403 for insufficient scope.
        """
        scopes = (requested_scope or "").split()
        if not set(scopes) <= set(ALL_SCOPES):
            raise InvalidScopeError(f"The scopes are {', '.join(ALL_SCOPES)}")
        return scopes or None

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """Accept any port in a loopback redirect: native apps pick a free one (RFC 8252, 7.3)."""
        registered = map(_without_port, self.redirect_uris or [])
        if redirect_uri and is_loopback(redirect_uri) and _without_port(redirect_uri) in registered:
            return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


class DocumentClient(Client):
    """A client that is described by a metadata document at its own URL."""

    token_endpoint_auth_methods_supported: tuple[str, ...] = ()


def parse_client_document(url: str, content: bytes) -> Client:
    """Parse a client's metadata document, and refuse one that breaks a rule."""
    try:
        client = DocumentClient.model_validate_json(content)
    except ValidationError as error:
        fault = error.errors()[0]
        where = fault["loc"][0] if fault["loc"] else "it"
        raise bad_document(f"{where} is not valid ({fault['msg']})") from None
    if client.client_id != url:
        raise bad_document("its client_id is not its own URL")
    if not client.client_name:
        raise bad_document("it has no client_name")
    if not has_safe_redirects(client):
        raise bad_document(f"it needs redirect_uris, each of which {REDIRECT_RULE}")
    # ChatGPT's document prefers "private_key_jwt", but also lists the method "none" as supported.
    preferred = client.token_endpoint_auth_method or "none"
    if "none" not in (preferred, *client.token_endpoint_auth_methods_supported):
        raise bad_document("it must support the token_endpoint_auth_method none")
    if client.client_secret:
        raise bad_document("it publishes a client_secret")
    client.token_endpoint_auth_method = "none"
    return client


def wants_to_write(asked: Collection[str] | None, default: Collection[str]) -> bool:
    """Return whether the client asks for the write scope.

    If `asked` has neither "read" nor "write", use `default`. If `default` has neither, return True.
    """
    named = set(SCOPES).intersection(asked or ()) or set(SCOPES).intersection(default)
    return "write" in (named or SCOPES)


def has_safe_redirects(client: OAuthClientInformationFull) -> bool:
    return bool(client.redirect_uris) and all(map(_is_safe, client.redirect_uris or []))


def is_loopback(redirect: AnyUrl) -> bool:
    return redirect.scheme == "http" and redirect.host in LOOPBACK


def _is_safe(redirect: AnyUrl) -> bool:
    if redirect.fragment is not None or redirect.username or redirect.scheme in BROWSERS_SCHEMES:
        return False
    return redirect.scheme != "http" or is_loopback(redirect)


def _without_port(url: AnyUrl) -> tuple[str | None, ...]:
    user = url.username, url.password
    return url.scheme, *user, url.host, url.path or "/", url.query, url.fragment


@dataclass(frozen=True)
class Provider(
    sdk.OAuthAuthorizationServerProvider[sdk.AuthorizationCode, sdk.RefreshToken, sdk.AccessToken]
):
    """Adapts the grants service to the MCP SDK's OAuth provider interface, for one request.

    The `subject` of the SDK's codes and tokens holds the id of the grant's access token.
    """

    grants: Grants
    site: str
    address: str

    def is_our_resource(self, resource: object) -> bool:
        """Return whether an OAuth `resource` parameter names this server or is missing."""
        named = str(resource or self.site).rstrip("/").lower()
        return named in (self.site.lower(), f"{self.site.lower()}/mcp")

    async def get_client(self, client_id: str) -> Client | None:
        registration = await self.grants.registration(client_id)
        return Client.model_validate_json(registration) if registration else None

    async def update_document(self, client_id: str) -> None:
        """Fetch the client's metadata document, if it has one and the stored copy is stale.

        This is called only during authorization, so existing grants keep working while the client's
        site is down.
        """
        if document_host(client_id) is None:
            return
        if document := await self.grants.fetch_if_stale(client_id, self.address):
            registration = parse_client_document(client_id, document.content).model_dump_json()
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
        """Return the consent page's address. Nothing is stored until the person consents."""
        if not self.is_our_resource(params.resource):
            raise sdk.AuthorizeError("invalid_target", f"The resource is {self.site}/mcp")
        if not CODE_CHALLENGE.fullmatch(params.code_challenge):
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
            asked | _token_fields(grant) | {"code": authorization_code}
        )

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> sdk.RefreshToken | None:
        grant = await self.grants.of_secret(refresh_token)
        return grant and sdk.RefreshToken.model_validate(
            _token_fields(grant) | {"token": refresh_token}
        )

    async def load_access_token(self, token: str) -> sdk.AccessToken | None:
        """Load an access token for the revocation endpoint.

        /mcp does not use this: it authenticates OAuth tokens like any other access token.
        """
        grant = await self.grants.of_secret(token)
        return grant and sdk.AccessToken.model_validate(_token_fields(grant) | {"token": token})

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

    async def _renew(
        self, token_id: str | None, used_secret: str | None, may_write: bool
    ) -> OAuthToken:
        new = await self.grants.renew(token_id or "", used_secret, read_only=not may_write)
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
    """Checks a client's secret against its stored hash. The SDK's class needs it in plain text."""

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


def _token_fields(grant: TokenGrant) -> dict[str, object]:
    assert grant.token.expires_at
    return {
        "subject": grant.token.id,
        "client_id": grant.token.client_id,
        "scopes": [*_scopes(grant.kept.may_write), OFFLINE],
        "expires_at": int(grant.token.expires_at.timestamp()),
    }


def _scopes(may_write: bool) -> list[str]:
    return SCOPES if may_write else ["read"]


Endpoint = Callable[[Provider, Request], Awaitable[Response]]


def oauth_routes(services: Services) -> list[Route]:
    endpoints: list[tuple[str, Endpoint, list[str]]] = [
        (RESOURCE_METADATA, _resource_metadata, ["GET"]),
        (RESOURCE_METADATA.removesuffix("/mcp"), _resource_metadata, ["GET"]),
        ("/.well-known/oauth-authorization-server", _server_metadata, ["GET"]),
        ("/register", _register, ["POST"]),
        ("/authorize", _authorize, ["GET", "POST"]),
        ("/token", _token, ["POST"]),
        ("/revoke", _revoke, ["POST"]),
    ]
    return [
        Route(path, partial(_answer, services, endpoint), methods=methods)
        for path, endpoint, methods in endpoints
    ]


async def _answer(services: Services, endpoint: Endpoint, request: Request) -> Response:
    provider = Provider(services.grants, site(services, request), client_address(request))
    try:
        await services.tokens.admit_anonymous(provider.address)
        body = await read_body(request, services.limits, caller_is_known=False)
        return await endpoint(provider, Request(request.scope, replay_body(body, request.receive)))
    except (ClientDisconnect, ValidationError):  # An invalid Host header fails validation.
        return _error("invalid_request", "The request cannot be read", 400)
    except Exception as error:
        if (refusal := as_refusal(error)) is None:
            raise
        status = STATUS[refusal.code]
        name = "temporarily_unavailable" if status in (429, 503) else "invalid_request"
        response = _error(name, str(refusal), status)
        response.headers.update(refusal_headers(refusal))
        return response


def _error(name: str, description: str, status: int) -> Response:
    return JSONResponse({"error": name, "error_description": description}, status)


async def _resource_metadata(provider: Provider, _: Request) -> Response:
    return JSONResponse(
        {
            "resource": f"{provider.site}/mcp",
            "resource_name": "Pasaje",
            "authorization_servers": [provider.site],
            "scopes_supported": SCOPES,
            "bearer_methods_supported": ["header"],
        }
    )


async def _server_metadata(provider: Provider, _: Request) -> Response:
    metadata = build_metadata(
        AnyHttpUrl(provider.site), None, REGISTRATION_OPTIONS, RevocationOptions(enabled=True)
    )
    metadata.client_id_metadata_document_supported = provider.grants.fetches_documents
    metadata.authorization_response_iss_parameter_supported = True
    # Clients compare the issuer exactly, and pydantic would add a trailing slash to it.
    return JSONResponse(
        metadata.model_dump(mode="json", exclude_none=True) | {"issuer": provider.site}
    )


async def _register(provider: Provider, request: Request) -> Response:
    return await RegistrationHandler(provider, REGISTRATION_OPTIONS).handle(request)


async def _authorize(provider: Provider, request: Request) -> Response:
    asked = request.query_params if request.method == "GET" else await request.form()
    await provider.update_document(str(asked.get("client_id", "")))
    response = await AuthorizationHandler(provider).handle(request)
    location = response.headers.get("location")
    if location and not location.startswith(f"{provider.site}/consent?"):
        # This redirect returns an error to the client. Add `iss` (RFC 9207), which the SDK omits.
        response.headers["location"] = f"{location}&{urlencode({'iss': provider.site})}"
    return response


async def _token(provider: Provider, request: Request) -> Response:
    if not provider.is_our_resource((await request.form()).get("resource")):
        return _error("invalid_target", f"The resource is {provider.site}/mcp", 400)
    handler = TokenHandler(provider, HashedSecretAuthenticator(provider))
    response: Response = await handler.handle(request)
    return response


async def _revoke(provider: Provider, request: Request) -> Response:
    return await RevocationHandler(provider, HashedSecretAuthenticator(provider)).handle(request)
