"""Chooses the text that the chat model reads, within a budget."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from services.search.hits import Hit
from services.text.chunks import characters_weighing, weight
from services.text.front_matter import Labels
from services.text.headings import breadcrumb

# Amounts of text are weights, in which a Han character counts 3.
WEIGHT_OF_A_TOKEN = 3  # English has about 4 to a token, and Spanish, Chinese and code about 3.
SMALLEST_SHARE = 900  # With less than this for each place, fewer places are read.
SHORTEST_EXCERPT, LONGEST_TITLE = 300, 500
LINE = 10  # For a paragraph's number and the end of its line.


class Place(NamedTuple):
    """A scene or a section, or the part of one that there is room for."""

    title: str
    paragraphs: list[tuple[Hit, str]]  # In reading order, each with the text that is sent.


def choose(
    hits: Sequence[Hit], books: Mapping[str, str], labels: Mapping[str, Labels], tokens: int
) -> list[Place]:
    """Take the hits' scenes, best first, and list them in reading order.

    `books` has the books' titles. A scene may take twice an even share of the room that is left.
    """
    room, places = tokens * WEIGHT_OF_A_TOKEN, []
    for at, hit in enumerate(hits):
        title = _title(hit, books.get(hit.book_id), labels.get(hit.file_id))
        share = min(room, max(SMALLEST_SHARE, 2 * room // (len(hits) - at))) - weight(title)
        if share < SHORTEST_EXCERPT + LINE:
            continue
        places.append(Place(title, paragraphs := _paragraphs(hit, share)))
        room -= weight(title) + sum(weight(text) + LINE for _, text in paragraphs)
    return sorted(places, key=lambda place: place.paragraphs[0][0].place)


def one_line(text: str) -> str:
    """A book's text never starts a line, so it cannot pass for a title or another paragraph."""
    return " ".join(text.split())


def _title(hit: Hit, book: str | None, labels: Labels | None) -> str:
    notes = [] if hit.current else ["an earlier version, no longer in the book"]
    notes += labels.worded() if labels else []
    names = " › ".join(breadcrumb([book, hit.path, *hit.block.headings_above]))
    title = one_line(f"{names} ({'; '.join(notes)})" if notes else names)
    return title[: characters_weighing(title, LONGEST_TITLE)]


def _paragraphs(best: Hit, room: int) -> list[tuple[Hit, str]]:
    """Start from the best paragraph and go outwards. The one that passes the room is cut."""
    texts: dict[Hit, str] = {}
    lead_ins = set[str]()
    for hit in sorted((best, *best.others), key=lambda one: abs(one.paragraph - best.paragraph)):
        lead_in = "" if hit.block.lead_in in lead_ins else hit.block.lead_in or ""
        opening = f"(introduced by: {lead_in}) " if lead_in else ""
        left = room - LINE - weight(opening)
        if texts and left < min(weight(hit.prose), SHORTEST_EXCERPT):
            break
        texts[hit] = one_line(opening + hit.excerpt(max(left, SHORTEST_EXCERPT)))
        room -= weight(texts[hit]) + LINE
        lead_ins.add(lead_in)
    return sorted(texts.items(), key=lambda one: one[0].paragraph)
