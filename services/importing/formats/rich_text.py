"""Reads .rtf. Pandoc supports only one code page, so the text is decoded to Unicode first."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from services.errors import Invalid
from services.importing.archives import Document, Shown, UploadedFile, dropped
from services.importing.formats.css import WIDEST_SPAN
from services.importing.formats.html import from_pandoc
from services.importing.formats.office import BOXES
from services.importing.formats.tables import is_label
from services.importing.formats.word import PAGE_NUMBER
from services.importing.losses import hidden
from services.reasons import Reason
from services.text.decoding import codec_of

TOKEN = re.compile(
    rb"(?P<text>(?:[^\\{}]++|\\'[0-9a-fA-F]{2}|\\[\\{}])++)"
    rb"|\\(?P<word>[a-zA-Z]++)(?P<number>-?\d{1,10})? ?|\\(?P<symbol>.)|(?P<brace>[{}])",
    re.DOTALL,
)
ESCAPE = re.compile(rb"\\'([0-9a-fA-F]{2})|\\([\\{}])|[\r\n]")
CODE_PAGES = {  # The codec for each font character set.
    **{77: "mac_roman", 128: "cp932", 129: "cp949", 134: "gb18030", 136: "cp950", 161: "cp1253"},
    **{162: "cp1254", 163: "cp1258", 177: "cp1255", 178: "cp1256", 186: "cp1257", 204: "cp1251"},
    **{222: "cp874", 238: "cp1250"},
}
UNSEEN = {"fonttbl", "colortbl", "stylesheet", "info", "listtext", "pntext", "xe", "tc"}
LEFT_OUT = {"pict", "object", "annotation", "nonshppict"}
MARGINS = {f"{edge}{pages}" for edge in ("header", "footer") for pages in ("", "l", "r", "f")}
SHOWN_THOUGH_OPTIONAL = {"footnote", "shpinst", "ud"}
ENDS_A_PARAGRAPH = {"par", "cell", "row", "sect", "footnote"}
SIGNS = {"line", "tab", "page", "emdash", "endash", "lquote", "rquote", "ldblquote", "rdblquote"}
# Pandoc would join the words around these control words, so they become line breaks or tabs.
BREAKS = dict.fromkeys(("page", "column", "softline"), "line")
BREAKS |= dict.fromkeys(("emspace", "enspace", "qmspace", "pmartabqr", "pindtabqr"), "tab")
# Pandoc would move a table's earlier rows into a footnote that occurs in the table. So each
# footnote after the start of a table is moved to the end of the document, and a numbered
# placeholder records where it was.
NOTE_MARK = re.compile("\ufdd0[0-9]+\ufdd1")
MOVED_NOTE = re.compile(f"<p>\ufdd1({NOTE_MARK.pattern})(.*?)</p>", re.DOTALL)
UNSET = 25  # A form field whose result is this number has its default value.


@dataclass
class RtfGroup:
    """The state of one RTF group, which the groups inside it inherit."""

    codec: str | None = None
    # The number of bytes after each Unicode character that are meant for readers without Unicode.
    fallback_bytes: int = 1
    is_seen: bool = True
    is_kept: bool = True
    is_margin: bool = False
    is_hidden: bool = False
    is_deleted: bool = False  # By a tracked change.
    is_in_hidden_note: bool = False
    is_in_note: bool = False
    is_in_table: bool = False
    is_choice: bool = False  # True inside an option of a drop-down form field.
    font: int = 0

    @property
    def is_withheld(self) -> bool:
        return self.is_seen and (self.is_hidden or self.is_deleted or self.is_in_hidden_note)


def read(file: UploadedFile) -> Document:
    if not file.data.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{\\rtf"):
        raise Invalid(Reason.DOCUMENT_DAMAGED, path=file.name, type="rtf")
    text = RichText(file.data)
    if text.is_cut_short:
        raise Invalid(Reason.DOCUMENT_DAMAGED, path=file.name, type="rtf")
    margins = (
        one for one in _join_surrogates(text.margins).split("\n") if not PAGE_NUMBER.fullmatch(one)
    )
    shown = [
        Shown("text", _join_surrogates(text.seen).split("\n")),
        Shown("header", [*dict.fromkeys(margins)]),
    ]
    warnings = [
        *dropped(text.left_out.count("pict"), Reason.IMAGES_DROPPED),
        *dropped(text.left_out.count("object"), Reason.EMBEDDED_DROPPED),
        *dropped(text.left_out.count("annotation"), Reason.COMMENTS_DROPPED),
        *hidden([_join_surrogates(text.hidden)]),
    ]
    data = _join_surrogates(text.output).encode()
    return from_pandoc(file, data, "rtf", shown, None, warnings, _with_notes_in_place)


def _with_notes_in_place(html: str) -> str:
    calls = dict(MOVED_NOTE.findall(html))
    return NOTE_MARK.sub(lambda mark: calls.get(mark[0], ""), MOVED_NOTE.sub("", html))


def _join_surrogates(pieces: list[str]) -> str:
    """Join the pieces, and the surrogate pairs in which RTF spells a character past U+FFFF."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class RichText:
    """Rewrites RTF for pandoc, and collects the text that is shown and the text that is hidden."""

    def __init__(self, data: bytes) -> None:
        self.output: list[str] = []  # The same RTF in Unicode, without pictures.
        self.seen: list[str] = []
        self.margins: list[str] = []
        self.hidden: list[str] = []
        self.left_out: list[str] = []
        self._groups, self._codec, self._default_font = [RtfGroup()], "cp1252", 0
        self._font_codecs: dict[int, str] = {}
        self._to_skip, self._is_optional = 0, False
        self._field: dict[str, int] = {}  # The settings of the form field that is being read.
        self._choices: list[str] = []
        # For each cell of this row: whether it is merged with the cell above.
        self._merged: list[bool] = [False]
        self._edges: list[int] = []  # Where each cell of this row ends.
        self._grid: dict[int, int] = {}  # Maps each column's right edge to its number.
        self._cells: dict[int, str] = {}  # The latest cell text in each column.
        self._cell: list[str] = []
        self._spans: list[int] = []
        self._column = self._cells_read = 0
        self._notes: list[str] = []
        self._note_start: int | None = None
        position = data.index(b"{")
        while token := TOKEN.match(data, position):
            position = token.end() + (max(0, int(token["number"] or 0)) * (token["word"] == b"bin"))
            self._read_token(token)
            if len(self._groups) == 1:
                break
        self.is_cut_short = len(self._groups) > 1
        self.output[-1:-1] = self._notes

    def _read_token(self, token: re.Match[bytes]) -> None:
        group = self._groups[-1]
        if token["text"]:
            data = ESCAPE.sub(_unescaped, token["text"])
            data, self._to_skip = data[self._to_skip :], max(0, self._to_skip - len(data))
            codec = group.codec or self._font_codecs.get(self._default_font, self._codec)
            self._write_text(data.decode(codec, "replace"))
            return
        self._to_skip = 0
        if token["brace"] == b"{":
            self._groups.append(replace(group))
            self.output.append("{")
        elif token["brace"]:
            if not self._groups.pop().is_kept and self.output[-1] == "{":
                self.output.pop()  # Even an empty group in a field makes pandoc drop its text.
            else:
                self.output.append("}")
            if self._note_start is not None and not self._groups[-1].is_in_note:
                self._move_note(self._note_start)
            if self._field.get("depth", 0) > len(self._groups):
                self._write_answer()
        elif token["symbol"] == b"*":
            self._is_optional = True
        elif token["symbol"] in (b"\r", b"\n"):
            self._control("par", "")
        elif token["symbol"]:
            self._write_text({b"~": "\u00a0", b"_": "\u2011"}.get(token["symbol"], ""))
        else:
            self._control(token["word"].decode(), (token["number"] or b"").decode())

    def _control(self, word: str, argument: str) -> None:
        group, number, word = self._groups[-1], int(argument or 0), BREAKS.get(word, word)
        is_optional, self._is_optional = self._is_optional, False
        if word == "u":
            self._write_text(chr(number % 0x10000))
            self._to_skip = group.fallback_bytes
            return
        self._set_visibility(word, argument != "0")
        if word == "formfield":  # Pandoc would drop a typed answer that comes before this group.
            group.is_kept = group.is_seen = False
        elif word in LEFT_OUT and group.is_kept:
            self.left_out.append(word)
            group.is_kept = False
        elif (
            word in UNSEEN
            or (is_optional and word not in SHOWN_THOUGH_OPTIONAL)
            or word in ("sn", "sv")
        ):
            group.is_seen = False
        group.is_margin |= word in MARGINS
        self._set_encoding(word, number)
        self._follow_form_field(word, number)
        if group.is_seen and not group.is_in_note:
            self._follow_table(word, number)
        if word == "footnote" and not group.is_in_note:
            group.is_in_note = True
            is_written = group.is_kept and group.is_seen and not group.is_in_hidden_note
            self._note_start = len(self.output) if self._edges and is_written else None
        if word in ENDS_A_PARAGRAPH or word in SIGNS or word in MARGINS:
            self._record_text(" " if word in SIGNS else "\n")
        is_withheld = word in ("v", "deleted") or (word in SIGNS and group.is_withheld)
        if group.is_kept and not (is_withheld or group.is_in_hidden_note):
            star = "\\*" if is_optional and word != "footnote" else ""
            self.output.append(f"{star}\\{word}{argument} ")

    def _move_note(self, start: int) -> None:
        mark, note = f"\ufdd0{len(self._notes)}\ufdd1", "".join(self.output[start:])
        self._notes.append(f"\\par\\pard\\plain \ufdd1{mark}{{{note}\\par ")
        self.output[start:], self._note_start = [mark, "}"], None

    def _follow_form_field(self, word: str, number: int) -> None:
        """Record the settings and options of the current form field, which pandoc skips."""
        if word == "field":
            self._field, self._choices = {"depth": len(self._groups)}, []
        elif word in ("fftype", "ffres", "ffdefres"):
            group = self._groups[-1]
            self._field[word] = number
            self._field["is_done"] = group.is_hidden or group.is_deleted
        elif word == "ffl":
            self._choices.append("")
            self._groups[-1].is_choice = True

    def _follow_table(self, word: str, number: int) -> None:
        """Track a table's merged cells, which pandoc treats as ordinary cells."""
        group = self._groups[-1]
        if word in ("intbl", "pard"):
            group.is_in_table = word == "intbl"
        elif word == "par" and not group.is_in_table:
            self._grid, self._cell = {}, []
        elif word == "trowd":
            self._merged, self._edges = [False], []
            self._cell = self._cell if group.is_in_table else []
        elif word == "clvmrg":
            self._merged[-1] = True
        elif word == "cellx":
            self._merged.append(False)
            self._edges.append(number)
        elif word == "row":
            self._column = self._cells_read = 0
        elif word == "cell":
            self._end_cell()

    def _end_cell(self) -> None:
        at, text = self._cells_read, " ".join("".join(self._cell).split())
        if at == 0:  # If this row's cell edges are not in the grid, start a new grid.
            if not all(edge in self._grid for edge in self._edges):
                self._grid = {edge: column for column, edge in enumerate(self._edges, 1)}
            ends = [self._grid[edge] for edge in self._edges]
            self._spans = [max(1, end - start) for start, end in pairwise([0, *ends])]
        if any(self._merged[at : at + 1]) and not text:
            self._write_text(self._cells.get(self._column, ""))
        else:
            self._cells[self._column] = text if is_label(text) else ""
        span = min(self._spans[at], WIDEST_SPAN) if at < len(self._spans) else 1
        self.output.append("\\cell " * (span - 1))
        self._cells_read, self._column, self._cell = at + 1, self._column + span, []

    def _write_answer(self) -> None:
        """Write a form field's answer, unless the field is hidden or has already produced text."""
        field, self._field = self._field, {}
        if field.get("is_done"):
            return
        result = field.get("ffres", UNSET)
        result = field.get("ffdefres", 0) if result == UNSET else result
        if field.get("fftype") == 1:
            self._write_text(BOXES[result == 1])
        elif field.get("fftype") == 2:
            self._write_text("".join(self._choices[result : result + 1]))

    def _set_visibility(self, word: str, is_on: bool) -> None:
        group = self._groups[-1]
        if word == "v":
            group.is_hidden = is_on
        elif word == "deleted":
            group.is_deleted = is_on
        elif word == "plain":
            group.is_hidden = group.is_deleted = False
        elif word == "footnote":
            # A hidden footnote must stay hidden, although its text starts with \plain.
            group.is_in_hidden_note = group.is_withheld

    def _set_encoding(self, word: str, number: int) -> None:
        group = self._groups[-1]
        if word == "uc":
            group.fallback_bytes = number
        elif word == "ansicpg" and number > 0:
            self._codec = codec_of("mac_roman" if number == 10000 else f"cp{number}")
        elif word == "deff":
            self._default_font = number
        elif word == "f":
            group.font, group.codec = number, self._font_codecs.get(number, self._codec)
        elif word == "fcharset" and number in CODE_PAGES:
            self._font_codecs[group.font] = CODE_PAGES[number]
        elif word == "plain":
            group.codec = None

    def _write_text(self, text: str) -> None:
        self._record_text(text)
        group = self._groups[-1]
        if self._field and group.is_seen and text.strip():
            self._field["is_done"] = True
        if group.is_choice and self._choices:
            self._choices[-1] += text
        if group.is_kept and not (group.is_withheld or group.is_in_hidden_note):
            self.output.append(re.sub(r"[\\{}]", r"\\\g<0>", text))

    def _record_text(self, text: str) -> None:
        """Record text as shown or hidden, for the import's warnings."""
        group = self._groups[-1]
        if not (group.is_seen and group.is_kept):
            return
        if not group.is_withheld or text == "\n":
            (self.margins if group.is_margin else self.seen).append(text)
            if not (group.is_margin or group.is_in_note):
                self._cell.append(text)
        is_hidden = group.is_withheld and not group.is_deleted
        self.hidden.append(text if is_hidden else " ")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes.fromhex(escape[1].decode()) if escape[1] else escape[2] or b""
