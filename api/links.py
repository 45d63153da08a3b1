"""The addresses of the console's reader."""

from urllib.parse import urlencode


def reader_url(book_id: str, file_id: str, paragraph: int | None = None, **more: str) -> str:
    query = urlencode({**{name: value for name, value in more.items() if value}, "at": paragraph})
    return f"/books/{book_id}/files/{file_id}" + (f"?{query}#p{paragraph}" if paragraph else "")


def cited_url(book_id: str, file_id: str, paragraph: int, commit_number: int) -> str:
    """It leads to that paragraph of that commit, wherever it is by then."""
    return reader_url(book_id, file_id, paragraph, **{"from": str(commit_number)})
