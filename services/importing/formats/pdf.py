"""Reads the text layer of a PDF as paragraphs."""

import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import pypdfium2
import pypdfium2.raw as pdfium

from services.errors import Invalid, Message
from services.importing.archives import Document, UploadedFile, dropped
from services.importing.formats import tables
from services.importing.formats.pdf_layout import NUMBER, PdfLayout, running_heads, watermarks
from services.importing.formats.pdf_lines import BULLET, HYPHEN, Line, lines_of
from services.importing.formats.pdf_tables import find_tables
from services.reasons import Reason
from services.text.characters import is_han
from services.text.headings import LONGEST_HEADING

UNREADABLE = re.compile("[\0-\x08\x0b-\x1f\ufffd]")
BROKEN_WORD = re.compile(rf"{HYPHEN}(?<=\w.)(?P<rest>\w+)|{HYPHEN}")
WORD = re.compile(r"\w+(?:-\w+)*")
# Matches hyphens that belong to a compound word. Typesetters never break a word after one letter or
# after a digit. The other alternatives are common starts of English compounds.
COMPOUND = re.compile(
    r"(\w|\w*\d)-|(self|well|half)-(?!ish|less|ness|ing|way)\w{4}"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty-"
)
TEX_ACCENTS = {"´": "\u0301", "˜": "\u0303", "¨": "\u0308"}
TEX_ACCENTED = re.compile("([´˜¨])([aeiouınAEIOUN])")
LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\u00ad": ""}
ANNOTATIONS_WITH_TEXT = {
    pdfium.FPDF_ANNOT_TEXT,
    pdfium.FPDF_ANNOT_FREETEXT,
    pdfium.FPDF_ANNOT_WIDGET,
}


def read(file: UploadedFile) -> Document:
    try:
        pdf = pypdfium2.PdfDocument(file.data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise Invalid(Reason.ARCHIVE_ENCRYPTED, path=file.name) from None
        raise
    pages, pictures, remarks = [], {}, 0
    for number, page in enumerate(pdf, 1):
        pages.append(lines_of(page, number))
        pictures[number], remarks = _count_pictures(page), remarks + _count_annotations(page)
        page.close()
    body_size = _body_size(itertools.chain(*pages))
    marks = watermarks(pages, body_size)
    pages = [[line for line in lines if line not in marks] for lines in pages]
    heads = running_heads(pages, body_size)
    lines = [line for line in itertools.chain(*pages) if line not in heads]
    if not lines:
        return Document([], warnings=[Message.of(Reason.SCAN)] if any(pictures.values()) else [])
    with_text = {line.page for line in lines}
    unread = {number for number in pictures if pictures[number] and number not in with_text}
    unread |= {line.page for line in lines if UNREADABLE.search(line.text)}
    found = find_tables(lines)
    warnings = [
        *_listing_warning(Reason.PAGES_UNREAD, [str(number) for number in sorted(unread)]),
        *_listing_warning(Reason.RUNNING_HEADS_DROPPED, _quoted_heads(heads)),
        *_listing_warning(Reason.WATERMARKS_DROPPED, _with_pages(marks)),
        *_listing_warning(
            Reason.TABLES_UNCLEAR, [str(number) for number in dict.fromkeys(found.unclear)]
        ),
        *dropped(sum(pictures[number] for number in with_text), Reason.IMAGES_DROPPED),
        *dropped(remarks, Reason.ANNOTATIONS_DROPPED),
    ]
    text = _as_markdown(list(PdfLayout(found.lines, body_size).paragraphs()), body_size)
    if "TeX" in pdf.get_metadata_value("Producer"):
        text = TEX_ACCENTED.sub(_accented, text)
    return Document([text], pdf.get_metadata_value("Title") or None, warnings)


def _body_size(lines: Iterable[Line]) -> float:
    sizes = Counter[float]()
    for line in lines:
        if line.angle % 90 == 0:
            sizes[line.size] += len(line.text)
    return max(sizes, key=sizes.__getitem__, default=math.inf)


def _accented(found: re.Match[str]) -> str:
    """Combine an accent with its letter. TeX's original fonts draw them as two characters."""
    return unicodedata.normalize("NFC", found[2].replace("ı", "i") + TEX_ACCENTS[found[1]])


def _count_pictures(page: pypdfium2.PdfPage) -> int:
    objects = (
        pdfium.FPDFPage_GetObject(page.raw, at)
        for at in range(pdfium.FPDFPage_CountObjects(page.raw))
    )
    return sum(pdfium.FPDFPageObj_GetType(one) == pdfium.FPDF_PAGEOBJ_IMAGE for one in objects)


def _count_annotations(page: pypdfium2.PdfPage) -> int:
    count = 0
    for at in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(page.raw, at)
        count += pdfium.FPDFAnnot_GetSubtype(annotation) in ANNOTATIONS_WITH_TEXT
        pdfium.FPDFPage_CloseAnnot(annotation)
    return count


def _quoted_heads(heads: set[Line]) -> list[str]:
    texts = (NUMBER.sub("#", line.text.strip()) for line in sorted(heads, key=lambda h: h.page))
    return [f"“{text[:60]}”" for text in dict.fromkeys(texts) if re.search(r"[^\W\divxl]", text)]


def _with_pages(marks: set[Line]) -> list[str]:
    pages = defaultdict[str, set[int]](set)
    for line in sorted(marks, key=lambda mark: (mark.page, -round(mark.height), mark.left)):
        pages[line.text.strip()[:60]].add(line.page)
    ends = {text: dict.fromkeys((min(numbers), max(numbers))) for text, numbers in pages.items()}
    return [f"“{text}” ({'–'.join(map(str, ends[text]))})" for text in ends]


def _listing_warning(reason: Reason, names: Sequence[str]) -> list[Message]:
    """Make a warning that lists the first few names, if there are any."""
    listed = ", ".join([*names[:5], "…"] if len(names) > 5 else names)
    return [Message.of(reason, names=listed)] if names else []


def _as_markdown(paragraphs: Sequence[Sequence[Line]], body_size: float) -> str:
    texts = [_joined(lines) for lines in paragraphs]
    titles = {
        at: lines[0].size
        for at, lines in enumerate(paragraphs)
        if lines[0].size > 1.15 * body_size
        and len(texts[at]) <= LONGEST_HEADING
        and not lines[0].rows
    }
    levels = {size: at for at, size in enumerate(sorted(set(titles.values()), reverse=True), 1)}
    for at, text in enumerate(texts):
        if rows := paragraphs[at][0].rows:
            texts[at] = _table(rows)
        elif at in titles:
            texts[at] = f"{'#' * min(6, levels[titles[at]])} {text}"
        elif bullet := BULLET.match(text):
            texts[at] = f"- {text[bullet.end() :]}"
        elif text.startswith(("# ", "```")):
            texts[at] = f"\\{text}"
    whole = UNREADABLE.sub("", "\n\n".join(texts))
    for ligature, letters in LIGATURES.items():
        whole = whole.replace(ligature, letters)
    return BROKEN_WORD.sub(Hyphens(whole).mend, whole) + "\n"


def _table(rows: Sequence[Sequence[Sequence[Line]]]) -> str:
    sheet = [[_joined(cell) if cell else "" for cell in row] for row in rows]
    return tables.as_markdown(sheet).rstrip() if sheet[1:] else " ".join(sheet[0])


def _joined(lines: Sequence[Line]) -> str:
    pieces = [lines[0].text]
    for above, line in itertools.pairwise(lines):
        end = above.text[-1]
        # PDFium does not flag a line-end hyphen at the end of a page.
        if end == "-" and above.text[-2:-1].isalpha():
            pieces[-1] = pieces[-1][:-1] + HYPHEN
        is_tied = end in f"-—–/{HYPHEN}" and not above.text[-2:-1].isspace()
        is_chinese = is_han(end) or is_han(line.text[0]) or (end in "“”…" and is_han(above.text[0]))
        pieces += ["" if is_tied or is_chinese or end == " " else " ", line.text]
    return "".join(pieces).strip()


class Hyphens:
    """Decides whether a hyphen at the end of a line splits one word or belongs to a compound.

    The main evidence is how the word is spelled elsewhere in the text.
    """

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _words(self) -> Counter[str]:
        words = Counter[str]()
        for token, times in Counter(self._text.casefold().split()).items():
            for word in () if HYPHEN in token else WORD.findall(token):
                words[word] += times
        return words

    @cached_property
    def _word_breaking_score(self) -> int:
        """Positive if this document tends to split words at line ends, and negative if not."""
        halves = (self._halves(found) for found in BROKEN_WORD.finditer(self._text))
        return sum(self._joined_or_hyphenated(*pair) for pair in halves)

    def mend(self, found: re.Match[str]) -> str:
        """Return the rest of a broken word, with its hyphen if the word is a compound."""
        rest, halves = found["rest"] or "", self._halves(found)
        if lead := self._joined_or_hyphenated(*halves):
            return rest if lead > 0 else f"-{rest}"
        known = [half in self._words for half in halves]
        if self._has_another_hyphen(found):  # Typesetters avoid adding a hyphen to such a word.
            is_compound = any(known) or self._word_breaking_score <= 0
        else:
            is_compound = (
                all(known)
                or self._word_breaking_score < 0
                or COMPOUND.match("-".join(halves)) is not None
            )
        return rest if rest[:1].islower() and not is_compound else f"-{rest}"

    def _has_another_hyphen(self, found: re.Match[str]) -> bool:
        before = self._text[max(0, found.start() - 40) : found.start()]
        return bool(
            re.search(r"\w-\w+$", before)
            or re.match(r"-\w", self._text[found.end() : found.end() + 2])
        )

    def _halves(self, found: re.Match[str]) -> tuple[str, str]:
        before = re.split(r"\W", self._text[max(0, found.start() - 40) : found.start()])[-1]
        return before.casefold(), (found["rest"] or "").casefold()

    def _joined_or_hyphenated(self, first: str, rest: str) -> int:
        """Return 1 if the halves are more often one word, -1 if more often hyphenated, or 0."""
        lead = self._words[first + rest] - self._words[f"{first}-{rest}"]
        return (lead > 0) - (lead < 0)
