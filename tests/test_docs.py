import re
from urllib.parse import unquote

import pytest

from pasaje.settings import Settings
from services.text.paragraphs import RULE_VERSION
from tests.support.installation import Installation
from tests.support.project import ROOT

DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))


def page(name):
    return (DOCS / name).read_text("utf-8")


def without_code_blocks(path):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", path.read_text("utf-8"))


def relative_links(path):
    prose = re.sub(r"`[^`]*`", "", without_code_blocks(path))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if not re.match(r"\w+:", link)]


def anchors(path):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", without_code_blocks(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, source):
    name, _, anchor = unquote(link).partition("#")
    target = source.parent / name if name else source
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    with Installation(postgres, model, chat_url=model.url) as pasaje:
        yield pasaje


@pytest.mark.parametrize(
    "name",
    [
        "api/graphql.md",
        "using/answers.md",
        "using/names.md",
        "using/writing.md",
        "using/importing.md",
        "using/scenes.md",
    ],
)
def test_every_graphql_example_runs(owner, team, name):
    book = owner.new_book(owner.allow_answers(team), {"a.md": "Rain."})
    variables = {"book": book, "team": team, "file": owner.file(book, "a.md")["token"]}
    examples = re.findall(r"```graphql\n((?:query|mutation).*?)```", page(name), re.DOTALL)
    assert examples
    for example in examples:
        (result,) = owner.query(example, **variables).values()
        assert result
        assert "code" not in result


def test_every_setting_is_documented():
    text = "".join(path.read_text("utf-8") for path in MANUAL)
    assert [name for name in Settings.model_fields if f"PASAJE_{name.upper()}" not in text] == []


def test_the_documented_paragraph_rule_is_the_one_in_use():
    assert f"This is version {RULE_VERSION}." in page("api/text.md")


def test_every_relative_link_and_anchor_resolves():
    broken = [
        f"{path.relative_to(ROOT)}: {link}"
        for path in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]
        for link in relative_links(path)
        if not resolves(link, path)
    ]
    assert broken == []
