"""Loads the console's translations from its .po catalogs."""

import functools
import io
from gettext import GNUTranslations, NullTranslations
from pathlib import Path

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from services.jobs import LANGUAGES


@functools.cache
def translations(language: str) -> NullTranslations:
    """Compile a language's catalog when it is first needed, so that there is no build step."""
    if language == LANGUAGES[0]:
        return NullTranslations()
    compiled = io.BytesIO()
    with (Path(__file__).with_name("locales") / f"{language}.po").open("rb") as catalog:
        write_mo(compiled, read_po(catalog))
    return GNUTranslations(io.BytesIO(compiled.getvalue()))


def N_(message: str) -> str:
    """Mark a message for extraction to the .po catalogs. It is translated later, when shown."""
    return message
