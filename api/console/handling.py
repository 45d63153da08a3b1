"""What every page goes through: the session, the CSRF check, repeats, refusals and headers."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from api.body import read_form
from api.console.context import SESSION, Context, NeedsConfirmation
from api.console.forms import Fields
from api.console.repeats import once
from api.observing import report_failure
from api.refusals import refusal_headers
from api.request_id import request_id
from services.books.contents import one_reading
from services.errors import Forbidden, Refusal, Unauthenticated
from services.failures import as_refusal
from services.reasons import Reason
from services.registry import Services

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

Handler = Callable[[Context], Awaitable[Response]]
SomeHandler = TypeVar("SomeHandler", bound=Handler)


@dataclass(frozen=True)
class Action:
    method: str
    path: str
    handler: Handler
    is_public: bool
    form_page: Handler | None = None  # Shown again, with what was typed, after a refusal.

    async def answer(self, services: Services, request: Request) -> Response:
        context = Context(services, request)
        try:
            response = await self._respond(context)
        except ClientDisconnect:
            response = Response(status_code=400)
        except Exception as error:
            response = _failure(context, error)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    async def _respond(self, context: Context) -> Response:
        await _identify(context)
        if not (context.signed_in or self.is_public):
            return await _turn_away(context)
        if self.method == "GET":
            with one_reading():
                return await self.handler(context)
        context.form = await _read_form(context)
        try:
            if not context.has_signed("form", context.form["csrf"]):
                raise Forbidden(Reason.FORM_EXPIRED)
            return await (
                once(context, self.handler) if context.form["once"] else self.handler(context)
            )
        except NeedsConfirmation as needed:
            return context.render("confirm", question=needed.question, **needed.details)
        except Exception as error:
            context.refusal = as_refusal(error)
            if context.refusal is None or self.form_page is None:
                raise
            return await self.form_page(context)


class Pages(list[Action]):
    def get(self, path: str, *, public: bool = False) -> Callable[[SomeHandler], SomeHandler]:
        return self._add("GET", path, public, None)

    def post(
        self, path: str, form_page: Handler | None, *, public: bool = False
    ) -> Callable[[SomeHandler], SomeHandler]:
        return self._add("POST", path, public, form_page)

    def _add(
        self, method: str, path: str, is_public: bool, form_page: Handler | None
    ) -> Callable[[SomeHandler], SomeHandler]:
        def register(handler: SomeHandler) -> SomeHandler:
            self.append(Action(method, path, handler, is_public, form_page))
            return handler

        return register


async def _identify(context: Context) -> None:
    if secret := context.request.cookies.get(SESSION):
        with suppress(Unauthenticated):
            context.signed_in = await context.services.tokens.authenticate(secret)
    if context.signed_in is None:
        await context.services.tokens.admit_anonymous(context.address)


async def _turn_away(context: Context) -> Response:
    """To sign in, unless that would lose what was typed."""
    if context.request.method == "POST":
        with suppress(Refusal):
            context.form = await _read_form(context)
        if context.form.prose():
            raise Unauthenticated(Reason.TOKEN_MISSING)
    return context.go(_sign_in_url(context.request))


def _sign_in_url(request: Request) -> str:
    wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
    is_worth_keeping = request.method == "GET" and wanted != "/"
    return f"/sign-in?{urlencode({'next': wanted})}" if is_worth_keeping else "/sign-in"


async def _read_form(context: Context) -> Fields:
    request, limits = context.request, context.services.limits
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise Forbidden(Reason.FORM_FROM_ELSEWHERE)
    return Fields(await read_form(request, limits, caller_is_known=bool(context.signed_in)))


def _failure(context: Context, error: Exception) -> Response:
    context.refusal = as_refusal(error)
    if context.refusal is None:
        report_failure(error)
    response = context.render("problem", request_id=request_id.get())
    if context.refusal is None:
        response.status_code = 500
    else:
        response.headers.update(refusal_headers(context.refusal))
    return response
