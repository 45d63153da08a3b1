"""Puts in the reader's language what Pasaje has recorded in English."""

import re
from collections.abc import Callable

from api.console.language import N_
from models.teams import AuditEvent

Translate = Callable[[str], str]

# Each has an extension, which tells these from a message of someone's own.
FILES = r"(?P<name>(?:[^,]+\.\w+, )*[^,]+\.\w+…?)"
MESSAGES = {
    re.compile(pattern): wording
    for pattern, wording in {
        "Create the book": N_("Made the book"),
        f"Purge {FILES}": N_("Erased {name} for good"),
        "Import the book": N_("Imported the book"),
        "Import files": N_("Uploaded files"),
        "Sync a folder": N_("Synced a folder"),
        f"Create {FILES}": N_("Added {name}"),
        f"(Edit|Write|Append to) {FILES}": N_("Edited {name}"),
        f"Delete {FILES}": N_("Deleted {name}"),
        f"Unmark {FILES}": N_("Opened {name} to the team"),
        f"Find and replace in {FILES}": N_("Replaced words in {name}"),
        r"Move (?P<name>.+/) to the top": N_("Moved {name} to the top of the book"),
        r"Move (?P<name>.+?(/|\.\w+)) to (?P<to>.+)": N_("Moved {name} to {to}"),
        r"Restore the book to commit (?P<to>\d+)": N_("Restored the book to revision {to}"),
        rf"Restore {FILES} to commit (?P<to>\d+)": N_("Restored {name} to revision {to}"),
        r"Undo commit (?P<to>\d+)": N_("Undid revision {to}"),
        "Add a rule": N_("Added a rule"),
        "Add a memory": N_("Added a decision"),
        r"Make a rule (mandatory|advisory|retired|active).*": N_("Changed a rule's standing"),
        r"Make a memory \w*": N_("Settled a decision"),
    }.items()
}
LONGEST_MESSAGE = 500
TERMS = {
    **{"OWNER": N_("Owner"), "ADMIN": N_("Admin"), "WRITER": N_("Writer"), "EDITOR": N_("Editor")},
    **{"full access": N_("Full access"), "read-only": N_("Reads")},
    **{"scoped": N_("Reads and writes"), "required": N_("Required"), "optional": N_("Optional")},
}
# The details of these actions hold Pasaje's own words. Any other's may be a title or a name.
WITH_TERMS = ("member.joined", "member.left", "member.re", "member.role", "invitation", "token")
SEPARATOR = re.compile(r"(, | → )")
DELETED_ADDRESS = re.compile(r"us_\w+@deleted\.invalid")


def commit_message(translate: Translate, message: str) -> str:
    """One that a person wrote stays as it is."""
    for pattern, wording in MESSAGES.items() if len(message) <= LONGEST_MESSAGE else ():
        if found := pattern.fullmatch(message):
            return translate(wording).format_map(found.groupdict())
    return message


def person(translate: Translate, name: str) -> str:
    return DELETED_ADDRESS.sub(translate(N_("a deleted account")), name)


def audit_detail(translate: Translate, event: AuditEvent) -> str:
    detail = event.detail or ""
    if event.action.startswith((*WITH_TERMS, "team.sso")):
        parts = SEPARATOR.split(detail.replace(" as ", ", "))
        detail = "".join(translate(TERMS[part]) if part in TERMS else part for part in parts)
    elif event.action.startswith("group.member"):
        detail = detail.replace(" in ", " · ", 1)
    return person(translate, detail)
