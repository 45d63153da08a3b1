"""Two watched folders and the console edit one book, with kills: writers [--seconds N]

Each edit adds a word of its own. Afterwards it looks for every one in the book, or else in a file
that `pasaje sync` reports as a conflict. It also times a sync with nothing to do.
"""

import argparse
import random
import re
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from benchmarks.soak import Server, patiently
from benchmarks.stack import Api, compare, seconds
from tests.support.browsing import visitor_of
from tests.support.program import PASAJE, Program, reachable_folder
from tests.support.words import fresh_word, joined, story

FILES, PARAGRAPHS, MANY_FILES = 20, 20, 2000


def edited(text: str, word: str, draw: random.Random) -> str:
    paragraphs = text.replace("\r", "").split("\n\n")
    at = draw.randrange(len(paragraphs))
    paragraphs[at] += draw.choice([f" {word}", f"\n\n{word}"])
    return joined(paragraphs)


class Watched:
    def __init__(self, program: Program, name: str, book: str) -> None:
        self.program, self.root = program, program.folder / name
        self.root.mkdir()
        program.output("sync", self.root, "--book", book)
        self.start()

    def start(self) -> None:
        command, environment = [PASAJE, "sync", self.root, "--watch"], self.program.environment({})
        self.process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def edit(self, word: str, draw: random.Random) -> None:
        file = draw.choice(sorted(self.root.glob("*.md")))
        match draw.choices(["in place", "by rename", "new", "move"], [8, 8, 1, 1])[0]:
            case "in place":
                file.write_text(edited(file.read_text(), word, draw))
            case "by rename":
                backup = file.rename(file.with_suffix(".md~"))
                file.write_text(edited(backup.read_text(), word, draw))
                backup.unlink()
            case "new":
                (self.root / f"{word}.md").write_text(joined([word, *story(1)]))
            case "move":
                moved = file.rename(self.root / f"{word}.md")
                moved.write_text(edited(moved.read_text(), word, draw))

    def conflicts(self) -> str:
        """Syncs, and gives the text of the files that are reported."""
        report = self.program.run("sync", self.root).stderr
        files = [
            self.root / path for path in re.findall(r"^Conflict: (.+?):", report, re.MULTILINE)
        ]
        return " ".join(file.read_text() for file in files if file.exists())


class Console:
    def __init__(self, api: Api, book: str) -> None:
        self.visitor, self.book, self.clashes = visitor_of(api), book, 0

    def edit(self, word: str, draw: random.Random) -> None:
        links = self.visitor.get(f"/books/{self.book}").html.select(".chapters > li > div > a")
        page = self.visitor.get(f"{draw.choice(links)['href']}/edit")
        time.sleep(draw.uniform(0, 4))
        page = page.press("Save", content=edited(page.value("content"), word, draw))
        while choices := page.html.select(".clash [value=both]"):
            self.clashes += 1
            page = page.press("Save", **{choice["name"]: "both" for choice in choices})
        if page.html.select("[name=revive]"):
            page = page.press("Bring it back")
        if page.status != 200:
            raise SystemExit(page.text(".refusal"))


def write(writer: Watched | Console, seed: int, until: float) -> list[str]:
    """The words that were saved. One that met an outage was not, and its writer was told."""
    draw, words = random.Random(seed), []
    while time.monotonic() < until:
        with suppress(FileNotFoundError, httpx.TransportError):
            writer.edit(word := fresh_word(), draw)
            words.append(word)
        time.sleep(draw.uniform(0, 1))
    return words


def soak(server: Server, api: Api, duration: int) -> None:
    files = {f"{number}.md": joined(story(PARAGRAPHS)) for number in range(FILES)}
    book = api.new_book(api.new_team(), files)
    folders = [Watched(server.program, name, book) for name in ("first", "second")]
    console, draw, kills = Console(api, book), random.Random(0), Counter[str]()
    until = time.monotonic() + duration
    with ThreadPoolExecutor() as pool:
        work = [pool.submit(write, one, n, until) for n, one in enumerate([*folders, console])]
        while time.monotonic() < until:
            time.sleep(draw.uniform(2, 6))
            if draw.random() < 0.07:
                kills["server"] += 1
                server.kill("serve")
            else:
                kills["sync"] += 1
                (victim := draw.choice(folders)).kill()
                victim.start()
    patiently(api.head, book)
    for folder in folders:
        folder.kill()
    reported = [folder.conflicts() for folder in folders * 2][2:]
    text = " ".join(api.contents(book).values())
    words = [word for one in work for word in one.result()]
    held = [word for word in words if word not in text and word in " ".join(reported)]
    lost = [word for word in words if word not in text and word not in held]
    doubled = [word for word in words if text.count(word) > 1]
    print(f"{len(words)} edits, with kills of {dict(kills)}")
    print(
        f"in a reported conflict: {len(held)}; lost: {len(lost)}; in the book twice: {len(doubled)}"
    )
    print(f"conflicts that the console's writer settled: {console.clashes}")


def nothing_to_do(program: Program, api: Api) -> None:
    root, book = program.folder / "many", api.new_book(api.new_team())
    root.mkdir()
    for number in range(MANY_FILES):
        (root / f"{number}.md").write_text(joined(story(5)))
    first, again = (seconds(program.output, "sync", root, "--book", book) for _ in range(2))
    compare(f"a sync of {MANY_FILES:,} files with nothing to do, and the first", again, first, "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=180)
    with reachable_folder() as folder:
        server = Server(folder, index_on="search")
        try:
            api = Api(server.port, server.program.new_operator("writer@example.org"))
            server.program.settings |= {"url": api.url, "token": api.secret}
            patiently(api.new_team)
            soak(server, api, parser.parse_args().seconds)
            nothing_to_do(server.program, api)
        finally:
            server.process.terminate()
            server.process.wait()


if __name__ == "__main__":
    main()
