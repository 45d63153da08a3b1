"""Front matter stops being a heading and words, and older books keep their chapters' cuts."""

import re
from collections.abc import Iterable, Iterator, Sequence

import regex
from alembic import op
from sqlalchemy import text

revision = "0006"
down_revision = "0005"

OPEN_WITH_A_RULE = text("""
    SELECT file_id FROM passages JOIN file_versions USING (team_id, book_id, file_id)
    WHERE number = 1 AND passages.until IS NULL AND file_versions.until IS NULL
        AND left(text, 4) LIKE '%---%' AND path ILIKE '%.md'
""")
PASSAGES = text("""
    SELECT team_id, book_id, id, text FROM passages
    WHERE file_id = :file AND until IS NULL ORDER BY number
""")
UPDATE = text("""
    UPDATE passages SET heading = :heading, words = :words, characters = :characters
    WHERE (team_id, book_id, id) = (:team_id, :book_id, :id)
        AND (heading, words) IS DISTINCT FROM (:heading, :words)
""")


def upgrade() -> None:
    op.execute("ALTER TABLE books ADD keeps_first_cuts boolean NOT NULL DEFAULT true")
    op.execute("ALTER TABLE books ALTER keeps_first_cuts SET DEFAULT false")
    connection = op.get_bind()
    for file in connection.scalars(OPEN_WITH_A_RULE).all():
        rows = connection.execute(PASSAGES, {"file": file}).all()
        shown = _without_front_matter([row.text for row in rows])
        changes = [
            row._asdict() | _counts(paragraph) | {"heading": heading}
            for row, paragraph, heading in zip(rows, shown, _headings(shown), strict=True)
        ]
        connection.execute(UPDATE, changes)


# The rest is a frozen copy of how this format read headings and counted words.

LONGEST = 120

MARKED = re.compile(r"#{1,6}\s+(?P<title>.*?)(\s+#+)?")
UNDERLINE = re.compile(r"=+|-{2,}")
# "Chapter" may be followed by any one word; "part" and "book" start too many sentences for that.
CHAPTER = re.compile(
    r"((?i:chapter|cap[ií]tulo)\s+\w+|(?i:part|book|parte|libro)\s+(\d+|[IVXLCDM]+))\s*([.:—–-]|$)"
    r"|第[〇零一二三四五六七八九十百千两兩\d]+[章回节節卷部](\s|[：:、]|$)"
)
FENCE = re.compile(r"^ {0,3}```[^`\n]*$", re.MULTILINE)
LINE_ENDING = re.compile(r"\r\n|\r|\n")
FRONT_MATTER_START = re.compile(r"\ufeff?\s*+---[ \t]*(\r\n?|\n|\Z)")
FRONT_MATTER_END = re.compile(r"(?<![^\r\n])(---|\.\.\.)[ \t]*(?![^\r\n])")
FRONT_MATTER_KEY = re.compile(r"\s*+(#[^\r\n]*+\s++)*+[\"']?[\w-]++( [\w-]++){0,3}[\"']?:(\s|\Z)")

HAN_LETTERS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_LETTERS = rf"[^\W_{HAN_LETTERS}]++"
WORD = regex.compile(rf"[{HAN_LETTERS}〇]|{_LETTERS}(?:(?:['’-]|(?<=\d)[.,:](?=\d)){_LETTERS})*+")
NOT_A_CHARACTER = regex.compile(r"[\s\p{Mn}]+")


def _counts(written: str) -> dict[str, int]:
    return {
        "words": len(WORD.findall(written)),
        "characters": len(NOT_A_CHARACTER.sub("", written)),
    }


def _without_front_matter(paragraphs: Sequence[str]) -> list[str]:
    cuts = _front_matter_lengths(paragraphs)
    first = [written[cut:].lstrip() for written, cut in zip(paragraphs, cuts, strict=False)]
    return [*first, *paragraphs[len(first) :]]


def _headings(paragraphs: Sequence[str]) -> Iterator[str | None]:
    heading = None
    for paragraph, in_code in zip(paragraphs, _start_in_code(paragraphs), strict=True):
        if not in_code:
            heading = _title(paragraph) or heading
        yield heading


def _front_matter_length(written: str) -> int:
    opening = FRONT_MATTER_START.match(written)
    if not opening or not FRONT_MATTER_KEY.match(written, opening.end()):
        return 0
    end = FRONT_MATTER_END.search(written, opening.end())
    return end.end() if end else 0


def _front_matter_lengths(paragraphs: Sequence[str]) -> list[int]:
    """How much of each of a file's first paragraphs is front matter."""
    has_a_rule = paragraphs and FRONT_MATTER_START.match(paragraphs[0])
    left = _front_matter_length("\n".join(paragraphs)) if has_a_rule else 0
    found = []
    for written in paragraphs:
        if left <= 0:
            break
        found.append(min(left, len(written)))
        left -= len(written) + 1
    return found


def _start_in_code(paragraphs: Iterable[str]) -> Iterator[bool]:
    is_open = False
    for written in paragraphs:
        yield is_open
        is_open ^= len(FENCE.findall(written)) % 2 == 1


def _title(written: str) -> str | None:
    first, *rest = (line.strip() for line in LINE_ENDING.split(written[: 4 * LONGEST], maxsplit=2))
    if marked := MARKED.fullmatch(first):
        return marked["title"][:LONGEST]
    is_underlined = bool(rest and UNDERLINE.fullmatch(rest[0]))
    return first if len(first) <= LONGEST and (is_underlined or CHAPTER.match(first)) else None
