"""The templates' environment, and the filters that turn values into translated text or markup."""

import functools
import itertools
import posixpath
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

from babel import Locale
from babel.dates import format_date, format_datetime
from babel.numbers import format_decimal
from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from markupsafe import Markup, escape

from api.console.language import N_, translations
from api.console.wording import ConsoleMessageFormatter
from api.links import cited_url, paragraph_links, reader_url
from models.teams import AuditEvent, Role
from services.books.citations import citation
from services.text.characters import HAN_RUN, Utf16, unwrap
from services.text.chunks import Span
from services.text.elements import INLINE, Run, first_branch, runs_in
from services.text.headings import breadcrumb
from services.text.html import LinkResolver, to_html
from services.text.paths import format_of
from services.text.structure import Block, read_alone

Translate = Callable[[str], str]

# Matches a list of file paths. Requiring extensions helps to tell the commit messages that Pasaje
# generates from those that people write.
FILES = r"(?P<name>(?:[^,]+\.\w+, )*[^,]+\.\w+…?)"
COMMIT_MESSAGES = {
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
OPENING_LENGTH = 160
AUDIT_TERMS = {
    **{"OWNER": N_("Owner"), "ADMIN": N_("Admin"), "WRITER": N_("Writer"), "EDITOR": N_("Editor")},
    **{"full access": N_("Full access"), "read-only": N_("Reads")},
    **{"scoped": N_("Reads and writes"), "required": N_("Required"), "optional": N_("Optional")},
}
# Audit actions with these prefixes have fixed terms in their detail, which can be translated. The
# detail of another action may be a title or a name that a user wrote.
TERM_ACTIONS = ("member.joined", "member.left", "member.re", "member.role", "invitation", "token")
SEPARATOR = re.compile(r"(, | → )")
DELETED_ADDRESS = re.compile(r"us_\w+@deleted\.invalid")


def commit_message(translate: Translate, message: str) -> str:
    """Translate a commit message that Pasaje wrote. One that a person wrote stays as it is."""
    for pattern, wording in COMMIT_MESSAGES.items() if len(message) <= LONGEST_MESSAGE else ():
        if found := pattern.fullmatch(message):
            return translate(wording).format_map(found.groupdict())
    return message


def person(translate: Translate, name: str) -> str:
    """Replace a deleted account's placeholder email with "a deleted account", translated."""
    return DELETED_ADDRESS.sub(translate(N_("a deleted account")), name)


def audit_detail(translate: Translate, event: AuditEvent) -> str:
    """Translate the roles and other terms in an audit event's detail."""
    detail = event.detail or ""
    if event.action.startswith((*TERM_ACTIONS, "team.sso")):
        parts = SEPARATOR.split(detail.replace(" as ", ", "))
        detail = "".join(
            translate(AUDIT_TERMS[part]) if part in AUDIT_TERMS else part for part in parts
        )
    elif event.action.startswith("group.member"):
        detail = detail.replace(" in ", " · ", 1)
    return person(translate, detail)


@functools.cache
def environment(language: str) -> Environment:
    """Build the Jinja environment for one language."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    templates.install_gettext_translations(translations(language), newstyle=True)  # type: ignore[attr-defined]

    locale, jinja_gettext = Locale.parse(language), templates.globals["gettext"]
    translate = translations(language).gettext
    plain = functools.cache(lambda message: Markup(translate(message)) % {})

    @pass_context
    def gettext(context: Any, message: str, **values: object) -> object:
        """Translate a message. The result is cached if there are no `values`, as is usual."""
        return context.call(jinja_gettext, message, **values) if values else plain(message)

    def day(value: date) -> str:
        return format_date(value, locale=locale)

    def moment(value: datetime) -> str:
        return f"{day(value)}, {format_datetime(value, 'HH:mm', locale=locale)} UTC"

    @functools.lru_cache(10_000)
    def number(value: float, pattern: str | None = None) -> str:
        return format_decimal(value, pattern, locale=locale)

    templates.filters |= {
        "day": day,
        "moment": moment,
        "number": number,
        "worded": ConsoleMessageFormatter(language).format_message,
    }
    templates.filters |= {"typeset": typeset, "cells": cells, "snippet": snippet, "unwrap": unwrap}
    templates.filters |= {"opening": opening, "script": lang_attribute, "breadcrumb": breadcrumb}
    templates.globals["_"] = gettext
    templates.filters |= {
        "commit_message": functools.partial(commit_message, translate),
        "person": functools.partial(person, translate),
        "audit_detail": functools.partial(audit_detail, translate),
    }
    templates.filters |= {"labelled": labelled, "linked": linked, "basename": posixpath.basename}
    templates.globals |= {"language": language, "citation": citation, "Role": Role}
    templates.globals |= {"reader_url": reader_url, "cited_url": cited_url}
    return templates


def typeset(block: Block, links: LinkResolver | None = None, marks: Sequence[Span] = ()) -> Markup:
    """Render a block as HTML. Its headings start at h2, since the page has the h1."""
    return Markup(to_html(block.text, block.elements, links, marks, top_heading=2))


def cells(block: Block, links: LinkResolver, marks: Sequence[Span]) -> Markup:
    """Render the cells of a table row as HTML, without the enclosing table."""
    return Markup(to_html(block.text, first_branch(block.elements)[1].children, links, marks))


def snippet(line: str, path: str, span: Span | None = None) -> Markup:
    """Render the line that contains a literal search match as HTML, with the match highlighted.

    If the match is inside markup, such as a link's URL, show the line's raw text instead.
    """
    marks = [(Utf16(line).index(span[0]), Utf16(line).index(span[1]))] if span else []
    elements = read_alone(line, format_of(path, in_script_book=False)).elements
    around = [element for element in first_branch(elements) if element.tag not in INLINE]
    nodes = around[-1].children if len(elements) == 1 else []
    runs = list(runs_in(nodes))
    if not all(any(run.start < stop and start < run.stop for run in runs) for start, stop in marks):
        nodes = [Run(0, len(line))]
    return Markup(to_html(line, nodes, marks=marks))


def opening(blocks: Sequence[Block]) -> str:
    """Return a scene's first words, as plain text."""
    words = " ".join(unwrap(block.prose[:OPENING_LENGTH]) for block in blocks[:5] if block.prose)
    return words if len(words) < OPENING_LENGTH else f"{words[:OPENING_LENGTH]}…"


def lang_attribute(text: str) -> Markup:
    """Return `lang="zh"` for mostly Chinese text, so browsers pick the right glyphs and breaks."""
    start = text[:80]
    return Markup(' lang="zh"' if 2 * sum(map(len, HAN_RUN.findall(start))) > len(start) else "")


def labelled(rows: Markup, headings: Sequence[str]) -> Markup:
    """Add a `data-label` attribute to each table cell, holding its column's heading.

    On a phone, these labels are shown instead of the table's header row.
    """
    labels = itertools.cycle([f'<td data-label="{escape(heading)}"' for heading in headings])
    return Markup(re.sub("<td", lambda _: next(labels), rows))


def linked(text: str, site: str) -> Markup:
    """Render a comment as HTML, turning its citations and paragraph URLs into links."""
    html, end = Markup(), 0
    for found in paragraph_links(text, site):
        link = Markup('<a href="{}">§{}</a>').format(found.url, found.paragraph)
        html, end = html + text[end : found.start] + link, found.stop
    return html + text[end:]
