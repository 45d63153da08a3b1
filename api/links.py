"""Builds the URLs of the console's reader page, and finds links to paragraphs in text."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.requests import HTTPConnection

from services.books.citations import CITATION
from services.registry import Services

READER_URL = r"(?P<url>/books/\w+/files/\w+\?[\w=&%+.~-]{0,4000}?\bat=(?P<at>\d{1,9})(?:#p\d+)?)"


def site(services: Services, connection: HTTPConnection) -> str:
    """Return this server's public base URL, with no trailing slash."""
    return services.public_url or str(connection.base_url).rstrip("/")


class ParagraphLink(NamedTuple):
    """A link to a paragraph, and its span in the text where it was found."""

    start: int
    stop: int
    url: str
    paragraph: int


def reader_url(book_id: str, file_id: str, paragraph: int | None = None, **more: str) -> str:
    url = f"/books/{book_id}/files/{file_id}"
    if not paragraph:
        return url
    query = urlencode({**{name: value for name, value in more.items() if value}, "at": paragraph})
    return f"{url}?{query}#p{paragraph}"


def cited_url(book_id: str, file_id: str, paragraph: int, commit_number: int) -> str:
    """Return a URL that leads to a paragraph's current position.

    `paragraph` is the number that the paragraph had at the commit `commit_number`.
    """
    return reader_url(book_id, file_id, paragraph, **{"from": str(commit_number)})


def paragraph_links(text: str, site: str) -> Iterator[ParagraphLink]:
    """Yield each citation in `text`, and each URL of a paragraph on this server."""
    for found in re.finditer(f"{CITATION}|{re.escape(site)}{READER_URL}", text, re.ASCII):
        query = urlencode({"from": found["commit"] or "", "at": found["number"]})
        url = found["url"] or f"/files/{found['file']}?{query}"
        yield ParagraphLink(*found.span(), url, int(found["at"] or found["number"]))
