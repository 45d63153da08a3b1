"""How much of a novel comes in from each format, and at what cost: formats NOVEL.txt...

LibreOffice saves the documents. The last novel is also timed, and searched with slips.
"""

import base64
import html
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import pypdfium2

from benchmarks.stack import Api, Stack, compare, median_ms_in_turns, running_stack, seconds
from services.text.characters import unwrap
from services.text.decoding import decode
from services.text.paragraphs import paragraphs
from services.text.paths import Format
from services.text.words import COUNTED_WORD

FILTERS = {
    "odt": "writer8",
    "rtf": "Rich Text Format",
    "docx": "MS Word 2007 XML",
    "pdf": "writer_pdf_Export",
}
USUAL_NOVEL = 600_000  # Characters.
PDF_PAGES = 400


def saved(texts: list[str], kind: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        body = "".join(f"<p>{html.escape(text)}</p>" for text in texts)
        Path(folder, "novel.html").write_text(f'<meta charset="utf-8">{body}', "utf-8")
        command = ["soffice", f"-env:UserInstallation=file://{folder}/profile", "--headless"]
        command += ["--infilter=HTML (StarWriter)", "--convert-to", f"{kind}:{FILTERS[kind]}"]
        subprocess.run([*command, "novel.html"], cwd=folder, check=True, capture_output=True)
        return Path(folder, f"novel.{kind}").read_bytes()


def imported(api: Api, team: str, name: str, data: bytes) -> str:
    upload = {"path": name, "base64": base64.b64encode(data).decode()}
    made = api.call(
        "importBook", "... on Import { book { token } }", teamToken=team, files=[upload]
    )
    return str(made["book"]["token"])


def share(source: list[str], result: list[str]) -> str:
    """A paragraph counts if one in the result has just its words, in order."""
    wanted, got = (
        [tuple(COUNTED_WORD.findall(text)) for text in texts] for texts in (source, result)
    )
    words = [Counter(word for one in side for word in one) for side in (wanted, got)]
    whole = [Counter(filter(None, side)) for side in (wanted, got)]
    kept = ((ours & theirs).total() / ours.total() for ours, theirs in (words, whole))
    return "{:.2%} of words, {:.2%} of paragraphs".format(*kept)


def fidelity(api: Api, name: str, texts: list[str]) -> None:
    team = api.funded_team()
    for kind in FILTERS:
        book = imported(api, team, f"novel.{kind}", saved(texts, kind))
        result = api.file(book, "novel.md")["content"].split("\n\n")
        print(f"  {name} as .{kind}: {share(texts, result)}", flush=True)


def growth(stack: Stack, texts: list[str]) -> None:
    usual = texts[: len(texts) * USUAL_NOVEL // sum(map(len, texts))]
    team = stack.api.funded_team()
    for kind in FILTERS:
        costs = []
        for data in (saved(usual * 10, kind), saved(usual, kind)):
            with stack.weighing(every=0.05) as memory:
                took = seconds(imported, stack.api, team, f"novel.{kind}", data)
            costs.append((took, max(memory) - memory[0]))
        compare(f".{kind}, ten novels and one", costs[0][0], costs[1][0], "s")
        compare("  memory added", costs[0][1], costs[1][1], "MB")


def pdf_speed(api: Api, texts: list[str]) -> None:
    pages = len(pypdfium2.PdfDocument(saved(texts, "pdf")))
    data, team = saved(texts[: len(texts) * PDF_PAGES // pages], "pdf"), api.funded_team()
    content = api.file(imported(api, team, "novel.pdf", data), "novel.md")["content"]
    ours, bare, commit = median_ms_in_turns(
        range(5),
        lambda _: imported(api, team, "novel.pdf", data),
        lambda _: [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(data)],
        lambda _: api.new_book(team, {"novel.md": content}),
    )
    what = f"{len(pypdfium2.PdfDocument(data))} pages of PDF, less a commit of {commit:,.0f} ms"
    compare(f"{what}, and bare extraction", ours - commit, bare)


def slips(api: Api, texts: list[str]) -> None:
    book = api.new_book(api.funded_team(), {"novel.txt": "\n\n".join(texts)})
    words = Counter(
        word for text in texts for word in COUNTED_WORD.findall(text)[1:] if word.istitle()
    )
    names = [name for name, _ in words.most_common(60) if len(name) > 3][:30]
    for option in ("fuzzy", "loose"):
        rivals = partial(api.find, book, **{option: True}), partial(api.find, book)
        times = [median_ms_in_turns([name] * 5, *rivals) for name in names]
        compare(f"{option} and plain search", *map(statistics.median, zip(*times, strict=True)))
        compare("  for the worst name", *max(times, key=lambda pair: pair[0] / pair[1]))


def main() -> None:
    novels = {}
    for path in map(Path, sys.argv[1:]):
        found = paragraphs(decode(path.read_bytes(), path.name)[0], Format.PLAIN)
        novels[path.stem] = texts = [unwrap(paragraph.text) for paragraph in found]
    with running_stack(index_on="search") as stack:
        for name, novel in novels.items():
            fidelity(stack.api, name, novel)
        slips(stack.api, texts)
        pdf_speed(stack.api, texts)
        growth(stack, texts)


if __name__ == "__main__":
    main()
