"""Requests with files, as the GraphQL multipart request specification has them."""

from typing import Any

from starlette.datastructures import UploadFile
from starlette.requests import Request

from api.body import SentFile, check_values, parse_json, read_form
from services.errors import Invalid
from services.limits import Limits
from services.reasons import Reason


async def read_multipart(request: Request, limits: Limits) -> Any:
    """Return the operation, with each file in the variable that the map gives it."""
    form = await read_form(request, limits, caller_is_known=True)
    try:
        given, places = (_json(form.get(part), part, limits) for part in ("operations", "map"))
        if not isinstance(places, dict):
            raise Invalid(Reason.NOT_JSON, part="map")
        for part, paths in places.items():
            if not isinstance(file := form.get(part), UploadFile) or not isinstance(paths, list):
                raise Invalid(Reason.BAD_FILE_MAP, part=part[:100])
            sent = SentFile(await file.read())
            for path in paths:
                _put(given, str(path), sent, part)
        return given
    finally:
        await form.close()


def _json(text: object, part: str, limits: Limits) -> Any:
    if not isinstance(text, str):
        raise Invalid(Reason.NOT_JSON, part=part)
    check_values(text, limits)
    return parse_json(text, part)


def _put(given: Any, path: str, sent: SentFile, part: str) -> None:
    """A path is like `variables.input.files.0.file`, and leads to a null."""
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
