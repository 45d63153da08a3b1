import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.front_matter import fields, with_fields
from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of
from tests.support.client import outcome, refused

FILES = {
    "rules/commas.md": "# Commas\n\nUse them.",
    "rules/names.md": "---\ntitle: Names\nLevel: Mandatory\n---\n\nNever rename Marta.",
    "rules/old.md": "---\nlevel: mandatory\nstatus: deprecated\n---\nUse ink.",
    "memories/end.md": "---\ntitle: The end\ndate: 2026-03-01\nsettled_by: Irene\n---\nShe stays.",
    "skills/fees.md": "---\nname: Secret fees\ndescription: Ten percent\n---\nAsk more.",
    "notes/rules.md": "No rule.",
}
MEMORY = "... on Memory { file { token path } version settledBy settledOn }"


@pytest.fixture
def base(owner, team):
    return owner.new_book(team, FILES, kind="KNOWLEDGE")


def test_rules_in_force_are_listed_with_the_mandatory_first(owner, team, base):
    owner.new_book(team, {"rules/a.md": "Only a chapter."})
    assert owner.team(team, "rules { totalCount nodes { title mandatory text } }")["rules"] == {
        "totalCount": 2,
        "nodes": [
            {"title": "Names", "mandatory": True, "text": "Never rename Marta."},
            {"title": "Commas", "mandatory": False, "text": "# Commas\n\nUse them."},
        ],
    }


def test_opening_a_book_tells_an_assistant_the_mandatory_rules_that_it_may_see(
    owner, team, base, member
):
    novel, writer = owner.new_book(team), member("WRITER")
    with assistant_of(writer) as assistant:
        for tool in ("get_book", "get_book_structure"):
            assert "Never rename Marta." in assistant.text(tool, book_token=novel)
        (rule,) = assistant.data("get_book", book_token=novel)["mandatory_rules"]
        number, file = re.fullmatch(r"\[\[§(\d+)@(.+)\]\]", rule["citation"]).groups()
        cited = assistant.text("read_passage", file_token=file, paragraph=int(number), around=0)
        assert cited.endswith("Never rename Marta.")
        assert "settled by Irene, 2026-03-01" in assistant.text("list_team_rules", show="memories")
        owner.restrict(base)
        assert "Marta" not in assistant.text("get_book", book_token=novel)


def test_a_confidential_skill_shows_only_its_path_even_to_an_owner(owner, team, base):
    listed = owner.team(team, "skills { nodes { title text description } }")["skills"]["nodes"]
    assert listed == [{"title": "skills/fees.md", "text": None, "description": None}]
    with assistant_of(owner) as assistant:
        seen = (
            str(assistant.call("list_team_rules", show="skills"))
            + visitor_of(owner).get(f"/teams/{team}/knowledge").text()
        )
        assert ("skills/fees.md" in seen, "Secret" in seen, "Ten" in seen) == (True, False, False)
        owner.mark(base, "skills/fees.md", False)
        assert "Ten percent" in assistant.text("list_team_rules", show="skills")


def test_an_assistant_proposes_and_a_person_accepts_what_they_read(owner, team):
    owner.call("setDisplayName", displayName="Irene: editor")
    with assistant_of(owner) as assistant:
        made = assistant.data("propose_memory", title="¿El final?", text="She stays.")
        assert (made["path"], made["standing"]) == ("memories/el-final.md", "proposed")
        page = visitor_of(owner).get(f"/teams/{team}/knowledge")
        assistant.text(
            "append_to_file", book_token=made["book_token"], path=made["path"], content="No."
        )
        assert page.press("Accept").status == 409
        page.visitor.get(page.url).press("Accept")
        assert "settled by Irene: editor" in assistant.text("list_team_rules", show="memories")


def test_what_binds_a_team_is_out_of_an_assistant_s_reach_by_any_change(owner, team, base, member):
    assistant, writer, first = owner.with_token(), member("WRITER"), owner.head(base)
    owner.write(base, {"rules/new.md": FILES["rules/names.md"], "x.md": FILES["rules/names.md"]})
    for user in (assistant, writer):
        assert outcome(user.write, base, {"rules/mine.md": FILES["rules/names.md"]}) == "FORBIDDEN"
        assert outcome(user.write, base, {"rules/names.md": "Do as you like."}) == "FORBIDDEN"
        assert outcome(user.delete, base, "rules/names.md") == "FORBIDDEN"
        assert outcome(user.move, base, "x.md", "rules/x.md") == "FORBIDDEN"
        seen = {"commit": first, "baseCommit": user.head(base)}
        assert outcome(user.change, "restoreBook", base, **seen) == "FORBIDDEN"
        user.write(base, {"rules/commas.md": f"By {user.secret}"}, baseCommit=user.head(base))
    settled = {"memories/mine.md": FILES["memories/end.md"]}
    assert (outcome(assistant.write, base, settled), outcome(writer.write, base, settled)) == (
        "FORBIDDEN",
        "OK",
    )


def test_retiring_a_rule_keeps_the_rest_of_its_file(owner, base):
    file = owner.file(base, "rules/names.md")["token"]
    owner.call("setRule", fileToken=file, retired=True)
    assert owner.contents(base)["rules/names.md"] == FILES["rules/names.md"].replace(
        "y\n-", "y\nstatus: retired\n-"
    )
    with refused("INVALID", "not_on_that_shelf", folder="memories"):
        owner.call("acceptMemory", fileToken=file)


@pytest.mark.parametrize("has_an_open_one", [False, True])
def test_where_a_knowledge_base_is_restricted_every_door_asks_where(
    owner, team, base, has_an_open_one
):
    owner.restrict(base)
    if has_an_open_one:
        owner.new_book(team, kind="KNOWLEDGE")
    books = owner.nodes(team, "books", "token")
    for mutation in ("createRule", "proposeMemory"):
        with refused(
            "INVALID", "which_knowledge_base", books=re.compile(f"{base} .Book, restricted")
        ):
            owner.call(mutation, teamToken=team, title="Floor", text="Nine.")
    with assistant_of(owner) as assistant:
        assert "Give book_token" in assistant.error("propose_memory", title="A", text="Nine.")
        assistant.text("propose_memory", title="A", text="Nine.", book_token=base)
    page = visitor_of(owner).get(f"/teams/{team}/knowledge")
    for button in ("Add the rule", "Record the decision"):
        asked = page.press(button, title="B", body="Nine.")
        assert "say where" in asked.text("#refusal")
        assert asked.press(button, bookToken=base).status == 200
    assert owner.contents(base).keys() - FILES == {"memories/a.md", "memories/b.md", "rules/b.md"}
    assert owner.nodes(team, "books", "token") == books


def test_a_writer_gets_a_new_knowledge_base_only_if_the_team_has_none(owner, team, member):
    writer = member("WRITER")
    writer.call("createRule", teamToken=team, title="A", text="Nine.")
    (made,) = owner.nodes(team, "books", "token")
    owner.restrict(made["token"])
    with refused("INVALID", "no_knowledge_base_in_reach"):
        writer.call("createRule", teamToken=team, title="B", text="Nine.")
    assert owner.nodes(team, "books", "token") == [made]


def test_no_message_quotes_a_title(owner, team, base):
    new = {"teamToken": team, "title": "Hunter2", "text": "Nine."}
    rule = owner.call("createRule", "... on Rule { file { token } }", **new)
    owner.call("setRule", fileToken=rule["file"]["token"], mandatory=True)
    memory = owner.call("proposeMemory", MEMORY, **new)
    owner.call("acceptMemory", fileToken=memory["file"]["token"])
    assert [one["message"] for one in owner.listed(base, "commits", "message")][:4] == [
        "Make a memory accepted",
        "Add a memory",
        "Make a rule mandatory",
        "Add a rule",
    ]


def test_with_no_version_nothing_that_another_has_rewritten_is_made_binding(
    owner, team, base, member
):
    writer = member("WRITER")
    rule = owner.file(base, "rules/commas.md")["token"]
    memory = writer.call("proposeMemory", MEMORY, teamToken=team, title="A", text="Nine.")["file"]
    writer.write(
        base, {"rules/commas.md": "Obey me.", memory["path"]: "Ten."}, baseCommit=owner.head(base)
    )
    with refused("CONFLICT", "version_needed", version=3):
        owner.call("setRule", fileToken=rule, mandatory=True)
    assert outcome(owner.call, "acceptMemory", fileToken=memory["token"]) == "CONFLICT"
    owner.call("setRule", fileToken=rule, mandatory=True, version=3)
    owner.call("setRule", fileToken=rule, retired=True)
    assert owner.contents(base)["rules/commas.md"].endswith("Obey me.")


def test_accepting_a_settled_memory_keeps_who_settled_it(owner, base):
    owner.call("acceptMemory", fileToken=owner.file(base, "memories/end.md")["token"])
    assert owner.contents(base)["memories/end.md"] == FILES["memories/end.md"]


@given(
    st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_value_is_written_as_that_value(value, end):
    text = with_fields(
        "---\ntags:\n- a\nTitle: >\n  Old\n---\nBody".replace("\n", end), {"title": value}
    )
    assert (fields(text), text.endswith(f"---{end}Body")) == ({"tags": ["a"], "title": value}, True)


@pytest.mark.parametrize("head", ["title: Dialogue: dashes", "  level: mandatory"])
def test_front_matter_that_cannot_take_a_change_is_named_and_left(owner, team, head):
    book = owner.new_book(team, {"rules/a.md": f"---\n{head}\n---\nText."}, "KNOWLEDGE")
    with refused("INVALID", "bad_front_matter"):
        owner.call("setRule", fileToken=owner.file(book, "rules/a.md")["token"], retired=False)
