"""The page of access tokens."""

import json
from functools import partial

from starlette.responses import Response

from api.console.context import Context, Pages
from models.books import Book
from services.accounts.tokens import TokenScope

pages = Pages()

SCOPES = {
    "read": TokenScope(read_only=True),
    "write": TokenScope(),
    "full": TokenScope(full_access=True),
}


@pages.get("/tokens")
async def tokens_page(context: Context, secret: str | None = None) -> Response:
    tokens = await context.every_item(partial(context.services.tokens.mine, context.caller))
    return context.render(
        "tokens",
        page=context.page_of_list(
            tokens, lambda one: one.name, {"name": lambda one: one.name.casefold()}
        ),
        books=await every_book(context),
        secret=secret,
        configurations=_mcp_configurations(context.site, secret or "pasaje_…"),
    )


@pages.post("/tokens", tokens_page)
async def create_token(context: Context) -> Response:
    form = context.form
    access = SCOPES.get(form["fullAccess"], SCOPES["read"])
    scope = TokenScope(access.full_access, access.read_only, form.all("bookTokens") or None)
    made = await context.services.tokens.create(
        context.caller, form["name"], scope, form.end_of_day("expiresAt")
    )
    return await tokens_page(context, made.secret)


@pages.post("/tokens/{token}/revoke", tokens_page)
async def revoke_token(context: Context) -> Response:
    context.confirm("revoke token", back="/tokens")
    await context.services.tokens.revoke(context.caller, context["token"])
    return context.redirect("/tokens", "revoked")


async def every_book(context: Context) -> dict[str, Book]:
    fetch = partial(context.services.library.every_book, context.caller)
    return {book.id: book for book in await context.every_item(fetch)}


def _mcp_configurations(url: str, secret: str) -> list[str]:
    """Return an MCP client's JSON configuration for HTTP, and for stdio."""
    over_http = {
        "type": "http",
        "url": f"{url}/mcp",
        "headers": {"Authorization": f"Bearer {secret}"},
    }
    over_stdio = {
        "command": "pasaje",
        "args": ["mcp"],
        "env": {"PASAJE_URL": url, "PASAJE_TOKEN": secret},
    }
    return [
        json.dumps({"mcpServers": {"pasaje": server}}, indent=2, ensure_ascii=False)
        for server in (over_http, over_stdio)
    ]
