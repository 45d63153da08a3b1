"""Reading Markdown at 1 MB and at 10 MB, beside the bare parser: parsing FOLDER

The .md files under the folder are repeated to those sizes.
"""

import sys
from pathlib import Path

import pyromark

from benchmarks.stack import compare, seconds
from services.limits import MB
from services.text.markdown import OPTIONS
from services.text.paths import Format
from services.text.structure import read


def ours(content: str) -> int:
    return sum(1 for _ in read(content, Format.MARKDOWN))


def bare(content: str) -> int:
    return sum(1 for _ in pyromark.events_with_range(content, options=OPTIONS))


def main() -> None:
    text = "\n\n".join(path.read_text("utf-8") for path in sorted(Path(sys.argv[1]).rglob("*.md")))
    large = (text * (1 + 10 * MB // len(text)))[: 10 * MB]
    taken = seconds(ours, large)
    compare("10 MB, and 1 MB", taken, seconds(ours, large[:MB]), "s")
    compare("10 MB, and the parser's events alone", taken, seconds(bare, large), "s")


if __name__ == "__main__":
    main()
