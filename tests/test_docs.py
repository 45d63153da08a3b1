import re

import pytest

from pasaje.settings import Settings
from services.text.paragraphs import RULE_VERSION
from tests.support.installation import Installation
from tests.support.project import ROOT

DOCS = ROOT / "docs"


def page(name):
    return (DOCS / name).read_text("utf-8")


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    with Installation(postgres, model, chat_url=model.url) as pasaje:
        yield pasaje


@pytest.mark.parametrize(
    "name", ["api.md", "answers.md", "names.md", "writing.md", "importing.md", "scenes.md"]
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
    text = page("running.md") + page("limits.md")
    assert [name for name in Settings.model_fields if f"PASAJE_{name.upper()}" not in text] == []


def test_the_documented_paragraph_rule_is_the_one_in_use():
    assert f"This is version {RULE_VERSION}." in page("text.md")
