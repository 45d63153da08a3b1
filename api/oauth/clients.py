"""What a client may ask for: its scopes and its redirects, however it became known."""

from collections.abc import Collection

from mcp.shared.auth import InvalidScopeError, OAuthClientInformationFull
from pydantic import AnyUrl, ValidationError

from services.accounts.client_documents import bad_document

SCOPES = ["read", "write"]
OFFLINE = "offline_access"  # It asks for a refresh token, which every grant has.
ALL_SCOPES = [*SCOPES, OFFLINE]
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
# A browser would act on these itself. Any other but HTTP is an application's own.
BROWSERS_SCHEMES = {"javascript", "vbscript", "data", "blob", "file", "about", "ftp", "ws", "wss"}
REDIRECT_RULE = "goes to HTTPS, to loopback or to an application, and has no fragment"


class Client(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """A client may ask for more than it registered, as it does after a 403."""
        scopes = (requested_scope or "").split()
        if not set(scopes) <= set(ALL_SCOPES):
            raise InvalidScopeError(f"The scopes are {', '.join(ALL_SCOPES)}")
        return scopes or None

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """A program on the person's computer listens on whichever port is free (RFC 8252, 7.3)."""
        registered = map(_without_port, self.redirect_uris or [])
        if redirect_uri and is_loopback(redirect_uri) and _without_port(redirect_uri) in registered:
            return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


class DocumentClient(Client):
    token_endpoint_auth_methods_supported: tuple[str, ...] = ()


def client_in_document(url: str, content: bytes) -> Client:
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
    # ChatGPT's document prefers private_key_jwt, and lists none among those that it supports.
    preferred = client.token_endpoint_auth_method or "none"
    if "none" not in (preferred, *client.token_endpoint_auth_methods_supported):
        raise bad_document("it must support the token_endpoint_auth_method none")
    if client.client_secret:
        raise bad_document("it publishes a client_secret")
    client.token_endpoint_auth_method = "none"
    return client


def wants_to_write(asked: Collection[str] | None, default: Collection[str]) -> bool:
    """A request that names neither reading nor writing takes the default, or else both."""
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
