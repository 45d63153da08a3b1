"""How well a help desk's questions find their articles, through the API: articles SET.json...

A set has `files`, each with `path` and `content`, and `questions`, each with `q` and the `paths`
that answer it. A question with no paths is one that the set does not cover.
"""

import argparse
import json
import re
import statistics
from pathlib import Path
from typing import Any

from benchmarks.quality import separation
from benchmarks.stack import running_stack


def reciprocal_rank(paths: list[str], hits: list[dict[str, Any]]) -> float:
    return next((1 / rank for rank, hit in enumerate(hits, 1) if hit["path"] in paths), 0)


def misspelt(question: str) -> str:
    """Drop the third letter of each word of eight letters or more."""
    return re.sub(r"\b([a-zA-Z]{2})[a-z]([a-z]{5,})\b", r"\1\2", question)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    with running_stack() as stack:
        api, team = stack.api, stack.api.funded_team()
        for path in parser.parse_args().sets:
            data = json.loads(path.read_bytes())
            files = {file["path"]: file["content"] for file in data["files"]}
            api.wait_for_index(book := api.new_book(team, files, "KNOWLEDGE"))
            ranks, with_slips, scores = [], [], {True: [], False: []}
            for question in data["questions"]:
                hits, paths = api.hits(book, question["q"], groupBy="FILE"), question["paths"]
                scores[bool(paths)].append(hits[0]["score"])
                if paths:
                    ranks.append(reciprocal_rank(paths, hits))
                    hits = api.hits(book, misspelt(question["q"]), groupBy="FILE")
                    with_slips.append(reciprocal_rank(paths, hits))
            print(
                f"{path.stem}: MRR@10 {statistics.mean(ranks):.3f} on {len(ranks)}, "
                f"and {statistics.mean(with_slips):.3f} misspelt\n"
                f"  {separation(scores[True], scores[False])}",
                flush=True,
            )


if __name__ == "__main__":
    main()
