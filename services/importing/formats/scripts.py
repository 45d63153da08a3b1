"""Reads screenplays in Fountain and from Final Draft. Each scene heading becomes a heading."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from bs4 import BeautifulSoup

from services.errors import Message
from services.importing.archives import Document, Shown, UploadedFile, dropped, guessed
from services.importing.formats import office
from services.importing.formats.html import to_document
from services.importing.formats.office import Element
from services.importing.losses import hidden
from services.reasons import Reason
from services.text.characters import LINE_ENDING
from services.text.decoding import decode
from services.text.paths import extension

BONEYARD = re.compile(r"/\*.*?\*/", re.DOTALL)
NOTE = re.compile(r"\[\[(?:(?!\[\[|\]\]|\n\n).)*+\]\]", re.DOTALL)
CUT = "\1"  # A placeholder for a removed note or omitted passage.
CUT_LINE = re.compile(rf"^[ \t]*+{CUT}[ \t{CUT}]*+\n", re.MULTILINE)
TITLE = re.compile(r"^title:[ \t]*+(?:\n[ \t]++)?(.+)", re.IGNORECASE | re.MULTILINE)
SCENE_HEADING = re.compile(r"(?:INT|EXT|EST|INT\.?/EXT|EXT\.?/INT|I/E)[. ]|\.[^\W_]", re.IGNORECASE)
SCENE_NUMBER = re.compile(r"#([\w.-]+)#$")
SECTION = re.compile(r"(#+)\s*(.+)")
FORCING = re.compile(r"^[!~]|^>\s*|(?<=\S)\s*<$")
STYLES = {"Bold": "b", "Italic": "i", "Strikeout": "s"}
SCENE = 0


class ScriptParagraph(NamedTuple):
    """A paragraph of a screenplay, as HTML.

    `level` is 1 or more for a section heading, `SCENE` for a scene heading, and None for other
    text. Scene headings rank below all section headings.
    """

    html: str
    level: int | None = None


def read(file: UploadedFile) -> Document:
    if extension(file.name) == "fdx":
        return _read_final_draft(file)
    source, guess = decode(file.data, file.name, file.encoding)
    source = LINE_ENDING.sub("\n", source.removeprefix("\ufeff"))
    # No omitted passage (/* ... */) can start after the last "*/", so the search stops there.
    end = source.rfind("*/") + 2
    text, notes = NOTE.subn(CUT, BONEYARD.sub(CUT, source[:end]) + source[end:])
    text = CUT_LINE.sub("", text).replace(CUT, "")  # An empty line would end a speech.
    # A line of two spaces is an empty line within a speech.
    paragraphs = re.split(r"\n(?: ?\n)+", text.strip())
    blocks = [block for paragraph in paragraphs for block in _fountain(paragraph.split("\n"))]
    title = TITLE.search(paragraphs[0])
    warnings = [
        *guessed(guess),
        *dropped(notes, Reason.COMMENTS_DROPPED),
        *hidden(BONEYARD.findall(source[:end])),
    ]
    return _document(file, blocks, title and title[1].strip("*_ "), warnings)


def _document(
    file: UploadedFile, blocks: list[ScriptParagraph], title: str | None, warnings: list[Message]
) -> Document:
    deepest = min(5, max((block.level or 0 for block in blocks), default=0))
    tags = (
        "p" if level is None else f"h{deepest + 1 if level == SCENE else min(level, deepest)}"
        for _, level in blocks
    )
    page = "".join(f"<{tag}>{block.html}</{tag}>" for tag, block in zip(tags, blocks, strict=True))
    return to_document(file, {"text": BeautifulSoup(page, "lxml")}, title, warnings)


def _fountain(lines: list[str]) -> Iterator[ScriptParagraph]:
    """Read a paragraph: any headings and synopses, and then a speech or an action."""
    lines = [line.strip() for line in lines if line.strip()]
    for at, line in enumerate(lines):
        is_alone = at + 1 == len(lines) or lines[at + 1].startswith("=")
        if SCENE_HEADING.match(line) and (is_alone or line.isupper() or line.startswith(".")):
            yield ScriptParagraph(
                html.escape(SCENE_NUMBER.sub(r"(\1)", line.removeprefix("."))), SCENE
            )
        elif section := SECTION.fullmatch(line):
            yield ScriptParagraph(html.escape(section[2]), len(section[1]))
        elif line.startswith("="):  # A synopsis, or a page break.
            yield ScriptParagraph(f"<i>{html.escape(line.lstrip('= '))}</i>")
        else:
            first, *rest = (html.escape(FORCING.sub("", one)) for one in lines[at:])
            is_speaker = line[0] == "@" or (line.partition("(")[0].isupper() and line[0].isalnum())
            if rest and is_speaker:
                first = f"<b>{first.strip('@^ ')}</b>"
            yield ScriptParagraph("<br>".join([first, *rest]))
            return


def _read_final_draft(file: UploadedFile) -> Document:
    root = office.parse(file.data)
    if root.tag != "FinalDraft":
        raise ValueError("It is some other XML")
    warnings = dropped(len(root.findall(".//ScriptNote")), Reason.COMMENTS_DROPPED)
    warnings += hidden(map(_plain, root.iterfind(".//OmittedScene/Paragraph")))
    cover = [one for one in root.iterfind("TitlePage/Content/Paragraph") if _plain(one).strip()]
    blocks, speaks = [ScriptParagraph(_styled(one)) for one in cover], False
    for paragraph in root.xpath("Content/Paragraph | Content/Paragraph/DualDialogue/Paragraph"):
        kind, text = paragraph.get("Type"), _styled(paragraph)
        if kind in ("Dialogue", "Parenthetical") and speaks:
            blocks[-1] = ScriptParagraph(f"{blocks[-1].html}<br>{text}")
            continue
        speaks = kind == "Character"
        if kind == "Scene Heading" and text.strip():
            number = f" ({html.escape(paragraph.get('Number'))})" if paragraph.get("Number") else ""
            blocks.append(ScriptParagraph(text + number, SCENE))
        else:
            blocks.append(
                ScriptParagraph(f"<b>{text}</b>" if speaks else text, {"New Act": 1}.get(kind))
            )
        summary = paragraph.iterfind("SceneProperties/Summary/Paragraph")
        blocks += (ScriptParagraph(f"<i>{_styled(one)}</i>") for one in summary)
    document = _document(file, blocks, _plain(cover[0]) if cover else None, warnings)
    beats = Shown("beat board", list(map(_plain, root.iterfind("ListItems//Paragraph"))))
    return replace(document, shown=[*document.shown, beats])


def _plain(paragraph: Element) -> str:
    return "".join(run.text or "" for run in paragraph.iterfind("Text"))


def _styled(paragraph: Element) -> str:
    runs = []
    for run in paragraph.iterfind("Text"):
        text = html.escape(run.text or "").replace("\n", "<br>")
        for tag in filter(None, map(STYLES.get, run.get("Style", "").split("+"))):
            text = f"<{tag}>{text}</{tag}>"
        runs.append(text)
    return "".join(runs)
