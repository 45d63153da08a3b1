"""Puts new text in the place of stretches of a text."""

from collections.abc import Iterable

from services.text.sentences import Span

Splice = tuple[Span, str]  # A stretch of a text, and what takes its place.


def spliced(text: str, splices: Iterable[Splice], within: Span | None = None) -> str:
    """The text, or a stretch of it, with the splices made. They are in order."""
    done, end = within or (0, len(text))
    parts: list[str] = []
    for (start, stop), new in splices:
        parts += text[done:start], new
        done = stop
    return "".join(parts) + text[done:end]
