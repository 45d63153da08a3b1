"""Formats command output: results go to stdout, and remarks and progress to stderr."""

import json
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
VERDICTS = {"COVERED": "Covered.", "PARTLY": "Partly covered.", "NOT_FOUND": "Not found."}


def printable(text: str) -> str:
    """Replace control characters, so that a book's text cannot send terminal escape codes."""
    return CONTROL.sub("\ufffd", text)


def say(remark: str) -> None:
    """Print a remark on stderr."""
    print(printable(remark), file=sys.stderr)


def program() -> str:
    """Return what the user should type in their shell to run Pasaje: `pasaje`, or its path."""
    path = Path(sys.executable).with_name("pasaje")
    if shutil.which("pasaje") == str(path) or not path.exists():
        return "pasaje"
    inside = path.is_relative_to(Path.cwd()) and path.parent != Path.cwd()
    return shlex.quote(str(path.relative_to(Path.cwd()) if inside else path))


def show_json(data: object) -> None:
    print(json.dumps(data, ensure_ascii=sys.stdout.encoding != "utf-8", indent=2))


def show_answer(answer: dict[str, Any]) -> None:
    print(f"{VERDICTS[answer['verdict']]}\n")
    for text in filter(str.strip, (answer["text"] or "").splitlines()):
        _show_paragraph(text, "")
    for source in answer["sources"]:
        hit = source["hit"]
        _show_place(hit, [hit["bookTitle"], hit["fileTitle"]], [], "", "")
        _show_paragraph(f"“{source['quote']}”", "  ")
    if answer["nearest"] and not answer["sources"]:
        print("The nearest passages:\n")
        for hit in answer["nearest"]:
            show_hit(hit)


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
    _show_place(hit, titles, [f"score {hit['score']:.2f}"], where, indent)
    _show_paragraph(hit["prose"], f"{indent}  ")


def _show_place(
    hit: dict[str, Any], titles: list[str | None], notes: list[str], where: str, indent: str
) -> None:
    notes = [*notes, *([] if hit["current"] else [f"last in {hit['commitToken']}"]), *_labels(hit)]
    about = f"  ({', '.join(notes)})" if notes else ""
    print(printable(f"{indent}{hit['path']} §{hit['paragraph']}{about}{where}"))
    for line in filter(None, [" › ".join(breadcrumb([*titles, *hit["headings"]])), hit["leadIn"]]):
        print(printable(f"{indent}  [{line}]"))


def _show_paragraph(text: str, indent: str) -> None:
    text = printable(unwrap(text))
    if sys.stdout.isatty():
        text = textwrap.fill(text, min(100, shutil.get_terminal_size().columns) - len(indent))
    print(textwrap.indent(text, indent), end="\n\n")


def show_match(match: dict[str, Any], title: str | None = None) -> None:
    notes = [*([] if match["current"] else [f"earlier text, {match['citation']}"]), *_labels(match)]
    labels = f"  ({', '.join(notes)})" if notes else ""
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
    """Format a number with its noun, as in "1 file" or "2,000 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def progress_of(index: dict[str, Any]) -> str:
    return f"{index['paragraphsDone']:,} of {index['paragraphsTotal']:,} paragraphs"


def warn_of_indexing(client: Client, result: dict[str, Any]) -> None:
    titles = client.titles(result["unindexedBooks"])
    if books := ", ".join(f"“{title}” ({book})" for book, title in titles.items()):
        say(
            f"Still being indexed: {books}. So far, {progress_of(result['index'])} are done, "
            "so results may be missing."
        )


def follow_index(client: Client, book: str) -> dict[str, Any]:
    """Show a progress bar until a book's index is ready or stalls. Return its last status."""
    columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar = progress.add_task("Indexing paragraphs", total=None)
        done, moved = -1, time.monotonic()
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
    """Format the local text and the book's text of a conflicting paragraph, on a line each."""
    return (
        f"  §{paragraph} here:        {here or '(deleted)'}\n"
        f"  §{paragraph} in the book: {in_book or '(deleted)'}"
    )
