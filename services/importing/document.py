from dataclasses import dataclass, field


@dataclass(frozen=True)
class Document:
    """A source as text. Only an EPUB has several parts."""

    parts: list[str]
    title: str | None = None
    warnings: list[str] = field(default_factory=list)


def guessed(encoding: str | None) -> list[str]:
    if encoding is None:
        return []
    return [f"read as {encoding}, which is a guess. If it looks wrong, pass --encoding"]


def dropped(count: int, noun: str) -> list[str]:
    return [f"{count:,} {noun}{'' if count == 1 else 's'} dropped"] if count else []
