"""What a paragraph says to a reader: without markup that says nothing, asides or picture data."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from services.text import front_matter
from services.text.formats import Format
from services.text.headings import FENCE, start_in_code
from services.text.paragraphs import TABLE_RULE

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


def prose(paragraphs: Sequence[str], file_format: Format) -> list[str]:
    """One for each of a file's paragraphs. Most are as written, and some are empty."""
    texts = list(_without_pictures(paragraphs))
    if file_format is Format.MARKDOWN:
        texts = _without(_front_matter(texts), texts)
        code = list(_code(texts))
        texts = list(_with_column_names(_without(_asides(texts, code), texts), code))
    return [text.strip() if MEANINGFUL.search(text) else "" for text in texts]


def without_inline_data(text: str) -> str:
    """As written, but that a picture's Base64 is an ellipsis."""
    return INLINE_DATA.sub(LEFT_OUT, text)


def _without_pictures(paragraphs: Sequence[str]) -> Iterator[str]:
    """Wrapped data may be a paragraph for each line."""
    is_open = False
    for text in paragraphs:
        if is_open and (more := MORE_DATA.fullmatch(text)):
            is_open = not more["end"]
            yield more["rest"] or ""
            continue
        short = without_inline_data(text)
        is_open = short != text and short.endswith(tuple(mark + LEFT_OUT for mark in '(<"'))
        yield text if short == text else EMPTIED_PICTURE.sub(r"\g<caption>", short)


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
    if lengths := front_matter.lengths(texts):
        yield (0, 0), (len(lengths) - 1, lengths[-1])


def _code(texts: list[str]) -> Iterator[bool]:
    for text, is_open in zip(texts, start_in_code(texts), strict=True):
        yield is_open or FENCE.search(text) is not None


def _asides(texts: list[str], code: list[bool]) -> Iterator[tuple[Mark, Mark]]:
    """One may go on for paragraphs if it starts one. If it is never closed, it is text."""
    start: Mark | None = None
    closer, may_go_on = "", False
    for at, text in enumerate(texts):
        start = start if may_go_on else None
        may_have_a_mark = not code[at] and (start or any(mark in text for mark in CLOSES))
        for found in ASIDE_MARK.finditer(text) if may_have_a_mark else ():
            if start and found["mark"] == closer:
                yield start, (at, found.end())
                start = None
            elif not start and found["mark"] in CLOSES:
                start, closer = (at, found.start()), CLOSES[found["mark"]]
                may_go_on = found.start() == 0


def _with_column_names(texts: list[str], code: list[bool]) -> Iterator[str]:
    names, border = list[str](), ""
    for at, text in enumerate(texts):
        following = texts[at + 1] if at + 1 < len(texts) else ""
        if code[at] or "|" not in text or "\n" in text:
            names = []
            yield text
        elif TABLE_RULE.match(following):
            names = [name[:LONGEST_COLUMN_NAME] for name in _cells(text)]
            border = "|" if text.startswith("|") else ""
            yield "; ".join(filter(None, _cells(text)))
        elif names and text.startswith(border) and not TABLE_RULE.match(text):
            yield _row(names, _cells(text))
        else:
            yield text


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
