"""The options of `pasaje sync`."""

from dataclasses import dataclass

from services.text.conflicts import Side


@dataclass(frozen=True)
class Options:
    book: str | None
    message: str
    dry_run: bool = False
    prefer: Side | None = None
