"""Serves GraphQL over HTTP, and an explorer page for browsers.

It follows the GraphQL over HTTP and multipart request specifications, and supports Apollo's
automatic persisted queries.
"""

import functools
import hashlib
import html
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from graphql import GraphQLError, OperationType
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from strawberry.http.ides import get_graphql_ide_html

from api.authentication import authenticate, client_address, require_signed_in
from api.body import SentFile, check_values, parse_json, read_form, read_json_body
from api.graphql.admission import Admission, GraphQLRequest
from api.graphql.context import Context
from api.graphql.errors import as_graphql_error
from api.graphql.schema import schema
from api.refusals import STATUS, refusal_headers
from services.errors import Invalid, Refusal
from services.limits import MB, Limits
from services.reasons import Reason
from services.registry import Services

JSON = "application/json"
GRAPHQL_JSON = "application/graphql-response+json"

LONGEST_PERSISTED_QUERY = 50_000  # A longer query is still executed, but is not stored.


async def read_multipart(request: Request, limits: Limits) -> Any:
    """Parse a multipart request, and return its `operations` with the uploaded files filled in.

    The request's `map` part says which variable each file belongs in.
    """
    form = await read_form(request, limits, caller_is_known=True)
    try:
        given, places = (
            _parse_part(form.get(part), part, limits) for part in ("operations", "map")
        )
        if not isinstance(places, dict):
            raise Invalid(Reason.NOT_JSON, part="map")
        for part, paths in places.items():
            if not isinstance(file := form.get(part), UploadFile) or not isinstance(paths, list):
                raise Invalid(Reason.BAD_FILE_MAP, part=part[:100])
            sent = SentFile(await file.read())
            for path in paths:
                _put_file(given, str(path), sent, part)
        return given
    finally:
        await form.close()


def _parse_part(text: object, part: str, limits: Limits) -> Any:
    if not isinstance(text, str):
        raise Invalid(Reason.NOT_JSON, part=part)
    check_values(text, limits)
    return parse_json(text, part)


def _put_file(given: Any, path: str, sent: SentFile, part: str) -> None:
    """Put a file in place of the null at a path such as `variables.input.files.0.file`."""
    holder, key, value = None, None, given
    try:
        for step in path.split("."):
            holder, key = value, int(step) if isinstance(value, list) else step
            value = holder[key]
    except (LookupError, TypeError, ValueError):
        holder = None
    if holder is None or value is not None or not path.startswith("variables."):
        raise Invalid(Reason.BAD_FILE_MAP, part=part[:100])
    holder[key] = sent


class PersistedQueries:
    """Caches query texts by hash, so that a client can send just the hash.

    Each process has its own cache, since a miss only makes the client resend with the full text.
    """

    def __init__(self) -> None:
        self._texts = LRUCache[str, str](4 * MB, getsizeof=lambda text: len(text) + 200)

    def with_query(self, given: Any) -> Any:
        """Return the request with `query` filled in from the cache, if the request gives a hash.

        For an unknown hash, raise the GraphQLError that tells the client to send the full text.
        """
        match given:
            case {"extensions": {"persistedQuery": {"version": 1, "sha256Hash": str(digest)}}}:
                return given | {"query": self._text(digest.lower(), given.get("query"))}
            case {"extensions": {"persistedQuery": _}} if "query" not in given:
                raise Invalid(Reason.BAD_PERSISTED_QUERY)
        return given

    def _text(self, digest: str, query: object) -> object:
        if isinstance(query, str):
            if hashlib.sha256(query.encode(errors="replace")).hexdigest() != digest:
                raise Invalid(Reason.BAD_PERSISTED_QUERY)
            if len(query) <= LONGEST_PERSISTED_QUERY:
                self._texts[digest] = query
        elif query is None and (query := self._texts.get(digest)) is None:
            raise GraphQLError(
                "PersistedQueryNotFound", extensions={"code": "PERSISTED_QUERY_NOT_FOUND"}
            )
        return query


class GraphQLOverHttp:
    def __init__(self, services: Services, admission: Admission) -> None:
        self._services, self._admission = services, admission
        self._persisted = PersistedQueries()

    async def answer(self, request: Request) -> Response:
        is_post = request.method == "POST"
        if not is_post and not request.query_params.keys() & {"query", "extensions"}:
            return HTMLResponse(_explorer_page("graphiql" in request.query_params))
        # These checks also prevent CSRF: a form on another site can send neither JSON nor an
        # Authorization header.
        kinds, header = _media_types(request, "content-type"), request.headers.get("authorization")
        has_files = is_post and kinds == ["multipart/form-data"] and bool(header)
        if is_post and kinds != [JSON] and not has_files:
            return _refuse(request, Invalid(Reason.WRONG_CONTENT_TYPE), 415)
        try:
            address = client_address(request)
            caller = await authenticate(self._services.tokens, header, address)
            if has_files:
                require_signed_in(caller)
                given = await read_multipart(request, self._services.limits)
            elif is_post:
                body = await read_json_body(
                    request, self._services.limits, caller_is_known=bool(caller)
                )
                given = parse_json(body, "body")
                # Free the memory now: the body may contain large files, and execution may be slow.
                del body
            else:
                given = _url_parameters(request)
            asked = parse_request(self._persisted.with_query(given))
        except GraphQLError as unknown:
            # Apollo clients recognize PersistedQueryNotFound only in a 200 response.
            return _respond(request, {"errors": [unknown.formatted]}, 200)
        except Refusal as refusal:
            return _refuse(request, refusal, STATUS[refusal.code])
        except ClientDisconnect:
            return Response(status_code=400)
        return await self._execute(
            request, asked, Context(self._services, request, address, caller)
        )

    async def _execute(self, request: Request, asked: GraphQLRequest, context: Context) -> Response:
        try:
            admitted = self._admission.admit(asked)
        except (GraphQLError, Refusal) as error:
            return _request_errors(request, [as_graphql_error(error)])
        kind = admitted.operation.operation
        if kind is OperationType.SUBSCRIPTION:
            refusal = Invalid(Reason.SUBSCRIPTION_NEEDS_WEBSOCKET)
            return _request_errors(request, [as_graphql_error(refusal)])
        if kind is OperationType.MUTATION and request.method != "POST":
            return _refuse(request, Invalid(Reason.MUTATION_NEEDS_POST), 405)
        context.document = admitted.document
        result = await schema.execute(
            asked.query, dict(asked.variables), context, operation_name=asked.operation_name
        )
        errors = result.errors or []
        if result.data is None and not any(error.path for error in errors):
            return _request_errors(request, errors)
        reply: dict[str, Any] = {"errors": [error.formatted for error in errors]} if errors else {}
        return _respond(request, {"data": result.data, **reply}, 200)


@functools.cache
def _explorer_page(is_graphiql: bool) -> str:
    if is_graphiql:
        return get_graphql_ide_html("graphiql")
    page = Path(__file__).with_name("explorer.html").read_text("utf-8")
    return page.replace("{schema}", html.escape(str(schema)))


def parse_request(given: Any) -> GraphQLRequest:
    """Check the types of a decoded request's parameters, and return a GraphQLRequest."""
    if not isinstance(given, dict) or not isinstance(given.get("query"), str):
        raise Invalid(Reason.NOT_A_GRAPHQL_REQUEST)
    for name, kind in (("operationName", str), ("variables", dict), ("extensions", dict)):
        if not isinstance(given.get(name), kind | None):
            raise Invalid(
                Reason.WRONG_PARAMETER_TYPE,
                parameter=name,
                type="string" if kind is str else "object",
            )
    return GraphQLRequest(
        given["query"], given.get("variables") or {}, given.get("operationName") or None
    )


def _url_parameters(request: Request) -> dict[str, Any]:
    given: dict[str, Any] = dict(request.query_params)
    for name in given.keys() & {"variables", "extensions"}:
        given[name] = parse_json(given[name] or "null", name)
    return given


def _media_types(request: Request, header: str) -> list[str]:
    return [
        item.partition(";")[0].strip()
        for item in request.headers.get(header, "").lower().split(",")
    ]


def _reply_type(request: Request) -> str:
    accepted = (kind for kind in _media_types(request, "accept") if kind in (JSON, GRAPHQL_JSON))
    return next(accepted, JSON)


def _request_errors(request: Request, errors: list[GraphQLError]) -> Response:
    """Return the error response for a request that could not be executed.

    The status is 400, except for `application/json`. Clients of that older media type get a 200,
    since they treat any other status as a network failure.
    """
    status = 400 if _reply_type(request) == GRAPHQL_JSON else 200
    return _respond(request, {"errors": [error.formatted for error in errors]}, status)


def _refuse(request: Request, refusal: Refusal, status: int) -> Response:
    response = _respond(request, {"errors": [as_graphql_error(refusal).formatted]}, status)
    response.headers.update(refusal_headers(refusal))
    if status == 405:
        response.headers["Allow"] = "POST"
    return response


def _respond(request: Request, reply: Mapping[str, Any], status: int) -> Response:
    # An error may quote a lone surrogate from the request, which UTF-8 cannot encode.
    # `backslashreplace` writes it as a valid JSON escape.
    body = json.dumps(reply, ensure_ascii=False, separators=(",", ":")).encode(
        errors="backslashreplace"
    )
    media_type = f"{_reply_type(request)}; charset=utf-8"
    return Response(body, status, {"Cache-Control": "no-store"}, media_type)
