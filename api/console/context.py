"""One request from a browser: who it is from, and the ways to answer it.

A form that is sent twice, by a double click or a reload, acts once and is answered alike.

What every page goes through: the session, the CSRF check, repeats, refusals and headers.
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

from api.authentication import client_address, known
from api.body import read_form
from api.console.forms import Fields, Refill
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
from services.accounts.sessions import LIFETIME, Session
from services.books.contents import one_reading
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

SESSION, VISITOR, TEAM, NOTICE = (
    f"pasaje_{name}" for name in ("session", "visitor", "team", "notice")
)
PAGE_ITEMS, LONGEST_FIND = 50, 200
LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")

Item = TypeVar("Item")
Fetch = Callable[[Caller, Sequence[str], PageRequest], Awaitable[Mapping[str, Page[Item]]]]


class NeedsConfirmation(Exception):
    def __init__(self, question: str, **details: object) -> None:
        self.question, self.details = question, details


class Context:
    def __init__(self, services: Services, request: Request) -> None:
        self.services, self.request = services, request
        self.address, self.site = client_address(request), site(services, request)
        self.query, self.form = Fields(request.query_params), Fields(FormData())
        self.language = preferred_language(request.headers.get("accept-language", ""))
        self.signed_in: Caller | None = None
        self.team: JoinedTeam | None = None
        self.refusal: Refusal | None = None
        self.titles: dict[str, str] = {}  # By file, for those that the page names.
        self._visitor = request.cookies.get(VISITOR) or secrets.token_urlsafe()

    def __getitem__(self, path_parameter: str) -> str:
        return str(self.request.path_params[path_parameter])

    @property
    def caller(self) -> Caller:
        return known(self.signed_in)

    @property
    def page(self) -> PageRequest:
        size = min(PAGE_ITEMS, self.services.limits.max_page_items)
        return PageRequest(size, self.query["after"] or None)

    @cached_property
    def deadline(self) -> Deadline:
        return Deadline(self.services.limits, self.request.is_disconnected)

    def mac(self, message: str) -> bytes:
        """Only this browser's cookie can make it, and no other site can read that."""
        key = self.request.cookies[SESSION] if self.signed_in else self._visitor
        return hmac.digest(key.encode(), message.encode(), hashlib.sha256)

    def signature(self, message: str) -> str:
        return self.mac(message).hex()[:32]

    def has_signed(self, message: str, signature: str) -> bool:
        return hmac.compare_digest(self.signature(message).encode(), signature.encode())

    async def joined(self, team_id: str | None = None) -> JoinedTeam:
        team_id = team_id or self["team"]
        self.team = await self.services.teams.find(self.caller, team_id)
        if self.team is None:
            raise no_such_team()
        return self.team

    async def book(self) -> Book:
        book = await self.services.library.book(self.caller, self["book"])
        await self.joined(book.team_id)
        return book

    async def file(self, file_id: str | None = None) -> FileVersion:
        """Its last version, with no text."""
        file_id = file_id or self["file"]
        version = await self.services.files.last_version(self.caller, file_id)
        if version is None or version.book_id != self["book"]:
            raise no_such_version()
        return version

    async def load_titles(self, file_ids: Iterable[str]) -> None:
        if wanted := set(file_ids) - self.titles.keys():
            self.titles |= await self.services.labels.titles(self.caller, wanted)

    async def head(self, book: Book) -> str | None:
        commit = await self.services.library.head(self.caller, book)
        return commit.id if commit else None

    async def bound_files(self, book: Book) -> set[str]:
        """Find the mandatory rules, if the caller is a writer, who may not change them."""
        if book.kind is not BookKind.KNOWLEDGE or self.has_role(Role.ADMIN):
            return set()
        rules = await self.services.knowledge.entries(self.caller, book.team_id, Shelf.RULES)
        return {one.version.file_id for one in rules if one.said and one.said.is_mandatory}

    def matching(self, items: Iterable[Item], text: Callable[[Item], str]) -> list[Item]:
        """Keep those that have each word of the query's `find`, in any case and accents."""
        fold = Folding(loose=True).plain
        words = fold(self.query["find"][:LONGEST_FIND]).split()
        if not words:
            return list(items)
        return [one for one in items if all(map(fold(text(one)).__contains__, words))]

    def listed(
        self,
        items: Iterable[Item],
        text: Callable[[Item], str],
        orders: Mapping[str, Callable[[Item], Any]],
        size: int = PAGE_ITEMS,
    ) -> Page[Item]:
        """Give a page of a list, searched and sorted as the query's `find` and `order` ask."""
        found, limits = self.matching(items, text), self.services.limits
        if order := orders.get(self.query["order"]):
            found.sort(key=order)
        request = PageRequest(min(size, limits.max_page_items), self.page.after)
        return Page.of_list("list", found.__getitem__, len(found), request, limits)

    async def every_item(self, fetch: Callable[[PageRequest], Awaitable[Page[Item]]]) -> list[Item]:
        pages = every_page(fetch, self.services.limits)
        return [item async for page in pages for item in page.items.values()]

    def has_role(self, role: Role) -> bool:
        """For leaving out of a page what the services would refuse."""
        return self.team is not None and self.team.permissions.role >= role

    def require(self, role: Role) -> None:
        """For a page that would be empty without it. Its services check for themselves."""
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
        """In one call, but for the rare list that is longer than a page."""
        request = PageRequest(self.services.limits.max_page_items)
        lists: dict[str, list[Item]] = {parent_id: [] for parent_id in parent_ids}
        for parent_id, first in (await fetch(self.caller, parent_ids, request)).items():
            lists[parent_id] += first.items.values()
            if first.next_cursor:
                async for page in self.pages(fetch, parent_id, first.next_cursor):
                    lists[parent_id] += page.items.values()
        return lists

    def confirm(self, question: str, **details: object) -> None:
        """Shows that question of confirm.html, unless the form has come back from it."""
        if "confirmed" not in self.form:
            raise NeedsConfirmation(question, **details)

    def url(self, **changes: object) -> str:
        """This page's, with some of its query changed."""
        query = {**dict(self.query.pairs()), **changes}
        return "?" + urlencode({name: value for name, value in query.items() if value})

    @property
    def view(self) -> str:
        """The query that says which part of a list is shown, for its forms to come back to."""
        return self.url().removesuffix("?")

    def render(self, template: str, **values: Any) -> Response:
        refill = Refill(self.request.url.path, self.form, self.refusal)
        page = environment(self.language).get_template(f"{template}.html")
        html = page.render(
            context=self, refill=refill, notice=self.request.cookies.get(NOTICE), **values
        )
        response = HTMLResponse(html, STATUS[self.refusal.code] if self.refusal else 200)
        if NOTICE in self.request.cookies:
            response.delete_cookie(NOTICE)
        if VISITOR not in self.request.cookies:
            self.set_cookie(response, VISITOR, self._visitor)
        if self.team and self.request.cookies.get(TEAM) != self.team.team.id:
            self.set_cookie(response, TEAM, self.team.team.id)
        return response

    def go(self, url: str, notice: str | None = None) -> Response:
        """`notice` names one of those in base.html."""
        response = RedirectResponse(url, 303)
        if notice:
            self.set_cookie(response, NOTICE, notice)
        return response

    async def go_signed_in(self, url: str, session: Session, notice: str | None = None) -> Response:
        """An address on another site leads home instead."""
        await self.services.users.set_language(session.caller, self.language, unless_set=True)
        response = self.go(url if LOCAL_PATH.fullmatch(url) else "/", notice)
        self.set_cookie(response, SESSION, session.access.secret)
        return response

    def set_cookie(
        self, response: Response, name: str, value: str, lasts: timedelta = LIFETIME
    ) -> None:
        is_secure, seconds = self.site.startswith("https:"), int(lasts.total_seconds())
        response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=is_secure)


async def once(context: Context, handler: Callable[[Context], Awaitable[Response]]) -> Response:
    """Each showing of a form has its own `once`, and what is typed counts too."""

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
