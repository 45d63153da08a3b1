"""A search of history gives one hit for all the versions of a paragraph."""

import math
from collections.abc import Sequence

from services.search.hits import Hit
from services.text.pieces import model_text
from services.text.similarity import Wording

AS_GOOD = 0.03  # The present version stands for the rest unless one scores clearly better.


def one_for_each_paragraph(hits: Sequence[Hit], most: int) -> list[Hit]:
    """`hits` are best first, and so is the result."""
    groups: list[tuple[list[Hit], Wording]] = []
    by_text: dict[str, list[Hit]] = {}
    for hit in hits:
        text = model_text(hit.passage)
        if text not in by_text:
            wording = Wording(text)
            near = (
                versions
                for versions, best in groups
                if _could_be_a_version(hit, versions) and wording.is_nearly(best)
            )
            by_text[text] = next(near, [])
            if not by_text[text] and len(groups) < most:
                groups.append((by_text[text], wording))
        by_text[text].append(hit)
    chosen = (
        max(versions, key=lambda hit: hit.score + AS_GOOD * hit.current) for versions, _ in groups
    )
    return sorted(chosen, key=lambda hit: -hit.score)


def _could_be_a_version(hit: Hit, versions: list[Hit]) -> bool:
    """Two paragraphs that stood in one commit are two paragraphs, however alike."""
    return all(
        other.book_id == hit.book_id
        and (other.since >= (hit.until or math.inf) or hit.since >= (other.until or math.inf))
        for other in versions
    )
