"""What people see. Results go to stdout, and remarks and progress to stderr."""

import re
import shlex
import shutil
import sys
import textwrap
import time
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from pasaje.client import Client
from services.text.characters import unwrap
from services.text.front_matter import Labels
from services.text.headings import breadcrumb

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
STALL_SECONDS = 15


def printable(text: str) -> str:
    """A book's text must not drive the terminal."""
    return CONTROL.sub("\ufffd", text)


def say(remark: str) -> None:
    print(printable(remark), file=sys.stderr)


def program() -> str:
    """How to call Pasaje from a shell like the one that started it."""
    path = Path(sys.executable).with_name("pasaje")
    if shutil.which("pasaje") == str(path) or not path.exists():
        return "pasaje"
    inside = path.is_relative_to(Path.cwd()) and path.parent != Path.cwd()
    return shlex.quote(str(path.relative_to(Path.cwd()) if inside else path))


def show_hit(hit: dict[str, Any], title: str | None = None) -> None:
    titles = [None if title else hit["bookTitle"], hit["fileTitle"]]
    _show_passage(hit, titles, _in(title), "")
    for other in hit["others"]:
        _show_passage(other, [], "", "    ")
    if scene := hit.get("scene"):
        print(f"  The scene, §{scene['firstParagraph']}–{scene['lastParagraph']}:\n")
        synopsis = [f"Synopsis: {scene['synopsis']}"] if scene["synopsis"] else []
        for text in [*synopsis, *scene["text"].split("\n\n")]:
            _show_paragraph(text, "    ")


def _show_passage(hit: dict[str, Any], titles: list[str | None], where: str, indent: str) -> None:
    notes = [
        f"score {hit['score']:.2f}",
        *([] if hit["current"] else [f"last in {hit['commitToken']}"]),
        *_labels(hit),
    ]
    print(printable(f"{indent}{hit['path']} §{hit['paragraph']}  ({', '.join(notes)}){where}"))
    for line in filter(None, [" › ".join(breadcrumb([*titles, *hit["headings"]])), hit["leadIn"]]):
        print(printable(f"{indent}  [{line}]"))
    _show_paragraph(hit["prose"], f"{indent}  ")


def _show_paragraph(text: str, indent: str) -> None:
    text = printable(unwrap(text))
    if sys.stdout.isatty():
        text = textwrap.fill(text, min(100, shutil.get_terminal_size().columns) - len(indent))
    print(textwrap.indent(text, indent), end="\n\n")


def show_match(match: dict[str, Any], title: str | None = None) -> None:
    labels = f"  ({', '.join(_labels(match))})" if _labels(match) else ""
    print(printable(f"{match['path']}:{match['line']} §{match['paragraph']}{labels}{_in(title)}"))
    lines = [*match["before"], match["text"], *match["after"]]
    for position, line in enumerate(lines):
        print(f"{'>' if position == len(match['before']) else ' '} {printable(line)}".rstrip())
    print()


def _labels(found: dict[str, Any]) -> list[str]:
    return Labels(**found["frontMatter"]).worded() if found.get("frontMatter") else []


def _in(title: str | None) -> str:
    return f"  in “{title}”" if title else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def progress_of(index: dict[str, Any]) -> str:
    return f"{index['paragraphsDone']:,} of {index['paragraphsTotal']:,} paragraphs"


def follow_index(client: Client, book: str) -> dict[str, Any]:
    """Shows its progress until it is READY or stands still, and returns its last state."""
    columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar, done, moved = (
            progress.add_task("Indexing paragraphs", total=None),
            -1,
            time.monotonic(),
        )
        while True:
            index = client.index(book)
            if index["paragraphsDone"] != done:
                done, moved = index["paragraphsDone"], time.monotonic()
            progress.update(bar, completed=done, total=index["paragraphsTotal"])
            stalled = (
                index["deferred"] or index["failure"] or time.monotonic() - moved > STALL_SECONDS
            )
            if index["state"] == "READY" or stalled:
                return index
            time.sleep(0.5)


def both_texts(paragraph: int, here: str | None, in_book: str | None) -> str:
    """The two sides of a conflict, on a line each."""
    return (
        f"  §{paragraph} here:        {here or '(deleted)'}\n"
        f"  §{paragraph} in the book: {in_book or '(deleted)'}"
    )
