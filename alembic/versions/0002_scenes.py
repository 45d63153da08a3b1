"""Synopses, and an index of prose alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from alembic import op
from sqlalchemy import Connection, text

from models.migrate import run_script
from services.indexing.chunks import digest_of, paragraph_spans
from services.text import front_matter
from services.text.paragraphs import TABLE_RULE
from services.text.paths import Format, format_of

revision = "0002"
down_revision = "0001"

FILES = text("""
    SELECT DISTINCT ON (file_id) file_id, path FROM file_versions
    WHERE file_id IN (
        SELECT file_id FROM passages WHERE text ~ '[|]|%%|<!--|;base64,|^---' OR text !~ '[A-Za-z]'
    )
    ORDER BY file_id, since DESC
""")
PASSAGES = text("""
    SELECT team_id, book_id, id, text, until FROM passages
    WHERE file_id = :file ORDER BY number
""")
THIS_PASSAGE = "team_id = :team_id AND book_id = :book_id AND {} = :id"
SET_PROSE = text(f"UPDATE passages SET prose = :prose WHERE {THIS_PASSAGE.format('id')}")
DROP_PIECES = text(f"DELETE FROM pieces WHERE {THIS_PASSAGE.format('passage_id')}")
ADD_PIECE = text("""
    INSERT INTO pieces (team_id, book_id, passage_id, start, stop, present, digest)
    VALUES (:team_id, :book_id, :id, :start, :stop, :present, :digest)
""")
# A complete index stays searchable while the worker embeds the new pieces.
CATCH_UP = text("""
    WITH behind AS (
        UPDATE book_indexes SET covered_by = 0 WHERE book_id = ANY (:books)
        RETURNING wanted, concat_ws(' ', book_id, team_id, turn) AS key
    )
    INSERT INTO pgqueuer (priority, entrypoint, payload, status, dedupe_key)
    SELECT 0, 'embed_book', convert_to(key, 'UTF8'), 'queued', key FROM behind WHERE wanted
    ON CONFLICT DO NOTHING
""")


def upgrade() -> None:
    run_script((Path(__file__).with_suffix("") / "synopses.sql").read_text("utf-8"))
    connection, books = op.get_bind(), set()
    for file_id, path in connection.execute(FILES).all():
        passages = connection.execute(PASSAGES, {"file": file_id}).mappings().all()
        for passage, said in _prose_of(passages, format_of(path, in_script_book=False)):
            if said != passage["text"]:
                _cut_again(connection, {**passage, "prose": said})
                books.add(passage["book_id"])
    connection.execute(CATCH_UP, {"books": list(books)})


def _prose_of(passages: Sequence[Any], file_format: Format) -> list[tuple[Any, str]]:
    """Earlier commits' paragraphs are read alone: what stood around them is not recorded."""
    present = [passage for passage in passages if passage["until"] is None]
    groups = [present, *([passage] for passage in passages if passage["until"] is not None)]
    return [
        pair
        for group in groups
        for pair in zip(group, _prose([one["text"] for one in group], file_format), strict=True)
    ]


def _cut_again(connection: Connection, passage: dict[str, Any]) -> None:
    connection.execute(SET_PROSE, passage)
    connection.execute(DROP_PIECES, passage)
    for start, stop in paragraph_spans(passage["prose"]):
        digest = digest_of(passage["team_id"], passage["prose"][start:stop])
        piece = {"start": start, "stop": stop, "digest": digest}
        connection.execute(ADD_PIECE, {**passage, **piece, "present": passage["until"] is None})


# The rest is how this format read prose. Later releases read it otherwise.

FENCE = re.compile(r"^ {0,3}```[^`\n]*$", re.MULTILINE)
INLINE_DATA = re.compile(
    r"data:[\w.+-]{1,60}/[\w.+=;-]{1,200};base64,[\w+/=%-]*+"
    r"(?:\r?\n[\w+/=]{40,}+|\r?\n[\w+/=]++(?=[)>\"]))*+",  # It may be wrapped.
    re.ASCII,
)
MORE_DATA = re.compile(r"[\w+/=]{40,}+|(?P<end>[\w+/=]++(\)|>|\"[^<>]*+>))(?P<rest>.*)", re.ASCII)
LEFT_OUT = "data:…"
EMPTIED_PICTURE = re.compile(
    rf"!\[(?P<caption>[^\[\]]*+)\]\(<?{LEFT_OUT}[^()]*+\)?|^\[[^\[\]]*+\]: *<?{LEFT_OUT}>?"
    rf"|<img\b(?=[^<>]*+>)[^<>]*?{LEFT_OUT}[^<>]*+>|{LEFT_OUT}",
    re.MULTILINE,
)
ASIDE_MARK = re.compile(r"`[^`\r\n]++`|(?P<mark>%%|<!--|-->)")
CLOSES = {"%%": "%%", "<!--": "-->"}
CELL_BORDER = re.compile(r"(?<!\\)\|")
LONGEST_COLUMN_NAME = 60
MEANINGFUL = re.compile(r"[^\W_]")

Mark = tuple[int, int]  # A paragraph, and an offset in it.


def _prose(paragraphs: Sequence[str], file_format: Format) -> list[str]:
    """One for each of a file's paragraphs. Most are as written, and some are empty."""
    texts = list(_without_pictures(paragraphs))
    if file_format is Format.MARKDOWN:
        texts = _without(_front_matter(texts), texts)
        code = list(_code(texts))
        texts = list(_with_column_names(_without(_asides(texts, code), texts), code))
    return [written.strip() if MEANINGFUL.search(written) else "" for written in texts]


def _without_inline_data(written: str) -> str:
    """As written, but that a picture's Base64 is an ellipsis."""
    return INLINE_DATA.sub(LEFT_OUT, written)


def _without_pictures(paragraphs: Sequence[str]) -> Iterator[str]:
    """Wrapped data may be a paragraph for each line."""
    is_open = False
    for written in paragraphs:
        if is_open and (more := MORE_DATA.fullmatch(written)):
            is_open = not more["end"]
            yield more["rest"] or ""
            continue
        short = _without_inline_data(written)
        is_open = short != written and short.endswith(tuple(mark + LEFT_OUT for mark in '(<"'))
        yield written if short == written else EMPTIED_PICTURE.sub(r"\g<caption>", short)


def _without(stretches: Iterator[tuple[Mark, Mark]], texts: list[str]) -> list[str]:
    edges = defaultdict[int, list[int]](list)
    for (first, start), (last, stop) in stretches:
        for at in range(first, last + 1):
            edges[at] += [start if at == first else 0, stop if at == last else len(texts[at])]
    kept = list(texts)
    for at, cuts in edges.items():
        parts = zip([0, *cuts[1::2]], [*cuts[::2], None], strict=True)
        kept[at] = "".join(texts[at][start:stop] for start, stop in parts)
    return kept


def _front_matter(texts: list[str]) -> Iterator[tuple[Mark, Mark]]:
    if lengths := _front_matter_lengths(texts):
        yield (0, 0), (len(lengths) - 1, lengths[-1])


def _code(texts: list[str]) -> Iterator[bool]:
    for written, is_open in zip(texts, _start_in_code(texts), strict=True):
        yield is_open or FENCE.search(written) is not None


def _asides(texts: list[str], code: list[bool]) -> Iterator[tuple[Mark, Mark]]:
    """One may go on for paragraphs if it starts one. If it is never closed, it is text."""
    start: Mark | None = None
    closer, may_go_on = "", False
    for at, written in enumerate(texts):
        start = start if may_go_on else None
        may_have_a_mark = not code[at] and (start or any(mark in written for mark in CLOSES))
        for found in ASIDE_MARK.finditer(written) if may_have_a_mark else ():
            if start and found["mark"] == closer:
                yield start, (at, found.end())
                start = None
            elif not start and found["mark"] in CLOSES:
                start, closer = (at, found.start()), CLOSES[found["mark"]]
                may_go_on = found.start() == 0


def _with_column_names(texts: list[str], code: list[bool]) -> Iterator[str]:
    names, border = list[str](), ""
    for at, written in enumerate(texts):
        following = texts[at + 1] if at + 1 < len(texts) else ""
        if code[at] or "|" not in written or "\n" in written:
            names = []
            yield written
        elif TABLE_RULE.match(following):
            names = [name[:LONGEST_COLUMN_NAME] for name in _cells(written)]
            border = "|" if written.startswith("|") else ""
            yield "; ".join(filter(None, _cells(written)))
        elif names and written.startswith(border) and not TABLE_RULE.match(written):
            yield _row(names, _cells(written))
        else:
            yield written


def _row(names: list[str], cells: list[str]) -> str:
    named = (
        f"{names[at]}: {cell}" if at < len(names) and names[at] else cell
        for at, cell in enumerate(cells)
        if cell
    )
    return "; ".join(named)


def _cells(row: str) -> list[str]:
    cells = CELL_BORDER.split(row.strip().removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _front_matter_lengths(paragraphs: Sequence[str]) -> list[int]:
    """How much of each of a file's first paragraphs is front matter."""
    left = (
        front_matter.length("\n".join(paragraphs))
        if paragraphs and front_matter.START.match(paragraphs[0])
        else 0
    )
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
