"""The per-request context of the console, and the steps that every request goes through.

A page's handler receives a `Context`. `Action` wraps the handler: it checks the session and the
CSRF token, handles a resubmitted form only once, shows refusals, and sets the security headers.
"""

import hashlib
import hmac
import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlencode

from starlette.datastructures import FormData
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from api.authentication import client_address, require_signed_in
from api.body import read_form
from api.console.forms import Fields, FormRefill
from api.console.rendering import environment
from api.language import preferred_language
from api.links import site
from api.observing import report_failure
from api.refusals import STATUS, refusal_headers
from api.request_id import request_id
from models.books import Book, FileVersion
from models.identities import Caller
from models.kinds import BookKind
from models.teams import Role
from services.access import no_such_team
from services.accounts.sessions import SESSION_LIFETIME, Session
from services.books.contents import audit_once
from services.books.files import no_such_version
from services.deadline import Deadline
from services.errors import Forbidden, Refusal, Unauthenticated
from services.failures import as_refusal
from services.paging import Page, PageRequest, every_page
from services.reasons import Reason
from services.registry import Services
from services.teams.teams import JoinedTeam
from services.text.folding import Folding
from services.text.house_rules import Shelf

SESSION_COOKIE, VISITOR_COOKIE = "pasaje_session", "pasaje_visitor"
TEAM_COOKIE, NOTICE_COOKIE = "pasaje_team", "pasaje_notice"
PAGE_ITEMS, LONGEST_FIND = 50, 200
LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

Item = TypeVar("Item")
Fetch = Callable[[Caller, Sequence[str], PageRequest], Awaitable[Mapping[str, Page[Item]]]]


class NeedsConfirmation(Exception):
    """Stops a form's handler, so that the user is asked a question from confirm.html first."""

    def __init__(self, question: str, **details: object) -> None:
        self.question, self.details = question, details


class Context:
    """One request from a browser. `context["book"]` is the path parameter `book`."""

    def __init__(self, services: Services, request: Request) -> None:
        self.services, self.request = services, request
        self.address, self.site = client_address(request), site(services, request)
        self.query, self.form = Fields(request.query_params), Fields(FormData())
        self.language = preferred_language(request.headers.get("accept-language", ""))
        self.signed_in: Caller | None = None
        self.team: JoinedTeam | None = None
        self.refusal: Refusal | None = None
        # The titles of the files that the page mentions, by file id.
        self.titles: dict[str, str] = {}
        self._visitor = request.cookies.get(VISITOR_COOKIE) or secrets.token_urlsafe()

    def __getitem__(self, path_parameter: str) -> str:
        return str(self.request.path_params[path_parameter])

    @property
    def caller(self) -> Caller:
        return require_signed_in(self.signed_in)

    @property
    def page(self) -> PageRequest:
        size = min(PAGE_ITEMS, self.services.limits.max_page_items)
        return PageRequest(size, self.query["after"] or None)

    @cached_property
    def deadline(self) -> Deadline:
        return Deadline(self.services.limits, self.request.is_disconnected)

    def mac(self, message: str) -> bytes:
        """Return the HMAC of `message`, keyed with this browser's session or visitor cookie.

        No other site can read the cookie, so none can forge the result.
        """
        key = self.request.cookies[SESSION_COOKIE] if self.signed_in else self._visitor
        return hmac.digest(key.encode(), message.encode(), hashlib.sha256)

    def signature(self, message: str) -> str:
        return self.mac(message).hex()[:32]

    def has_signed(self, message: str, signature: str) -> bool:
        return hmac.compare_digest(self.signature(message).encode(), signature.encode())

    async def joined_team(self, team_id: str | None = None) -> JoinedTeam:
        """Load one of the caller's teams, by default the one in the URL, and set `self.team`."""
        team_id = team_id or self["team"]
        self.team = await self.services.teams.find(self.caller, team_id)
        if self.team is None:
            raise no_such_team()
        return self.team

    async def book(self) -> Book:
        """Load the book that the URL names, and set `self.team` to the book's team."""
        book = await self.services.library.book(self.caller, self["book"])
        await self.joined_team(book.team_id)
        return book

    async def file(self, file_id: str | None = None) -> FileVersion:
        """Load a file's latest version, without its text. The file must be in the URL's book."""
        file_id = file_id or self["file"]
        version = await self.services.files.last_version(self.caller, file_id)
        if version is None or version.book_id != self["book"]:
            raise no_such_version()
        return version

    async def load_titles(self, file_ids: Iterable[str]) -> None:
        if wanted := set(file_ids) - self.titles.keys():
            self.titles |= await self.services.labels.titles(self.caller, wanted)

    async def head(self, book: Book) -> str | None:
        """Return the id of the book's last commit, if it has one."""
        commit = await self.services.library.head(self.caller, book)
        return commit.id if commit else None

    async def locked_rule_ids(self, book: Book) -> set[str]:
        """Return the file ids of the mandatory rules that the caller may not change in `book`."""
        if book.kind is not BookKind.KNOWLEDGE or self.has_role(Role.ADMIN):
            return set()
        rules = await self.services.knowledge.entries(self.caller, book.team_id, Shelf.RULES)
        return {one.version.file_id for one in rules if one.said and one.said.is_mandatory}

    def matching(self, items: Iterable[Item], text: Callable[[Item], str]) -> list[Item]:
        """Filter `items` to those whose text contains every word of the URL's `find` parameter.

        Letter case and accents are ignored.
        """
        fold = Folding(loose=True).plain
        words = fold(self.query["find"][:LONGEST_FIND]).split()
        if not words:
            return list(items)
        return [one for one in items if all(map(fold(text(one)).__contains__, words))]

    def page_of_list(
        self,
        items: Iterable[Item],
        text: Callable[[Item], str],
        orders: Mapping[str, Callable[[Item], Any]],
        size: int = PAGE_ITEMS,
    ) -> Page[Item]:
        """Filter and sort `items` by the URL's `find` and `order`, and return one page of them."""
        found, limits = self.matching(items, text), self.services.limits
        if order := orders.get(self.query["order"]):
            found.sort(key=order)
        request = PageRequest(min(size, limits.max_page_items), self.page.after)
        return Page.of_list("list", found.__getitem__, len(found), request, limits)

    async def every_item(self, fetch: Callable[[PageRequest], Awaitable[Page[Item]]]) -> list[Item]:
        pages = every_page(fetch, self.services.limits)
        return [item async for page in pages for item in page.items.values()]

    def has_role(self, role: Role) -> bool:
        """Return whether the caller has at least `role`, so a page can hide forbidden actions."""
        return self.team is not None and self.team.permissions.role >= role

    def require(self, role: Role) -> None:
        """Refuse the request unless the caller has at least `role`.

        This only avoids showing an empty page. The services enforce permissions themselves.
        """
        assert self.team
        self.team.permissions.require(role)

    def pages(
        self, fetch: Fetch[Item], parent_id: str, after: str | None = None
    ) -> AsyncIterator[Page[Item]]:
        async def page(request: PageRequest) -> Page[Item] | None:
            return (await fetch(self.caller, [parent_id], request)).get(parent_id)

        return every_page(page, self.services.limits, after)

    async def whole_list(self, fetch: Fetch[Item], parent_id: str) -> list[Item]:
        return (await self.whole_lists(fetch, [parent_id]))[parent_id]

    async def whole_lists(
        self, fetch: Fetch[Item], parent_ids: Sequence[str]
    ) -> dict[str, list[Item]]:
        """Fetch every page of each parent's list, and return the items by parent id.

        `fetch` is called only once, unless a list is longer than one page.
        """
        request = PageRequest(self.services.limits.max_page_items)
        lists: dict[str, list[Item]] = {parent_id: [] for parent_id in parent_ids}
        for parent_id, first in (await fetch(self.caller, parent_ids, request)).items():
            lists[parent_id] += first.items.values()
            if first.next_cursor:
                async for page in self.pages(fetch, parent_id, first.next_cursor):
                    lists[parent_id] += page.items.values()
        return lists

    def confirm(self, question: str, **details: object) -> None:
        """Raise NeedsConfirmation, unless the user has already confirmed the form.

        `question` names one of the questions in confirm.html.
        """
        if "confirmed" not in self.form:
            raise NeedsConfirmation(question, **details)

    def url(self, **changes: object) -> str:
        """Return this page's relative URL, with `changes` applied to its query parameters."""
        query = {**dict(self.query.pairs()), **changes}
        return "?" + urlencode({name: value for name, value in query.items() if value})

    @property
    def view(self) -> str:
        """Return the current query string, so a form can return to the same view of a list."""
        return self.url().removesuffix("?")

    def render(self, template: str, **values: Any) -> Response:
        refill = FormRefill(self.request.url.path, self.form, self.refusal)
        page = environment(self.language).get_template(f"{template}.html")
        html = page.render(
            context=self, refill=refill, notice=self.request.cookies.get(NOTICE_COOKIE), **values
        )
        response = HTMLResponse(html, STATUS[self.refusal.code] if self.refusal else 200)
        if NOTICE_COOKIE in self.request.cookies:
            response.delete_cookie(NOTICE_COOKIE)
        if VISITOR_COOKIE not in self.request.cookies:
            self.set_cookie(response, VISITOR_COOKIE, self._visitor)
        if self.team and self.request.cookies.get(TEAM_COOKIE) != self.team.team.id:
            self.set_cookie(response, TEAM_COOKIE, self.team.team.id)
        return response

    def redirect(self, url: str, notice: str | None = None) -> Response:
        """Redirect to a URL. `notice` names one of the notices in base.html."""
        response = RedirectResponse(url, 303)
        if notice:
            self.set_cookie(response, NOTICE_COOKIE, notice)
        return response

    async def redirect_signed_in(
        self, url: str, session: Session, notice: str | None = None
    ) -> Response:
        """Set the session cookie and redirect to `url`, or to `/` if `url` is not a local path."""
        await self.services.users.set_language(session.caller, self.language, unless_set=True)
        response = self.redirect(url if LOCAL_PATH.fullmatch(url) else "/", notice)
        self.set_cookie(response, SESSION_COOKIE, session.access.secret)
        return response

    def set_cookie(
        self, response: Response, name: str, value: str, lasts: timedelta = SESSION_LIFETIME
    ) -> None:
        is_secure, seconds = self.site.startswith("https:"), int(lasts.total_seconds())
        response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=is_secure)


Handler = Callable[[Context], Awaitable[Response]]
SomeHandler = TypeVar("SomeHandler", bound=Handler)


async def run_once(context: Context, handler: Handler) -> Response:
    """Run a form's handler once, and replay its response after a double click or a reload.

    A submission is a repeat if it has the same fields and files. One field is `once`, which gets a
    new value each time the form is rendered.
    """

    async def answer() -> bytes:
        response = await handler(context)
        body = bytes(response.body).decode()
        return json.dumps([response.status_code, response.headers.items(), body]).encode()

    sent = hashlib.sha256(json.dumps([context.request.url.path, context.form.pairs()]).encode())
    for file in context.form.files("files"):
        sent.update(json.dumps([file.filename, file.size]).encode() + await file.read())
        await file.seek(0)
    secret = context.mac(f"once {sent.hexdigest()}")
    status, headers, body = json.loads(await context.services.receipts.once(secret, answer))
    response = Response(body, status)
    response.raw_headers = [(name.encode(), value.encode("latin-1")) for name, value in headers]
    return response


@dataclass(frozen=True)
class Action:
    """A route of the console: a page, or the target of a form."""

    method: str
    path: str
    handler: Handler
    is_public: bool
    # If the form is refused, this handler shows its page again with what the user typed.
    form_page: Handler | None = None

    async def answer(self, services: Services, request: Request) -> Response:
        context = Context(services, request)
        try:
            response = await self._respond(context)
        except ClientDisconnect:
            response = Response(status_code=400)
        except Exception as error:
            response = _failure_page(context, error)
        for name, value in SECURITY_HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    async def _respond(self, context: Context) -> Response:
        await _authenticate(context)
        if not (context.signed_in or self.is_public):
            return await _ask_to_sign_in(context)
        if self.method == "GET":
            with audit_once():
                return await self.handler(context)
        context.form = await _read_form(context)
        try:
            if not context.has_signed("form", context.form["csrf"]):
                raise Forbidden(Reason.FORM_EXPIRED)
            if context.form["once"]:
                return await run_once(context, self.handler)
            return await self.handler(context)
        except NeedsConfirmation as needed:
            return context.render("confirm", question=needed.question, **needed.details)
        except Exception as error:
            context.refusal = as_refusal(error)
            if context.refusal is None or self.form_page is None:
                raise
            return await self.form_page(context)


class Pages(list[Action]):
    """The list of a module's routes. The `get` and `post` decorators add routes to it."""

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


async def _authenticate(context: Context) -> None:
    if secret := context.request.cookies.get(SESSION_COOKIE):
        with suppress(Unauthenticated):
            context.signed_in = await context.services.tokens.authenticate(secret)
    if context.signed_in is None:
        await context.services.tokens.admit_anonymous(context.address)


async def _ask_to_sign_in(context: Context) -> Response:
    """Redirect to the sign-in page, or raise Unauthenticated if that would lose typed text."""
    if context.request.method == "POST":
        with suppress(Refusal):
            context.form = await _read_form(context)
        if context.form.prose():
            raise Unauthenticated(Reason.TOKEN_MISSING)
    return context.redirect(_sign_in_url(context.request))


def _sign_in_url(request: Request) -> str:
    wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
    is_worth_keeping = request.method == "GET" and wanted != "/"
    return f"/sign-in?{urlencode({'next': wanted})}" if is_worth_keeping else "/sign-in"


async def _read_form(context: Context) -> Fields:
    request, limits = context.request, context.services.limits
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise Forbidden(Reason.FORM_FROM_ELSEWHERE)
    return Fields(await read_form(request, limits, caller_is_known=bool(context.signed_in)))


def _failure_page(context: Context, error: Exception) -> Response:
    context.refusal = as_refusal(error)
    if context.refusal is None:
        report_failure(error)
    response = context.render("problem", request_id=request_id.get())
    if context.refusal is None:
        response.status_code = 500
    else:
        response.headers.update(refusal_headers(context.refusal))
    return response
