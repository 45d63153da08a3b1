"""Every branch of every template is rendered, with the values that the real pages are given."""

import traceback
from datetime import date

import pytest
from jinja2 import DictLoader

from api.console.context import Context
from api.console.forms import FormRefill
from api.console.rendering import environment
from api.console.routes import ACTIONS
from models.identities import OWNER
from services.accounts.sessions import add_link
from services.jobs import MailKind
from tests.support.branches import EveryBranch
from tests.support.browsing import Visitor, visitor_of
from tests.support.client import in_hours
from tests.support.installation import Installation
from tests.support.oauth import Connector

ECHO = "Irene came back to the harbour, and the smell of seaweed met her on the quay. " * 3
CHAPTER = f"""---
status: draft
tags: [sea]
---
# The return

{ECHO}

| Boat | Hour |
|---|---|
| Gull | Six |

## The house

So Marta said, and Marta left, and Marta came back.

Then Marta waited.
"""
SKILL = "---\nname: cut\ndescription: Shorten a scene.\n---\nCut the adverbs."
NOT_PAGES = ("/sso", "callback", "download", ".csv", "{report}")
QUERIES = {
    "{file}": "at=2",
    "similar": "at=3",
    "replace": "find=Irene&replacement=Ines",
    "name": "name=Irene",
    "move": "path=2.md",
    "{team}": "by=words&query=Irene",
}


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    with Installation(postgres, model, chat_url=model.url) as pasaje:
        yield pasaje


@pytest.fixture
def owner(pasaje):
    return pasaje.user(is_operator=True)


def ending(text):
    return CHAPTER.replace("Then Marta waited.", text)


async def proof_link(db, user_id):
    async with db.transaction(OWNER) as tx:
        return await add_link(tx, user_id, MailKind.PROOF, was_mailed=True)


def fill_team(pasaje, owner, writer, team):
    """Gives the team some of everything, and returns what the pages' paths need."""
    owner.grant(team, 500, expiresAt=in_hours(240))
    owner.call("keepQuestions", teamToken=owner.allow_answers(team), days=7)
    files = {
        "1.md": CHAPTER,
        "2.md": f"Again. {ECHO}",
        "deals/fee.md": "Ten.",
        "deals/rights.md": "All.",
    }
    book = owner.new_book(team, files | {"gone.md": "Gone."})
    first = owner.head(book)
    thread, _ = writer.comment(book, "gone.md", "Gone")
    writer.describe(book, "gone.md", 1, 1)
    owner.delete(book, "gone.md")
    writer.comment(book, "1.md", "Marta left")
    writer.comment(book, "1.md", "Then Marta waited.")
    writer.note(book)
    writer.describe(book, "1.md", 2, 3)
    writer.put_names(book, {"name": "Irene", "aliases": ["the daughter"]}, "harbour")
    owner.restrict(book, writer)
    owner.mark(book, "deals/fee.md")
    owner.file(book, "deals/fee.md")
    writer.write(book, {"1.md": ending("All slept.")}, baseCommit=writer.head(book))
    for path in ("1.md", "new.md"):
        owner.save_draft(book, path, "A draft.")
    owner.ask(owner.indexed(book), "the smell")
    rules = owner.new_book(
        team, {"style.md": "Spell out numbers.", "skills/cut/SKILL.md": SKILL}, "KNOWLEDGE"
    )
    owner.answer(owner.indexed(rules), "Where can I park?")
    owner.ask(rules, "How are numbers written?")
    owner.with_token(bookTokens=[book])
    group = owner.call("saveGroup", "... on Group { token }", teamToken=team, name="Readers")
    return {
        "team": team,
        "book": book,
        "file": owner.file(book, "1.md")["token"],
        "commit": owner.head(book),
        "first": first,
        "thread": thread,
        "group": group["token"],
        "secret": owner.invite(team, "new@example.org", "EDITOR"),
        "reset": pasaje.run(pasaje.services.links.issue_reset, owner.email),
        "proof": pasaje.run(proof_link, pasaje.db, owner.token),
    }


def visit_every_page(pasaje, owner, writer, tokens):
    visitor = visitor_of(owner)

    def get(path):
        return visitor.get(path.format(**tokens))

    get("/teams/{team}/knowledge").press("Add the rule", title="Length", body="Be brief.")
    get("/teams/{team}/knowledge").press("Record", title="Place", body="It is a harbour.")
    consent = Connector(pasaje.url).authorize().headers["location"].partition("?")[2]
    queries = QUERIES | {"consent": consent}
    for path in (one.path for one in ACTIONS if one.method == "GET"):
        if not path.endswith(NOT_PAGES):
            secret = tokens.get(path.split("/")[1], tokens["secret"])
            query = queries.get(path.rpartition("/")[2], "")
            assert get(f"{path.replace('{secret}', secret)}?{query}").status == 200, path
    Visitor(pasaje.url).get("/sign-in")
    get("/nowhere")
    get("/books/{book}").follow("new.md")
    get("/books/{book}/replace?name=Irene&old=Irene&new=Ines&old=the+daughter&new=")
    get("/books/{book}/files/{file}?commit={first}&at=2")
    get("/teams/{team}").press("Search", query="the smell", by="meaning", book=tokens["book"])
    get("/teams/{team}").press("Ask", query="the smell of seaweed")
    members = get("/teams/{team}/members")
    members.press("Invite them all", people="one@example.org\nno address")
    get("/books/{book}").press("Make confidential", confidential="")
    get("/books/{book}/upload").press("Upload", files={"3.md": b"Rain.", "a.png": b"\x89PNG"})
    editor = get("/books/{book}/files/{file}/edit")
    editor.press("Preview", content=CHAPTER)
    board, other = get("/books/{book}/scenes"), get("/books/{book}/scenes")
    board.press("Save the synopses", text1="Mine.")
    other.press("Save the synopses", text1="Theirs.")
    writer.write(tokens["book"], {"1.md": ending("Nobody came.")})
    editor.press("Save", content=ending("It rained."))
    get("/books/{book}/upload").press("Upload", files={"1.md": ending("It snowed.").encode()})
    visitor_of(writer).get(f"/books/{tokens['book']}/move?path=deals/").press("Save", name="sales")


@pytest.fixture
def pages(pasaje, owner, team, member, monkeypatch, converting_here):
    """The name and the values of each template that the console rendered."""
    rendered, render = [], Context.render

    def recording(context, template, **values):
        refill = FormRefill(context.request.url.path, context.form, context.refusal)
        common = {"context": context, "refill": refill, "notice": None}
        rendered.append((f"{template}.html", common | values))
        return render(context, template, **values)

    monkeypatch.setattr(Context, "render", recording)
    writer = member("WRITER")
    visit_every_page(pasaje, owner, writer, fill_team(pasaje, owner, writer, team))
    return rendered


def faults_in(templates, pages):
    faults = set()
    for name, values in pages:
        try:
            templates.render(name, values)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f"{one.filename}:{one.lineno}" for one in frames if ".html" in one.filename]
            faults.add(f"{lines[-1] if lines else name}: {error!r}")
    return "\n".join(sorted(faults))


def every_branch(source=None):
    """Of the console's templates, or of a page.html with this source."""
    fresh = environment.__wrapped__("en")
    if source:
        fresh.loader = DictLoader({"page.html": source})
    return EveryBranch(fresh)


def test_every_branch_of_every_template_renders(pages):
    templates = every_branch()
    faults = faults_in(templates, pages)
    assert not faults, faults
    assert templates.unreached() == []


@pytest.mark.parametrize(
    "branch",
    [
        "{% if false %}{{ X }}{% endif %}",
        "{% if true %}{% elif X %}{% endif %}",
        "{% if true %}{% elif false %}{{ X }}{% endif %}",
        "{% if true %}{% else %}{{ X }}{% endif %}",
        "{% for one in [] %}{{ one.anything }}{{ X }}{% endfor %}",
        "{% for one in [1] if false %}{{ X }}{% endfor %}",
        "{% for one in [1] %}{% else %}{{ X }}{% endfor %}",
        "{{ X if false }}",
        "{{ 1 if true else X }}",
        "{{ nothing and nothing.anything and X }}",
        "{{ true or X }}",
    ],
)
@pytest.mark.parametrize("mistake", ["today.yaer", "todya", "today | dya", "today | worded", "f()"])
def test_a_mistake_is_found_in_an_arm_that_is_not_taken(branch, mistake):
    pages = [("page.html", {"today": date(2026, 1, 1), "nothing": None})]
    assert not faults_in(every_branch(branch.replace("X", "(today | day)")), pages)
    assert faults_in(every_branch(branch.replace("X", f"({mistake})")), pages)


def test_a_macro_that_nothing_calls_is_listed():
    templates = every_branch("{% macro idle() %}{% endmacro %}")
    templates.render("page.html", {})
    assert templates.unreached() == ["page.html:1 macro idle #0"]
