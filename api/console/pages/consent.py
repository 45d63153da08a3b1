"""The OAuth consent page, on which a user grants an AI assistant access to their account."""

from contextlib import suppress

from mcp.server.auth.provider import AuthorizationParams, construct_redirect_uri
from mcp.shared.auth import InvalidRedirectUriError
from starlette.responses import Response

from api.console.context import SECURITY_HEADERS, Context, Pages
from api.console.forms import Fields
from api.console.pages.accounts import own_user
from api.console.pages.tokens import every_book
from api.oauth import Client, Provider, is_loopback, wants_to_write
from services.accounts.oauth import document_host
from services.accounts.tokens import TokenScope
from services.errors import Invalid
from services.reasons import Reason

pages = Pages()


# Drop `form-action`: browsers also apply it to the redirect after a form is posted, and the consent
# form redirects to the OAuth client.
CONSENT_POLICY = SECURITY_HEADERS["Content-Security-Policy"].replace("form-action 'self'; ", "")


@pages.get("/consent")
async def consent_page(context: Context) -> Response:
    fields = context.form if "client" in context.form else context.query
    client, asked = await _authorization_request(context, fields)
    response = context.render(
        "consent",
        fields=fields,
        name=_client_name(client),
        redirect=asked.redirect_uri,
        is_local=is_loopback(asked.redirect_uri),
        publisher=document_host(client.client_id),
        wants_to_write=_wants_to_write(client, asked),
        books=await every_book(context),
        user=await own_user(context),
    )
    response.headers["Content-Security-Policy"] = CONSENT_POLICY
    return response


@pages.post("/consent", consent_page)
async def consent(context: Context) -> Response:
    form = context.form
    client, asked = await _authorization_request(context, form)
    answer = {"error": "access_denied"}
    if "allow" in form:
        may_write = form["access"] == "write" and _wants_to_write(client, asked)
        scope = TokenScope(read_only=not may_write, book_ids=form.all("bookTokens") or None)
        answer = {
            "code": await context.services.grants.consent(
                context.caller, form["client"], _client_name(client), asked.model_dump_json(), scope
            )
        }
    redirect = str(asked.redirect_uri)
    return context.redirect(
        construct_redirect_uri(redirect, state=asked.state, iss=context.site, **answer)
    )


async def _authorization_request(
    context: Context, fields: Fields
) -> tuple[Client, AuthorizationParams]:
    """Parse the OAuth authorization request in `fields`, and return its client and parameters.

    The redirect URI is validated again, since the browser could have altered it.
    """
    provider = Provider(context.services.grants, context.site, context.address)
    await provider.update_document(fields["client"])
    if client := await provider.get_client(fields["client"]):
        with suppress(ValueError, InvalidRedirectUriError):
            asked = AuthorizationParams.model_validate_json(fields["request"])
            client.validate_redirect_uri(asked.redirect_uri)
            return client, asked
    raise Invalid(Reason.BAD_CONSENT_REQUEST)


def _wants_to_write(client: Client, asked: AuthorizationParams) -> bool:
    return wants_to_write(asked.scopes, (client.scope or "").split())


def _client_name(client: Client) -> str:
    return "".join(filter(str.isprintable, client.client_name or "")).strip()[:100] or "MCP"
