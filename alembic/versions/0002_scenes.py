"""Synopses, and an index of prose alone."""

import bisect
import hashlib
import itertools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from alembic import op
from sqlalchemy import Connection, text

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
    op.run_script((Path(__file__).with_suffix("") / "synopses.sql").read_text("utf-8"))
    connection, books = op.get_bind(), set()
    for file_id, path in connection.execute(FILES).all():
        passages = connection.execute(PASSAGES, {"file": file_id}).mappings().all()
        for passage, said in _prose_of(passages, _is_markdown(path)):
            if said != passage["text"]:
                _cut_again(connection, {**passage, "prose": said})
                books.add(passage["book_id"])
    connection.execute(CATCH_UP, {"books": list(books)})


def _prose_of(passages: Sequence[Any], is_markdown: bool) -> list[tuple[Any, str]]:
    """Earlier commits' paragraphs are read alone: what stood around them is not recorded."""
    present = [passage for passage in passages if passage["until"] is None]
    groups = [present, *([passage] for passage in passages if passage["until"] is not None)]
    return [
        pair
        for group in groups
        for pair in zip(group, _prose([one["text"] for one in group], is_markdown), strict=True)
    ]


def _cut_again(connection: Connection, passage: dict[str, Any]) -> None:
    connection.execute(SET_PROSE, passage)
    connection.execute(DROP_PIECES, passage)
    for start, stop in _paragraph_spans(passage["prose"]):
        digest = _digest_of(passage["team_id"], passage["prose"][start:stop])
        piece = {"start": start, "stop": stop, "digest": digest}
        connection.execute(ADD_PIECE, {**passage, **piece, "present": passage["until"] is None})


# The rest is a frozen copy of how this format read prose and cut it into pieces.

FRONT_MATTER_START = re.compile(r"\ufeff?\s*+---[ \t]*(\r\n?|\n|\Z)")
FRONT_MATTER_END = re.compile(r"(?<![^\r\n])(---|\.\.\.)[ \t]*(?![^\r\n])")
FRONT_MATTER_KEY = re.compile(r"\s*+(#[^\r\n]*+\s++)*+[\"']?[\w-]++( [\w-]++){0,3}[\"']?:(\s|\Z)")
TABLE_RULE = re.compile(r"(?=[^|]*+\|)(?=[^-]*+-)[-|:\s]++$")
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


def _is_markdown(path: str) -> bool:
    return PurePosixPath(path).suffix.strip().lstrip(".").lower() in ("md", "markdown")


def _prose(paragraphs: Sequence[str], is_markdown: bool) -> list[str]:
    """One for each of a file's paragraphs. Most are as written, and some are empty."""
    texts = list(_without_pictures(paragraphs))
    if is_markdown:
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


HAN = "\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff60\U00020000-\U0003ffff"
HAN_RUN = re.compile(f"[{HAN}]+")
LINE_ENDING = re.compile(r"\r\n|\r|\n")
LONGEST_CHUNK = 1500
WINDOW = 300  # In characters, Han counting 3.
SENTENCE_END = re.compile(r"[.!?…][\"'”’»)]*\s+|[。！？．][”’」』）]*")
BREAKS = (  # The better places to cut come first.
    SENTENCE_END,
    re.compile(r"[;:,]\s+|[；：，、]"),
    re.compile(r"\s+"),
)

Span = tuple[int, int]


def _paragraph_spans(prose: str) -> list[Span]:
    return sorted({*_chunk_spans(prose), *_window_spans(prose)})


def _digest_of(team_id: str, text: str) -> bytes:
    sent = unicodedata.normalize("NFC", _unwrap(text))
    return hashlib.sha256(f"{team_id} {sent}".encode()).digest()[:16]


def _unwrap(text: str) -> str:
    """Join the lines. A line break is a space, except beside a Han character."""
    joined: list[str] = []
    for line in filter(None, map(str.strip, LINE_ENDING.split(text))):
        if joined and not (HAN_RUN.match(joined[-1][-1]) or HAN_RUN.match(line[0])):
            joined.append(" ")
        joined.append(line)
    return "".join(joined)


def _weight(text: str) -> int:
    """Count the characters, and each Han character as three."""
    return len(text) + 2 * sum(map(len, HAN_RUN.findall(text)))


def _chunk_spans(paragraph: str) -> list[tuple[int, int]]:
    """Spans of about equal length that hold all of the paragraph's text, none of them blank."""
    spans, start, left = [], 0, _weight(paragraph)
    while left > LONGEST_CHUNK:
        even_share = left // math.ceil(left / LONGEST_CHUNK)
        stop = start + _cut(paragraph[start : start + LONGEST_CHUNK], even_share)
        spans.append((start, stop))
        left -= _weight(paragraph[start:stop])
        start = stop
    spans.append((start, len(paragraph)))
    return [(start, stop) for start, stop in spans if paragraph[start:stop].strip()]


def _cut(text: str, share: int) -> int:
    """The best place to end a chunk near `share`, leaving it neither too long nor under half."""

    def characters_within(most: int) -> int:
        return bisect.bisect(range(1, len(text) + 1), most, key=lambda end: _weight(text[:end]))

    ideal, furthest = characters_within(share), characters_within(LONGEST_CHUNK)
    for pattern in BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, ideal // 2, furthest)]:
            return min(ends, key=lambda end: abs(end - ideal))
    return ideal


def _sentence_spans(paragraph: str) -> list[Span]:
    """Find the trimmed sentences. One too long for the model counts as several."""
    ends = [found.end() for found in SENTENCE_END.finditer(paragraph)]
    spans = []
    for start, stop in itertools.pairwise([0, *ends, len(paragraph)]):
        for first, last in _chunk_spans(paragraph[start:stop]):
            text = paragraph[start + first : start + last]
            lead = len(text) - len(text.lstrip())
            spans.append((start + first + lead, start + first + len(text.rstrip())))
    return spans


def _window_spans(paragraph: str) -> list[Span]:
    """Runs of whole sentences, each starting about half-way through the last."""
    if _weight(paragraph) <= WINDOW:
        return []
    sentences = _sentence_spans(paragraph)
    steps = itertools.pairwise([*(start for start, _ in sentences), len(paragraph)])
    offsets = [0, *itertools.accumulate(_weight(paragraph[start:stop]) for start, stop in steps)]
    windows, first = [], 0
    while True:
        end = _nearest(offsets, offsets[first] + WINDOW, after=first)
        windows.append((sentences[first][0], sentences[end - 1][1]))
        if end == len(sentences):
            return list(dict.fromkeys(windows))
        first = _nearest(offsets, (offsets[first] + offsets[end]) / 2, after=first)


def _nearest(offsets: list[int], wanted: float, *, after: int) -> int:
    above = min(max(bisect.bisect(offsets, wanted), after + 1), len(offsets) - 1)
    below = max(above - 1, after + 1)
    return below if wanted - offsets[below] <= offsets[above] - wanted else above
