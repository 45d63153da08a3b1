"""How many of a novel's most mentioned characters are suggested: names SET.json LIST.json

The set is as for benchmarks.scenes. The list has `characters`, each with its `name` and `forms`.
"""

import json
import sys
import time
from pathlib import Path

from services.text.characters import unwrap
from services.text.names import plain, suggest
from services.text.paths import format_of
from services.text.structure import ParagraphKind, read


def main() -> None:
    files, characters = (json.loads(Path(path).read_bytes()) for path in sys.argv[1:3])
    paragraphs = [
        unwrap(block.prose)
        for file in files["files"]
        for block in read(file["content"], format_of(file["path"], in_script_book=False))
        if block.kind is not ParagraphKind.HEADING
    ]
    started = time.perf_counter()
    suggested = suggest(paragraphs)
    print(f"{len(suggested)} suggestions in {time.perf_counter() - started:.2f} s")
    for most in (20, 50, len(suggested)):
        forms = {plain(form) for one in suggested[:most] for form in (one.name, *one.aliases)}
        missed = [
            one["name"]
            for one in characters["characters"]
            if forms.isdisjoint(map(plain, one["forms"]))
        ]
        total = len(characters["characters"])
        print(f"  among the first {most}: {total - len(missed)} of {total}, without {missed}")


if __name__ == "__main__":
    main()
