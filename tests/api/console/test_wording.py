"""The console says everything in each of its languages."""

import re
from string import Formatter

import pytest
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir
from babel.messages.pofile import read_po

from api.console.language import LANGUAGES
from api.console.wording import OVERRIDES, ConsoleMessageFormatter, adapted_text, console_text
from services.errors import Message
from services.reasons import Reason
from tests.support.browsing import visitor_of
from tests.support.project import ROOT
from tests.support.waiting import until
from tests.support.words import fresh_word


def values_in(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def placeholders(text):
    """The ending of an English plural, `{count:s}`, has no place in a translation."""
    return {one for one in re.findall(r"%\(\w+\)s|\{[^}]*\}", str(text)) if not one.endswith(":s}")}


def test_every_reason_has_a_wording_that_quotes_only_its_values():
    assert [one for one in Reason if not console_text(one)] == []
    assert [one for one in Reason if values_in(console_text(one)) - values_in(one.value)] == []


def test_no_wording_in_the_console_is_meant_for_programs():
    for_programs = (
        r"\[\[|\]\]|\{(arg|field|setting|cause|token|commit)\b|`|--\w|\bcommit|\b[a-z]+[A-Z]"
    )
    assert [one for one in Reason if re.search(for_programs, console_text(one))] == []


def test_no_override_repeats_what_its_reason_already_says():
    assert [one for one, text in OVERRIDES.items() if adapted_text(one) == text] == []


@pytest.mark.parametrize(
    ("reason", "values", "for_programs", "in_the_console"),
    [
        (
            Reason.NO_FILE_AT_PATH,
            {"path": "a.md"},
            "There is no file at 'a.md'. Check the path.",
            "There is no file at “a.md”.",
        ),
        (
            Reason.IMPORT_TOO_LARGE,
            {"amount": 2**20 + 1, "limit": 2**20, "setting": "PASAJE_X"},
            "The import has 1,048,577 bytes, and the limit is 1,048,576 bytes (PASAJE_X). "
            "Import it in parts.",
            "The import has 1.1 MB, and the limit is 1 MB. Import it in parts.",
        ),
        (
            Reason.NO_CHANGES,
            {},
            "A commit needs at least one change.",
            "A revision needs at least one change.",
        ),
        (Reason.HIDDEN, {}, "left out: it is hidden", "It is hidden."),
        (Reason.IMAGES_DROPPED, {"count": 2000}, "2,000 images dropped", "2,000 images dropped."),
        (
            Reason.MUTATION_NEEDS_POST,
            {},
            "Send a mutation with POST.",
            "The request is not one that the server takes.",
        ),
    ],
)
def test_one_text_serves_programs_and_the_console(reason, values, for_programs, in_the_console):
    message = Message.of(reason, **values)
    assert str(message) == for_programs
    assert ConsoleMessageFormatter("en").format_message(message) == in_the_console


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_every_message_is_translated_with_the_same_placeholders(language):
    found = extract_from_dir(
        ROOT / "api/console",
        [("**.py", "python"), ("**.html", "jinja2")],
        keywords=DEFAULT_KEYWORDS | {"N_": None},
    )
    wanted = {message if isinstance(message, str) else message[0] for _, _, message, *_ in found}
    with (ROOT / f"api/console/locales/{language}.po").open("rb") as file:
        catalog = [message for message in read_po(file) if message.id]
    wanted |= set(map(console_text, Reason))
    assert {one.id[0] if one.pluralizable else one.id for one in catalog} == wanted
    for message in catalog:
        assert (bool(message.string), placeholders(message.string)) == (
            True,
            placeholders(message.id),
        )


@pytest.mark.parametrize(
    ("language", "button", "cause"),
    [
        (
            "en",
            "Upload",
            "There is nothing to import. old.doc: .doc is not supported. Save it as .docx.",
        ),
        (
            "es",
            "Subir",
            "No hay nada que importar. old.doc: .doc no se admite. Guárdalo como .docx.",
        ),
        ("zh", "上传", "没有可导入的内容。old.doc：不支持 .doc，请另存为 .docx。"),
    ],
)
def test_an_upload_of_a_doc_gives_the_services_cause(owner, team, language, button, cause):
    visitor = visitor_of(owner, **{"Accept-Language": language})
    page = visitor.get(f"/books/{owner.new_book(team)}/upload")
    assert page.press(button, files={"old.doc": b"Text."}).text("#refusal") == cause


def test_an_imports_report_is_in_spanish(owner, team):
    files = {
        "a.html": b"<p>Mar.<img src=a><img src=b>",
        "b.txt": "Él soñó con el faro.".encode("cp1252"),
        "c.doc": b"x",
    }
    page = visitor_of(owner, **{"Accept-Language": "es"}).get(
        f"/books/{owner.new_book(team)}/upload"
    )
    notes = page.press("Subir", files=files).text("td.wide")
    for note in ("Imágenes descartadas: 2.", "Leído como Windows-1252", ".doc no se admite."):
        assert note in notes


def test_a_limit_is_worded_with_its_size(owner, team):
    page = visitor_of(owner, **{"Accept-Language": "es"}).get(
        f"/books/{owner.new_book(team)}/upload"
    )
    refusal = page.press("Subir", files={"a.txt": b"a" * (10 * 2**20 + 1)}).text("#refusal")
    assert refusal == "«a.txt» ocupa 10,1 MB, y el límite es 10 MB. Divídelo en varios archivos."


def test_why_an_index_fails_is_in_spanish(owner, team, model):
    word, visitor = fresh_word(), visitor_of(owner, **{"Accept-Language": "es"})
    with model.refusing(503, when=lambda texts: word in texts):
        book = owner.new_book(team, {"a.md": word})
        said = until(lambda: visitor.get(f"/books/{book}").text(".progress .refusal"))
    assert said.endswith("El operador del servidor debería revisar el modelo.")
