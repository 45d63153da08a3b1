from pydantic import BaseModel, PositiveInt

from services.errors import Invalid, TooLarge

MB = 1024 * 1024


class Limits(BaseModel):
    """Each is a setting: `max_file_bytes` is PASAJE_MAX_FILE_BYTES."""

    max_file_bytes: PositiveInt = 10 * MB
    max_commit_bytes: PositiveInt = 64 * MB
    max_commit_files: PositiveInt = 5000
    max_path_bytes: PositiveInt = 512
    max_question_characters: PositiveInt = 2000
    max_page_items: PositiveInt = 100

    def check(
        self, name: str, amount: int, what: str, remedy: str, field: str | None = None
    ) -> None:
        limit, unit = getattr(self, name), name.rpartition("_")[2]
        if amount > limit:
            raise TooLarge(
                f"{what} has {amount:,} {unit}, and the limit is {limit:,} "
                f"(PASAJE_{name.upper()}). {remedy}",
                field,
            )

    def check_page(self, items: int, field: str) -> None:
        if items < 1:
            raise Invalid(f"`{field}` must be at least 1.", field)
        self.check("max_page_items", items, "The page asked for", "Ask for fewer.", field)
