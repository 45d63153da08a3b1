from dataclasses import dataclass

from services.text.recognition import Version


@dataclass
class Step:
    """One file: what each side has, and what both are to have. None is no file."""

    token: str | None
    in_folder: Version | None
    in_book: Version | None
    result: Version | None
    confidential: bool = False
    was_marked_now: bool = False  # The book made it confidential as it went in.

    @property
    def paths(self) -> list[str]:
        return [one.path for one in (self.result, self.in_folder, self.in_book) if one]
