"""OAuth 2.1 for MCP, by the SDK's handlers. Each request has its own, as its site may vary."""

from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import urlencode

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.routes import build_metadata
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from pydantic import AnyHttpUrl, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from api.authentication import client_address
from api.body import read_body, replaying
from api.oauth.clients import ALL_SCOPES, SCOPES
from api.oauth.provider import HashedSecretAuthenticator, Provider
from api.refusals import STATUS, refusal_headers
from api.site import site
from services.failures import as_refusal
from services.registry import Services

RESOURCE_METADATA = "/.well-known/oauth-protected-resource/mcp"
REGISTRATION = ClientRegistrationOptions(
    enabled=True, valid_scopes=ALL_SCOPES, default_scopes=SCOPES
)

Endpoint = Callable[[Provider, Request], Awaitable[Response]]


def oauth_routes(services: Services) -> list[Route]:
    endpoints: list[tuple[str, Endpoint, list[str]]] = [
        (RESOURCE_METADATA, _resource, ["GET"]),
        (RESOURCE_METADATA.removesuffix("/mcp"), _resource, ["GET"]),
        ("/.well-known/oauth-authorization-server", _issuer, ["GET"]),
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
        return await endpoint(provider, Request(request.scope, replaying(body, request.receive)))
    except (ClientDisconnect, ValidationError):  # The second is a Host that no URL can have.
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


async def _resource(provider: Provider, _: Request) -> Response:
    return JSONResponse(
        {
            "resource": f"{provider.site}/mcp",
            "resource_name": "Pasaje",
            "authorization_servers": [provider.site],
            "scopes_supported": SCOPES,
            "bearer_methods_supported": ["header"],
        }
    )


async def _issuer(provider: Provider, _: Request) -> Response:
    metadata = build_metadata(
        AnyHttpUrl(provider.site), None, REGISTRATION, RevocationOptions(enabled=True)
    )
    metadata.client_id_metadata_document_supported = provider.grants.fetches_documents
    metadata.authorization_response_iss_parameter_supported = True
    # Clients compare the issuer letter for letter, and pydantic would end it with a slash.
    return JSONResponse(
        metadata.model_dump(mode="json", exclude_none=True) | {"issuer": provider.site}
    )


async def _register(provider: Provider, request: Request) -> Response:
    return await RegistrationHandler(provider, REGISTRATION).handle(request)


async def _authorize(provider: Provider, request: Request) -> Response:
    asked = request.query_params if request.method == "GET" else await request.form()
    await provider.update_document(str(asked.get("client_id", "")))
    response = await AuthorizationHandler(provider).handle(request)
    location = response.headers.get("location")
    if location and not location.startswith(f"{provider.site}/consent?"):
        # An error is going back to the client, and the SDK does not name its issuer (RFC 9207).
        response.headers["location"] = f"{location}&{urlencode({'iss': provider.site})}"
    return response


async def _token(provider: Provider, request: Request) -> Response:
    if not provider.is_ours((await request.form()).get("resource")):
        return _error("invalid_target", f"The resource is {provider.site}/mcp", 400)
    handler = TokenHandler(provider, HashedSecretAuthenticator(provider))
    response: Response = await handler.handle(request)
    return response


async def _revoke(provider: Provider, request: Request) -> Response:
    return await RevocationHandler(provider, HashedSecretAuthenticator(provider)).handle(request)
