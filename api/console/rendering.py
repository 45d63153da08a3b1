"""The templates' environment, and the filters that turn values into markup."""

import functools
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path

from babel.dates import format_date, format_datetime
from babel.numbers import format_decimal
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from api.console.language import translations
from models.teams import Role
from services.books.citations import citation
from services.text.characters import HAN_RUN, from_utf16

# No HTML, links or images: a book's text can style itself, and do nothing else.
EMPHASIS = MarkdownIt("zero").enable(["emphasis", "backticks", "escape"])
LONGEST_TO_STYLE = 20_000


@functools.cache
def environment(language: str) -> Environment:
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

    def day(value: date) -> str:
        return format_date(value, locale=language)

    def moment(value: datetime) -> str:
        return f"{day(value)}, {format_datetime(value, 'HH:mm', locale=language)} UTC"

    def number(value: float, pattern: str | None = None) -> str:
        return format_decimal(value, pattern, locale=language)

    templates.filters |= {"day": day, "moment": moment, "number": number}
    templates.filters |= {"marked": marked, "emphasised": emphasised, "script": script}
    templates.globals |= {"language": language, "citation": citation, "Role": Role}
    return templates


def marked(text: str, spans: Iterable[tuple[int, int]]) -> Markup:
    """The spans are in UTF-16 units, and in order."""
    parts, done = [], 0
    for span in spans:
        start, stop = (from_utf16(text, offset) for offset in span)
        parts.append(Markup("{}<mark>{}</mark>").format(text[done:start], text[start:stop]))
        done = stop
    return Markup().join([*parts, text[done:]])


def emphasised(text: str) -> Markup:
    return Markup(EMPHASIS.renderInline(text)) if len(text) < LONGEST_TO_STYLE else escape(text)


def script(text: str) -> Markup:
    """A `lang` attribute for Chinese, which needs it for its glyphs and line breaks."""
    start = text[:80]
    return Markup(' lang="zh"' if 2 * sum(map(len, HAN_RUN.findall(start))) > len(start) else "")
