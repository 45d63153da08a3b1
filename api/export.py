"""Serves GET /books/{book}/export, since GraphQL cannot return a file download."""

from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from api.authentication import required_caller
from api.refusals import refusal_response
from services.errors import Refusal
from services.exporting import Export
from services.registry import Services


async def export_book(services: Services, request: Request) -> Response:
    try:
        caller = await required_caller(services.tokens, request)
        book_id, commit_id = request.path_params["book"], request.query_params.get("commit")
        kind = request.query_params.get("format") or "zip"
        return export_response(await services.exporter.export(caller, book_id, commit_id, kind))
    except Refusal as refusal:
        return refusal_response(refusal)


def export_response(export: Export) -> Response:
    headers = download_headers(export.name)
    return StreamingResponse(export.chunks, headers=headers, media_type=export.media_type)


def download_headers(name: str) -> dict[str, str]:
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Cache-Control": "no-store",
    }
