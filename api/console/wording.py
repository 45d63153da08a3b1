"""Adapts the messages in services/reasons.py for the console, and translates them.

By default the console uses a reason's English text, minus the parts meant for API clients. A reason
has an entry in `OVERRIDES` only if the remaining text would make no sense in a browser.
"""

import functools
import math
import re
from typing import Any

from babel.numbers import format_decimal

from api.console.language import N_, translations
from services.errors import FOR_PROGRAMS, MessageFormatter
from services.limits import MB
from services.reasons import Reason

# Regular expressions to find in a reason's text, and the console's replacement for each.
SUBSTITUTIONS = {
    FOR_PROGRAMS.pattern: "",
    r" \((\{setting\}|PASAJE_[A-Z_, ]+)\)": "",
    r"^left out: ": "",  # The import report already has a column that says a file was left out.
    # A refusal is shown beside its form field, so it need not name the field.
    r"^\{field\}": "This",
    r"(?<!\{)\bcommit(?=s?\b)": "revision",
    r"use literal search": "search for exact words",
    r"client's metadata document": "assistant's description",
}
ONLY_FOR_PROGRAMS = N_("The request is not one that the server takes.")
OVERRIDES = {
    # These reasons mention an access token, but a browser user knows only of a session.
    **dict.fromkeys(
        [
            Reason.TOKEN_MISSING,
            Reason.TOKEN_INVALID,
            Reason.TOKEN_JUST_REVOKED,
            Reason.ANONYMOUS_BODY_TOO_LARGE,
        ],
        N_("Your session has ended. Sign in again."),
    ),
    **dict.fromkeys(
        [Reason.TOKEN_READ_ONLY, Reason.TOKEN_SCOPED, Reason.TOKEN_LIMITED_TO_BOOKS],
        N_("This session's token does not allow that. Sign in again with your password."),
    ),
    # These reasons name an API argument. The overrides name the page's control instead.
    Reason.FULL_ACCESS_WITH_LIMITS: N_("A token with full access cannot be limited to some books."),
    Reason.NO_BOOKS_NAMED: N_("Choose at least one book."),
    Reason.TOO_MANY_BOOKS_NAMED: N_("Choose {limit:,} books at most."),
    Reason.IDEMPOTENCY_KEY_REUSED: N_(
        "This form was already sent, with other values. Check what it did before you send it again."
    ),
    Reason.BOOK_NOT_RESTRICTED: N_(
        "Nothing was saved. To show the book only to the members ticked, also tick “Restrict”."
    ),
    Reason.BAD_PARAGRAPH_RANGE: N_("§ numbers count from 1, and the first comes before the last."),
    Reason.PATH_OR_FILE_TOKEN: N_("Choose a file."),
    Reason.OLD_STRING_AMBIGUOUS: N_(
        "{path!r} has that text more than once, in {paragraphs}. Quote more of it."
    ),
    Reason.QUOTE_NOT_AT_START: N_("Those words are not in this paragraph. Copy them exactly."),
    Reason.NO_SUCH_OCCURRENCE: N_("Select the words again."),
    Reason.NO_KNOWLEDGE_BASE_IN_REACH: N_(
        "You see no knowledge base of this team. Ask an admin where this goes, or make one under "
        "Books, which every member will see."
    ),
    Reason.FILE_CHANGED: N_("Someone has changed {path!r} since you opened it."),
    Reason.NEEDS_A_BOOK: N_("Choose one book for that."),
    Reason.BOOK_OR_TEAM: N_("Choose a book, or the whole team."),
    Reason.BEFORE_PATH_NEEDS_BOOK: N_("Choose a book, to search before one of its files."),
    Reason.RANGE_REVERSED: N_("The first file comes after the last. Swap them."),
    Reason.NAME_AND_HISTORY: N_(
        "Rewritten and deleted text has no scenes. Leave out either that or the name."
    ),
    Reason.MENTIONS_AND_MATCHING: N_(
        "Mentions go by how the book keeps the name. Untick them to use the other options."
    ),
    Reason.EXACT_AND_INEXACT: N_(
        "A search for these very characters cannot also ignore accents or allow a slip. Choose one."
    ),
    Reason.NO_RERANKER: N_("This server has no model for Precise. Search without it."),
    Reason.RERANKER_UNAVAILABLE: N_(
        "The model behind Precise is not answering, and nothing was charged. Search without it."
    ),
    **dict.fromkeys(
        [Reason.NUL_CHARACTER, Reason.BROKEN_CHARACTER],
        N_("Line {line} has an invisible or broken character. Remove it."),
    ),
    Reason.BAD_CURSOR: N_("This link to a page of the list is broken. Go to its first page."),
    # These reasons mention an id or a version, which the console's pages do not show.
    Reason.SEVERAL_FILES_HAD_PATH: N_(
        "Several files have had the path {path!r}. {files}Open the one to erase."
    ),
    Reason.FILE_NOW_AT: N_("One is now at {path!r}. "),
    Reason.FILE_DELETED_IN: N_("One was deleted in revision {number}. "),
    **dict.fromkeys(
        [Reason.MERGE_NEEDS_BASE, Reason.BASE_NEEDED, Reason.DRAFT_NEEDS_BASE],
        N_(
            "This page does not say which version it started from. Copy your text, and open it "
            "again."
        ),
    ),
    Reason.MERGE_CONFLICT: N_(
        "Someone else has changed some of the same paragraphs. Choose what to keep of each, and "
        "save again."
    ),
    **dict.fromkeys(
        [Reason.DRAFT_CHANGED, Reason.DRAFT_VERSION_NEEDED],
        N_("Your draft has changed in another tab since you opened this."),
    ),
    Reason.SYNOPSIS_NEEDS_BASE: N_("Someone has written a synopsis there since you opened this."),
    # These reasons name a command-line flag.
    Reason.SKILLS_START_CONFIDENTIAL: N_(
        "A file in a skills folder starts confidential, which takes an owner or admin. Choose "
        "another folder, or add it as a new file that is not confidential."
    ),
    Reason.MAY_SKIP: N_("Or tick “Leave out files that cannot be read”, to take the rest."),
    Reason.NOT_TEXT: N_(
        "{path!r} does not seem to be text. Save it as UTF-8, or choose its encoding under More "
        "options."
    ),
    Reason.WRONG_ENCODING: N_(
        "Line {line} of {path!r} is not in {encoding}. Save it as UTF-8, or choose its encoding "
        "under More options."
    ),
    Reason.IMPORT_CONFLICT: N_(
        "Nothing was uploaded. {causes}Choose what to keep, and upload again."
    ),
    Reason.MAY_BE_ANOTHER: N_(
        "{path!r} may be a newer copy of {old!r}, or another document. To keep both, say so under "
        "More options. "
    ),
    Reason.ALREADY_IN_BOOK: N_(
        "The book has nearly all of the text of {path!r} in other files. To add it even so, take "
        "what the upload has. "
    ),
    Reason.NEEDS_SCRIPT_BOOK: N_("Only a script book takes this type of file."),
    Reason.NEWER_COPY: N_(
        "Taken as a newer copy of {path!r}. If it is not, undo this in the history, and say so "
        "under More options."
    ),
    Reason.ONLY_THE_NAME_IN_COMMON: N_(
        "Replaced an unrelated text of the same name. To keep both, undo this in the history, and "
        "say so under More options."
    ),
    Reason.ENCODING_GUESSED: N_(
        "Read as {encoding}, which is a guess. If it looks wrong, choose its encoding under More "
        "options."
    ),
    # These reasons quote the API's name for a role or a kind of book.
    Reason.ROLE_TOO_LOW: N_("Your role in this team does not allow that. Ask one of its owners."),
    Reason.KIND_IS_FIXED: N_("A book's kind cannot change."),
    # These reasons advise on server settings, but few console users are operators.
    Reason.MODEL_MISMATCH: N_(
        "This server is set to the wrong model, and nothing was charged. Tell its operator, and "
        "search for exact words meanwhile."
    ),
    Reason.CHAT_MODEL_FAILS: N_(
        "It is failing, and nothing is charged for that. Tell the server's operator."
    ),
    Reason.INDEXING_MODEL_FAILS: N_("The server's operator should check the model."),
    Reason.CHAT_WINDOW_TOO_SMALL: N_(
        "The chat model cannot read this much at once, and nothing was charged. Tell the server's "
        "operator."
    ),
    Reason.NO_PANDOC: N_(
        "This needs a converter that the server could not download. Its operator should check the "
        "log."
    ),
    # The console shows these as a badge, or with a note that is already a full sentence.
    **dict.fromkeys([Reason.MARKED, Reason.MARKED_AS_SKILL], N_("Confidential")),
    Reason.ABOUT_FILE: N_("{path}: {note} "),
    Reason.NAME_LEFT_OUT: N_("{name!r} was left out. {why}"),
}


def console_text(reason: Reason) -> str:
    """Return the console's English text for a reason, which is also its msgid in the .po files."""
    return OVERRIDES.get(reason) or adapted_text(reason)


@functools.cache
def adapted_text(reason: Reason) -> str:
    """Apply `SUBSTITUTIONS` to a reason's text. A phrase also gets a capital and a full stop."""
    text = reason.value
    for pattern, replacement in SUBSTITUTIONS.items():
        text = re.sub(pattern, replacement, text)
    if not text:
        return ONLY_FOR_PROGRAMS
    is_phrase = not reason.value.endswith((".", ". ", "]]"))
    return f"{text[0].upper()}{text[1:]}." if is_phrase else text


class ConsoleMessageFormatter(MessageFormatter):
    """Formats messages in one language, with that language's quotation marks and number format."""

    def __init__(self, language: str) -> None:
        self._language, self._translate = language, translations(language).gettext

    def wording(self, reason: Reason) -> str:
        return self._translate(console_text(reason))

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return self._translate(N_("“{text}”")).format(text=value) if conversion == "r" else value

    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec == "bytes":
            # Round up, so that a size just over a limit does not look equal to the limit.
            return f"{self.format_field(math.ceil(value * 10 / MB) / 10, '')} MB"
        if isinstance(value, int | float) and format_spec != "s":
            return format_decimal(value, locale=self._language)
        return super().format_field(value, format_spec)
