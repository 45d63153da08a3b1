"""Each form refused, sent twice, and sent from a stale page. A new one fails until it has a row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import expect

from api.console.routes import ACTIONS
from pasaje.http import listen, local_url
from tests.support.browsing import write, written
from tests.support.client import HTTP
from tests.support.installation import Installation
from tests.support.mailbox import Mailbox
from tests.support.oauth import Connector
from tests.support.words import fresh_word

PASSWORD = "long enough"
BOOK, READER = "/books/{book}", "/books/{book}/files/{file}?at=1"
EDITOR, MEMBERS = "/books/{book}/files/{file}/edit", "/teams/{team}/members"
KNOWLEDGE, GROUPS = "/teams/{team}/knowledge", "/teams/{team}/groups"
TABLES = """users passwords teams memberships invitations books book_members commits drafts notes
    threads comments synopses auto_synopses ledger_entries groups allowances
    question_keeping questions names""".split()  # noqa: SIM905
SET_BY_THE_WORKER = (  # In its own time.
    "{mailed_hash, mail_status, mail_failure, due_at, served_at, busy_until, resume_after}"
)


class World(dict):
    """Tokens by name, each made when a form first needs it."""

    def __init__(self, pasaje, model):
        self.pasaje, self.model, self.owner = pasaje, model, pasaje.user(is_operator=True)
        self["team"] = pasaje.team(self.owner)
        self["book"] = self.owner.new_book(self["team"], {"a.md": "Fog."})
        self["commit"] = self.write("Fog came.")
        self["file"] = self.owner.file(self["book"], "a.md")["token"]
        self["email"], self["new_email"] = self.owner.email, f"{fresh_word()}@example.org"

    def __missing__(self, name):
        owner, team, book = self.owner, self["team"], self["book"]
        if name in ("thread", "comment"):
            self["thread"], self["comment"] = owner.comment(book, "a.md", "Fog")
        elif name in ("invitation", "secret"):
            values = {"teamToken": team, "email": self["new_email"], "role": "EDITOR"}
            made = owner.call("createInvitation", "... on Invitation { token secret }", **values)
            self["invitation"], self["secret"] = made.values()
        elif name == "refused_invitation":
            self.pasaje.mailbox.refusals[self["new_email"]] = "550 5.1.1 No such mailbox"
            self[name] = self["invitation"]
        elif name == "link":
            self[name] = self.pasaje.run(self.pasaje.services.users.issue_link, owner.email)
        elif name == "consent":
            connector = Connector(self.pasaje.url, redirect_uris=[f"{self.pasaje.url}/account"])
            self[name] = connector.authorize().headers["location"]
        elif name in ("rule", "memory"):
            mutation = "createRule" if name == "rule" else "proposeMemory"
            selection = "... on KnowledgeEntry { file { token } }"
            made = owner.call(mutation, selection, teamToken=team, title="A", text="B.")
            self[name] = made["file"]["token"]
        elif name == "reset":
            self[name] = self.pasaje.run(self.pasaje.services.links.issue_reset, owner.email)
        elif name == "proof":
            owner.query("mutation { requestAddressProof { __typename } }")
            self[name] = self.pasaje.mailbox.secret_to(owner.email)
        elif name == "group":
            self[name] = owner.call(
                "saveGroup", "... on Group { token }", teamToken=team, name="A"
            )["token"]
        elif name == "question":
            self.keep_questions()
            selection = "... on SemanticHits { questionToken }"
            values = {"teamToken": team, "bookKinds": ["KNOWLEDGE"], "query": "parking"}
            self[name] = owner.call("semanticSearch", selection, **values)["questionToken"]
        elif name == "other_email":
            self[name] = self.pasaje.user().email
        elif name == "user":
            self.member = owner.add(team, self.pasaje.user(), "WRITER")
            self[name] = self.member.token
        else:
            self[name] = owner.note(book) if name == "note" else owner.with_token().access_token
        return self[name]

    def write(self, text="Theirs.", path="a.md"):
        return self.owner.write(self["book"], {path: text})

    def write_as_a_colleague(self):
        colleague = self.owner.add(self["team"], self.pasaje.user(), "WRITER")
        colleague.write(self["book"], {"n.md": "Theirs."})

    def draft(self):
        self.owner.save_draft(self["book"], "a.md", fresh_word())

    def cut_a_described_scene(self):
        self.write("Rain.", "cut.md")
        self.owner.describe(self["book"], "cut.md", 1, 1)
        self.owner.delete(self["book"], "cut.md")

    def have_a_paragraph_refused(self):
        word = fresh_word()
        with self.model.refusing(400, lambda texts: word in str(texts)):
            self.write(word)
            self.owner.indexed(self["book"])

    def keep_questions(self):
        self.owner.indexed(self.owner.new_book(self["team"], {"a.md": "No parking."}, "KNOWLEDGE"))
        self.owner.call("keepQuestions", teamToken=self["team"], days=7)

    def state(self):
        row = f"(to_jsonb(one) - '{SET_BY_THE_WORKER}'::text[])::text"
        rows = (f"SELECT array_agg({row} ORDER BY {row}) FROM {name} one" for name in TABLES)
        tokens = "SELECT array_agg(id ORDER BY id) FROM access_tokens"
        return self.pasaje.sql(" UNION ALL ".join([*rows, tokens]))


@dataclass
class Form:
    page: str
    typed: dict = field(default_factory=dict)
    meanwhile: Callable | None = None  # What makes its page stale. Most forms replace nothing.
    prepare: Callable = lambda world: None
    lead_up: Callable = lambda tab: None
    button: str = "button"
    signed_in: bool = True
    action: str | None = None  # Where the route's own names would give other tokens.


def upload(text):
    return {"name": "n.md", "mimeType": "text/plain", "buffer": text.encode()}


def ask(tab):
    tab.fill("[name=query]", "Is there parking?")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")


FORMS = {
    "/sign-in": Form("/sign-in", {"email": "{email}", "password": PASSWORD}, prepare=lambda w: w.owner.call("changePassword", newPassword=PASSWORD), signed_in=False),
    "/sign-up": Form("/sign-in", {"email": "{new_email}", "password": PASSWORD}, signed_in=False),
    "/sign-in/{secret}": Form("/sign-in/{link}", action="/sign-in/{link}", signed_in=False),
    "/sign-out": Form("/account"),
    "/reset": Form("/reset", {"email": "{new_email}"}, signed_in=False),
    "/reset/{secret}": Form("/reset/{reset}", {"password": PASSWORD}, action="/reset/{reset}", signed_in=False),
    "/account/proof": Form("/account"),
    "/proof/{secret}": Form("/proof/{proof}", action="/proof/{proof}"),
    "/account/delete": Form("/account", {"email": "{email}"}, prepare=lambda w: w.owner.call("deleteTeam", teamToken=w["team"])),
    "/operator/accounts": Form("/operator", {"email": "{other_email}"}),
    "/operator/allowance": Form("/operator", {"teamToken": "{team}", "credits": "5"}),
    "/teams/{team}/credits/warning": Form("/teams/{team}/credits", {"warnBelow": "5"}),
    "/teams/{team}/invitation-list": Form(MEMBERS, {"people": "{new_email}"}, lead_up=lambda tab: tab.click("summary")),
    "/teams/{team}/sso": Form(MEMBERS, {}, lambda w: w.owner.call("setSingleSignOn", teamToken=w["team"], required=True)),
    "/teams/{team}/groups": Form(GROUPS, {"name": "Mine"}),
    "/teams/{team}/groups/{group}": Form(f"{GROUPS}/{{group}}", {"name": "Mine"}, lambda w: w.owner.call("saveGroup", teamToken=w["team"], groupToken=w["group"], name="Theirs")),
    "/teams/{team}/groups/{group}/delete": Form(GROUPS),
    "/teams/{team}/gaps": Form("/teams/{team}/gaps", {"days": "5"}, lambda w: w.owner.call("keepQuestions", teamToken=w["team"], days=9)),
    "/teams/{team}/gaps/{question}/check": Form("/teams/{team}/gaps"),
    "/teams/{team}/gaps/{question}/confirm": Form("/teams/{team}/gaps"),
    "/teams/{team}/gaps/{question}/dismiss": Form("/teams/{team}/gaps"),
    "/teams/{team}/answers": Form(MEMBERS),
    "/teams/{team}/unanswered": Form("/teams/{team}", prepare=World.keep_questions, lead_up=ask),
    "/books/{book}/files/{file}/purge": Form("/books/{book}/files/{file}/purge", {"path": "a.md"}),
    "/consent": Form("{consent}"),
    "/account/name": Form("/account", {"displayName": "Irene"}),
    "/teams/{team}/knowledge/rules": Form(KNOWLEDGE, {"title": "Mine", "body": "Mine."}),
    "/teams/{team}/knowledge/memories": Form(KNOWLEDGE, {"title": "Mine", "body": "Mine."}),
    "/teams/{team}/knowledge/rules/{file}": Form(KNOWLEDGE, {}, lambda w: w.owner.call("setRule", fileToken=w["rule"], retired=True), action=f"{KNOWLEDGE}/rules/{{rule}}"),
    "/teams/{team}/knowledge/memories/{file}": Form(KNOWLEDGE, {}, lambda w: w.owner.call("acceptMemory", fileToken=w["memory"]), action=f"{KNOWLEDGE}/memories/{{memory}}"),
    "/invitations/{secret}": Form("/invitations/{secret}", {"password": PASSWORD}, signed_in=False),
    "/account/password": Form("/account", {"newPassword": PASSWORD}),
    "/teams": Form("/teams", {"name": "Mine"}),
    "/teams/{team}/name": Form(MEMBERS, {"name": "Mine"}, lambda w: w.owner.call("renameTeam", teamToken=w["team"], name="Theirs")),
    "/teams/{team}/delete": Form(MEMBERS),
    "/teams/{team}": Form("/teams/{team}", {"query": "fog"}),
    "/teams/{team}/books": Form("/teams/{team}/books", {"title": "Mine"}),
    "/teams/{team}/invitations": Form(MEMBERS, {"email": "{new_email}"}),
    "/teams/{team}/invitations/{invitation}/resend": Form(MEMBERS, action="/teams/{team}/invitations/{refused_invitation}/resend"),
    "/teams/{team}/invitations/{invitation}/revoke": Form(MEMBERS),
    "/teams/{team}/members/{user}": Form(MEMBERS, {"weeklyCredits": "5"}, lambda w: w.owner.set_cap(w["team"], w.member, 9)),
    "/teams/{team}/members/{user}/remove": Form(MEMBERS),
    "/teams/{team}/credits": Form("/teams/{team}/credits", {"amount": "5"}),
    "/operator": Form("/operator", {"teamToken": "{team}", "amount": "5"}),
    "/tokens": Form("/tokens", {"name": "Mine"}),
    "/tokens/{token}/revoke": Form("/tokens"),
    "/books/{book}/progress": Form(BOOK, prepare=World.have_a_paragraph_refused),
    "/books/{book}/notes": Form(BOOK, {"body": "Mine."}),
    "/books/{book}/notes/{note}/delete": Form(BOOK),
    "/books/{book}/title": Form(f"{BOOK}/settings", {"title": "Mine"}, lambda w: w.owner.call("renameBook", bookToken=w["book"], title="Theirs")),
    "/books/{book}/access": Form(f"{BOOK}/settings", {}, lambda w: w.owner.restrict(w["book"])),
    "/books/{book}/delete": Form(f"{BOOK}/settings"),
    "/books/{book}/upload": Form(f"{BOOK}/upload", {}, World.write_as_a_colleague, lead_up=lambda tab: tab.set_input_files("[multiple]", upload("Mine."))),
    "/books/{book}/new": Form(f"{BOOK}/new", {"path": "n.md", "content": "Mine."}, lambda w: w.write(path="n.md")),
    "/books/{book}/replace": Form(f"{BOOK}/replace?find=Fog&replacement=Sun", {"replacement": "Sun"}, World.write, button="[name=apply]"),
    "/books/{book}/name": Form(f"{BOOK}/name?name=Fog", {"aliases": "Mist"}, lambda w: w.owner.put_names(w["book"], {"name": "Fog", "aliases": ["Haze"]}), prepare=lambda w: w.owner.put_names(w["book"], "Fog")),
    "/books/{book}/name/remove": Form(f"{BOOK}/name?name=Fog", prepare=lambda w: w.owner.put_names(w["book"], "Fog")),
    "/books/{book}/suggested-names": Form(f"{BOOK}/suggested-names", prepare=lambda w: w.write("So Ana came. " * 3), lead_up=lambda tab: tab.check("[name=chosen]")),
    "/books/{book}/scenes": Form(f"{BOOK}/scenes", {"text0": "Mine."}, lambda w: w.owner.describe(w["book"], "a.md", 1, 1)),
    "/books/{book}/scenes/remove": Form(f"{BOOK}/scenes", prepare=World.cut_a_described_scene),
    "/books/{book}/scenes/automatic": Form(f"{BOOK}/scenes", prepare=lambda w: w.owner.describe(w["book"], "a.md", 1, 1)),
    "/books/{book}/commits/{commit}/restore": Form(f"{BOOK}/history", {}, World.write, prepare=lambda w: w.write("Later.")),
    "/books/{book}/commits/{commit}/undo": Form(f"{BOOK}/commits/{{commit}}", {}, World.write),
    "/books/{book}/files/{file}/edit": Form(EDITOR, {"content": "Mine.", "message": "Why"}, World.write),
    "/books/{book}/files/{file}/draft/discard": Form(EDITOR, {}, World.draft, prepare=World.draft),
    "/books/{book}/files/{file}/delete": Form(READER, {}, World.write, lead_up=lambda tab: tab.click(".menu summary")),
    "/books/{book}/files/{file}/confidential": Form("/teams/{team}/confidential", prepare=lambda w: w.owner.mark(w["book"], "a.md")),
    "/books/{book}/move": Form(f"{BOOK}/move?path=a.md", {"name": "n.md"}, lambda w: w.write(path="n.md")),
    "/books/{book}/files/{file}/threads": Form(READER, {"quote": "Fog", "body": "Mine."}, lead_up=lambda tab: tab.click(".beside summary")),
    "/books/{book}/files/{file}/threads/{thread}": Form(READER, {"body": "Mine."}),
    "/books/{book}/files/{file}/threads/{thread}/resolved": Form(READER),
    "/books/{book}/files/{file}/comments/{comment}/delete": Form(READER),
}  # fmt: skip


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    listener = listen("127.0.0.1", 0)
    settings = {"public_url": local_url(listener), "open_sign_up": True, "chat_url": model.url}
    settings |= {"oidc_issuer": model.url, "oidc_client_id": "never asked"}
    with (
        Mailbox() as mailbox,
        Installation(postgres, model, listener=listener, **settings, **mailbox.settings) as pasaje,
    ):
        pasaje.mailbox = mailbox
        yield pasaje


class Filled:
    """A form in a tab, ready to be sent."""

    def __init__(self, world, new_tab, path):
        self.row, self.action = FORMS[path], (FORMS[path].action or path).format_map(world)
        self.row.prepare(world)
        self.tab = tab = new_tab(world.owner if self.row.signed_in else None)
        tab.goto(self.row.page.format_map(world))
        self.row.lead_up(tab)
        self.form = tab.locator(f"form[action='{self.action}'], form[action^='{self.action}#']")
        self.typed = {name: text.format_map(world) for name, text in self.row.typed.items()}
        for name, text in self.typed.items():
            if name == "content":
                write(tab, text)
            else:
                self.form.locator(f"[name={name}]").fill(text)

    def send(self):
        """And confirms it, if that is asked. Returns once the answer is on the page."""
        self.tab.evaluate("document.body.classList.add('left')")
        self.form.locator(self.row.button).first.click()
        self.tab.wait_for_selector("body:not(.left) main, #refusal")
        if (confirm := self.tab.locator("[name=confirmed]")).count():
            with self.tab.expect_navigation():
                confirm.click()

    def expect_its_text(self):
        for name, text in self.typed.items():
            if name == "content":
                assert written(self.tab) == text
            elif "password" not in name.lower():
                expect(self.form.locator(f"[name={name}]")).to_have_value(text)


@pytest.fixture
def world(pasaje, model):
    return World(pasaje, model)


def test_every_form_has_a_row():
    assert FORMS.keys() == {action.path for action in ACTIONS if action.method == "POST"}


@pytest.mark.parametrize("path", [path for path, row in FORMS.items() if row.typed])
def test_a_refused_form_keeps_what_was_typed(world, new_tab, path):
    filled = Filled(world, new_tab, path)
    before = world.state()
    filled.form.locator("[name=csrf]").evaluate("field => field.value = 'of another session'")
    filled.send()
    expect(filled.tab.locator("#refusal")).to_contain_text("Send it again")
    filled.expect_its_text()
    assert world.state() == before


@pytest.mark.parametrize("path", FORMS)
def test_a_form_that_is_sent_twice_acts_once_and_shows_no_error(world, new_tab, path):
    filled, answers = Filled(world, new_tab, path), []

    def twice(route):
        """As a double click does: the browser shows only the second answer."""
        request = route.request
        if request.method == "POST":
            sent = {"content": request.post_data_buffer, "headers": request.all_headers()}
            for _ in range(2):
                answer = HTTP.post(request.url, **sent)
                answers.append((answer.status_code, answer.headers.get("location"), world.state()))
        route.continue_()

    filled.tab.route(re.compile(re.escape(filled.action) + r"(\?.*)?$"), twice)
    filled.send()
    assert filled.tab.locator("#refusal").count() == 0
    assert answers[-1] == answers[-2]
    assert answers[-1][0] in (200, 303)


@pytest.mark.parametrize("path", [path for path, row in FORMS.items() if row.meanwhile])
def test_a_form_from_a_stale_page_conflicts_and_keeps_what_was_typed(world, new_tab, path):
    filled, statuses = Filled(world, new_tab, path), []
    filled.row.meanwhile(world)
    before = world.state()
    filled.tab.on("response", lambda response: statuses.append(response.status))
    filled.send()
    expect(filled.tab.locator("#refusal")).to_be_visible()
    filled.expect_its_text()
    assert (409 in statuses, world.state()) == (True, before)
