"""Reads a Scrivener project: its binder's documents in order, with their notes and index cards."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from services.errors import Message
from services.importing.archives import Document, dropped
from services.importing.formats.office import Element, parse
from services.importing.selection import reason_unsupported
from services.importing.sources import Source
from services.reasons import Reason
from services.text.decoding import decode

# Scrivener's markers for the start and end of a style.
PLACEHOLDER = re.compile(r"<!?\$Scr\w*(::\d+)?>")
PICTURE = re.compile(r"\{\$SCRImageLink.*?\}")
ANNOTATION = re.compile(
    r"\{\\Scrv_(?P<kind>annot|fn)\b\s*+(?:\\color=\{[^{}]*+\}\s*+)?(?:\\text)?="
    r"(?P<text>(?:(?!\{\\Scrv_).)*?)\\end_Scrv_\w+\}"
)
COMMENT_LINK = "scrivcmt://"
ANCHOR = re.compile(rf"\[(?P<words>(?:[^\[\]]|\[[^\[\]]*+\])*+)\]\({COMMENT_LINK}(?P<id>[^)]*+)\)")
LONGEST_CARD = 2000  # The limit for any synopsis. A longer index card is added to the item's notes.


class ScrivenerComment(NamedTuple):
    text: str
    is_footnote: bool


@dataclass
class Project:
    """A converted project. Paths are only numbers, since a title may be confidential."""

    files: dict[str, str] = field(default_factory=dict)
    cards: dict[str, str] = field(default_factory=dict)
    warnings: list[Message] = field(default_factory=list)

    def notes(self) -> list[Message]:
        """List the warnings, adding up the counts of warnings that have the same reason."""
        counts, others = Counter[Reason](), {}
        for note in self.warnings:
            if note.values.keys() == {"count"}:
                counts[note.reason] += note.values["count"]
            else:
                others[str(note)] = note
        return [*(Message.of(why, count=count) for why, count in counts.items()), *others.values()]


class Binder:
    """Walks a project's binder, and converts each of its items."""

    def __init__(self, members: Mapping[str, Source], read: Callable[[Source], Document]) -> None:
        self._read, self._project, self._title = read, Project(), ""
        self._by_item: dict[tuple[str, str], Source] = {}
        for path, source in members.items():
            # Scrivener 3 has a folder for each item. Earlier ones number their files.
            if found := re.fullmatch(r"Files/(?:Data/(.+)/(\w+)|Docs/(\d+)_?(\w*))\.(\w+)", path):
                role = "comments" if found[5] == "comments" else found[2] or found[4] or "content"
                if found[5] not in ("styles", "links"):
                    self._by_item[found[1] or found[3], role] = source

    def read(self, scrivx: bytes) -> Project:
        top = parse(scrivx).findall("Binder/BinderItem")
        draft = [item for item in top if item.get("Type") == "DraftFolder"]
        trash = [item for item in top if item.get("Type") == "TrashFolder"]
        if not draft:
            raise ValueError("A binder has a draft")
        self._add_folder("", _walk(draft, 0))
        self._add_folder("research/", _walk([one for one in top if one not in draft + trash], 1))
        thrown = sum(len(item.findall(".//BinderItem")) for item in trash)
        self._project.warnings += dropped(thrown, Reason.TRASH_DROPPED)
        return self._project

    def _add_folder(self, folder: str, items: Iterator[tuple[Element, int]]) -> None:
        number, headings = 0, list[str]()
        for item, depth in items:
            key = item.get("UUID") or item.get("ID")
            self._title = title = " ".join((item.findtext("Title") or "").split())
            headings += [f"{'#' * min(depth, 6)} {title}\n\n"] if title and depth else []
            text, comments = _with_footnotes(self._text(key, "content"), self._comments(key))
            notes, card = _with_footnotes(self._text(key, "notes"), {})[0], self._card(key)
            if len(card) > LONGEST_CARD:
                notes, card = f"{card}\n\n{notes}", ""
            notes += comments
            # A folder with no content gets no file. Its title becomes a heading in the next file.
            if (
                text
                or notes
                or card
                or (headings and item.find("Children/*") is None and not folder)
            ):
                path = f"{folder}{(number := number + 1):03}.md"
                self._project.files[path] = ("".join(headings) + text).rstrip() + "\n"
                self._project.cards |= {path: card} if card else {}
                if notes:
                    self._project.files[f"notes/{path}"] = "".join(headings[-1:]) + notes
                headings = []

    def _text(self, key: str, role: str) -> str:
        if not (source := self._by_item.get((key, role))):
            return ""
        if reason_unsupported(source.path, in_script_book=False) or source.path.endswith(".zip"):
            self._project.warnings += dropped(1, Reason.EMBEDDED_DROPPED)
            return ""
        return self._converted(source)

    def _converted(self, source: Source) -> str:
        document = self._read(source)
        self._project.warnings += [
            Message.of(note.reason, **{**note.values, "part": self._title})
            if "part" in note.values
            else note
            for note in document.warnings
        ]
        text, pictures = PICTURE.subn("", PLACEHOLDER.sub("", "\n".join(document.parts)))
        self._project.warnings += dropped(pictures, Reason.IMAGES_DROPPED)
        return re.sub(r"\n{3,}", "\n\n", text).lstrip("\n") if text.strip() else ""

    def _card(self, key: str) -> str:
        source = self._by_item.get((key, "synopsis"))
        return decode(source.read(), source.name)[0].strip() if source else ""

    def _comments(self, key: str) -> dict[str, ScrivenerComment]:
        """Read an item's comments by id. Each is an RTF document of its own."""
        if not (source := self._by_item.get((key, "comments"))):
            return {}
        return {
            one.get("ID") or str(at): ScrivenerComment(
                self._converted(Source.of(f"{source.name}.rtf", rtf.encode())).strip(),
                one.get("Footnote") == "Yes",
            )
            for at, one in enumerate(parse(source.read()).iter("Comment"))
            if (rtf := (one.text or "").strip())
        }


def _with_footnotes(text: str, comments: Mapping[str, ScrivenerComment]) -> tuple[str, str]:
    """Return the text with Markdown footnotes added, and separately the non-footnote comments."""
    last_anchors = {found["id"]: found.start() for found in ANCHOR.finditer(text)}
    first = max(map(int, re.findall(r"\[\^(\d{1,6})\]", text)), default=0) + 1
    footnotes, quoted = list[str](), defaultdict[str, str](str)

    def call(note: str) -> str:
        label = f"[^{first + len(footnotes)}]"
        footnotes.append(f"\n{label}: {textwrap.indent(note, '    ').strip()}\n")
        return label

    def rewritten(found: re.Match[str]) -> str:
        if found["kind"]:
            note = ANCHOR.sub(r"\g<words>", found["text"])
            return call(note) if found["kind"] == "fn" else f"[{note}]"
        quoted[found["id"]] += found["words"]
        comment, is_last = comments.get(found["id"]), last_anchors.get(found["id"]) == found.start()
        words = ANNOTATION.sub(rewritten, found["words"])
        return words + (call(comment.text) if comment and comment.is_footnote and is_last else "")

    text = re.sub(f"{ANNOTATION.pattern}|{ANCHOR.pattern}", rewritten, text)
    others = (
        f"\n“{quoted[key]}”: {comment.text}\n" if key in quoted else f"\n{comment.text}\n"
        for key, comment in comments.items()
        if not (comment.is_footnote and key in quoted)
    )
    return text + "".join(footnotes), "".join(others)


def _walk(items: list[Element], depth: int) -> Iterator[tuple[Element, int]]:
    for item in items:
        yield item, depth
        yield from _walk(item.findall("Children/BinderItem"), depth + 1)
