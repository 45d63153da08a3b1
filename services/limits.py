"""The limits on sizes, counts and times that an operator can set."""

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from services.errors import Invalid, TooLarge
from services.reasons import Reason

MB = 1024 * 1024


class Limits(BaseModel):
    """The limits. Each is a setting: `max_file_bytes` is PASAJE_MAX_FILE_BYTES."""

    max_file_bytes: PositiveInt = 10 * MB
    max_commit_bytes: PositiveInt = 64 * MB
    max_commit_files: PositiveInt = 5000
    max_path_bytes: PositiveInt = 512
    max_question_characters: PositiveInt = 2000
    max_alternatives: PositiveInt = 20
    max_book_names: PositiveInt = 500
    max_echo_chunks: PositiveInt = 40_000
    max_page_items: PositiveInt = 100
    max_commit_paragraphs: PositiveInt = 1_000_000
    max_commit_replacements: PositiveInt = 100_000
    max_invitations: PositiveInt = 1000
    max_user_teams: PositiveInt = 1000
    max_team_bytes: PositiveInt = 1024 * MB
    max_cache_bytes: PositiveInt = 256 * MB
    max_cache_disk_bytes: int = Field(4096 * MB, ge=0)
    max_statement_seconds: PositiveFloat = 30
    max_scan_seconds: PositiveFloat = 3  # This is processor time for one request's scans.
    rate_limit: int = Field(1200, ge=0, lt=2**31)  # Requests per minute.

    # Limits on the chat model's answers.
    # The most tokens that the chat model is given to read.
    max_answer_tokens: int = Field(16_000, ge=1000)
    max_answer_seconds: PositiveFloat = 120  # How long the chat model may take to reply.
    # The most answers that one team may have running at once in each process.
    max_team_answers: PositiveInt = 4

    # Limits on an import.
    max_import_bytes: PositiveInt = 256 * MB  # The limit applies both before and after unpacking.
    max_import_files: PositiveInt = 20_000
    max_import_seconds: PositiveFloat = 120
    max_import_memory_bytes: PositiveInt = 1024 * MB

    # Limits on a request's size and shape.
    max_anonymous_body_bytes: PositiveInt = MB // 16
    # The largest allowed commit fits, even with JSON escaping throughout.
    max_body_bytes: PositiveInt = 136 * MB
    # A file takes three JSON values, so the largest allowed import fits.
    max_body_values: PositiveInt = 100_000
    max_query_characters: PositiveInt = 200_000
    max_query_tokens: PositiveInt = 5000
    max_query_fields: PositiveInt = 500
    max_query_aliases: PositiveInt = 50
    max_query_levels: PositiveInt = 12
    max_query_points: PositiveInt = 100_000
    max_paid_searches: PositiveInt = 5
    max_answer_characters: PositiveInt = 64 * MB
    max_user_subscriptions: PositiveInt = 20

    def check(
        self, name: str, amount: int, reason: Reason, field: str | None = None, **values: object
    ) -> None:
        """Raise TooLarge if `amount` is over the limit called `name`."""
        if amount > (limit := getattr(self, name)):
            setting = f"PASAJE_{name.upper()}"
            raise TooLarge(reason, field, amount=amount, limit=limit, setting=setting, **values)

    def check_answer_bytes(self, size: int) -> None:
        """Raise TooLarge if `size` bytes of text are sure to exceed `max_answer_characters`.

        This allows a check before the text is loaded, since a character takes at most four bytes.
        """
        self.check("max_answer_characters", size // 4, Reason.ANSWER_TOO_LARGE)

    def check_page(self, items: int, field: str) -> None:
        if items < 1:
            raise Invalid(Reason.UNDER_ONE, field)
        self.check("max_page_items", items, Reason.PAGE_TOO_LARGE, field)
