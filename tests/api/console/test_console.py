"""The console's rules and forms, over HTTP. The folder `browser` has what takes a browser."""

import csv
import io
import re

import pytest

from api.console.routes import ACTIONS
from api.language import preferred_language
from services.credits.ledger import Ledger
from services.errors import DatabaseUnavailable
from services.reasons import Reason
from tests.support.browsing import Visitor, visitor_of
from tests.support.client import User, in_hours
from tests.support.installation import Installation
from tests.support.oauth import Connector
from tests.support.project import ROOT
from tests.support.words import fresh_word, lines

HOSTILE = '<img src=x onerror="alert(1)">'
PASSWORD = "long enough"


@pytest.fixture
def book(owner, team):
    return owner.indexed(owner.new_book(team, {"a.md": "# Sea\r\n\r\nAna saw the fog. It lifted."}))


@pytest.fixture
def admin(owner):
    return visitor_of(owner)


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("es-MX,es;q=0.9,en;q=0.8", "es"),
        ("fr,en;q=0.5,es;q=0.7", "es"),
        ("zh-Hans-CN,zh;q=0.9,en;q=0.8", "zh"),
        ("es;q=0,fr", "en"),
        ("", "en"),
    ],
)
def test_the_browser_chooses_the_language(header, language):
    assert preferred_language(header) == language


def test_signing_in_keeps_the_address_explains_in_spanish_and_leads_back(pasaje, owner):
    owner.call("changePassword", newPassword=PASSWORD)
    visitor = Visitor(pasaje.url, **{"Accept-Language": "es"})
    page = visitor.get("/account").press("Iniciar", email=owner.email, password="wrong")
    assert (page.status, page.value("email"), page.value("password")) == (401, owner.email, "")
    assert page.text(".refusal") == "El correo o la contraseña no son correctos."
    page = page.press("Iniciar", password=PASSWORD)
    assert page.url.endswith("/account")
    assert (
        "HttpOnly; Max-Age=2592000; Path=/; SameSite=lax"
        in page.response.history[0].headers["set-cookie"]
    )
    secret = visitor.http.cookies["pasaje_session"]
    page.press("Cerrar")
    assert not User(pasaje.url, secret).is_signed_in


@pytest.mark.parametrize(
    "target", ["//elsewhere.example", "/\\elsewhere.example", "/\t/elsewhere.example"]
)
def test_signing_in_leads_to_no_other_site(pasaje, owner, target):
    owner.call("changePassword", newPassword=PASSWORD)
    visitor = Visitor(pasaje.url)
    page = visitor.get("/sign-in", params={"next": target})
    visitor.http.follow_redirects = False
    assert (
        page.press("Sign in", email=owner.email, password=PASSWORD).response.headers["location"]
        == "/"
    )


def test_a_link_signs_in_once_and_is_no_use_as_a_token(pasaje, owner, team):
    secret = pasaje.run(pasaje.services.users.issue_link, owner.email)
    assert User(pasaje.url, secret).team(team, "name") is None
    Visitor(pasaje.url).get(f"/sign-in/{secret}")  # As a chat app does, for a preview.
    assert Visitor(pasaje.url).get(f"/sign-in/{secret}").press("Sign in").url.endswith(team)
    for used in (secret, owner.secret):
        assert (
            "has been used" in Visitor(pasaje.url).get(f"/sign-in/{used}").press("Sign in").text()
        )


def filled(path, **tokens):
    return re.sub(r"\{(\w+)\}", lambda name: tokens.get(name[1], "xx_none"), path)


@pytest.fixture
def tokens(owner, team, book):
    return {
        "team": team,
        "book": book,
        "file": owner.file(book, "a.md")["token"],
        "commit": owner.head(book),
        "group": owner.call("saveGroup", "... on Group { token }", teamToken=team, name="A")[
            "token"
        ],
    }


def test_no_form_works_without_its_csrf_token_or_from_another_site(owner, admin, tokens):
    token = admin.get("/teams").html.select_one("[name=csrf]")["value"]
    asked = Connector(owner.url).authorize().headers["location"].partition("?")[2]
    for action in (action for action in ACTIONS if action.method == "POST"):
        url = filled(action.path, **tokens) + (f"?{asked}" if action.path == "/consent" else "")
        for data, site in (({"csrf": "wrong"}, "same-origin"), ({"csrf": token}, "cross-site")):
            response = admin.http.post(
                url, data=data | {"confirmed": ""}, headers={"Sec-Fetch-Site": site}
            )
            assert (url, response.status_code) in ((url, 403), (url, 404))
            assert response.status_code == 403 or "{secret}" in action.path
    assert admin.http.post("/graphql", json={"query": "{ viewer { email } }"}).json()["data"] == {
        "viewer": None
    }


def test_an_outsider_gets_nothing_from_any_page_or_form(pasaje, owner, tokens):
    outsider = visitor_of(pasaje.user())
    data = {"csrf": outsider.get("/teams").html.select_one("[name=csrf]")["value"], "confirmed": ""}
    for action in (one for one in ACTIONS if one.path.startswith(("/teams/", "/books/"))):
        response = outsider.http.request(action.method, filled(action.path, **tokens), data=data)
        assert (action.path, response.status_code) == (action.path, 404)
    assert owner.head(tokens["book"]) == tokens["commit"]


@pytest.mark.parametrize("junk", ["", "\0", "-9" * 20])
def test_junk_in_any_field_is_no_failure_of_the_server(admin, tokens, junk):
    templates = " ".join(
        path.read_text("utf-8") for path in (ROOT / "api/console/templates").iterdir()
    )
    names = {
        *re.findall(r'(?:field|check|hidden)\("(\w+)"', templates),
        "after",
        "at",
        "page",
        "file",
    }
    data = {
        **dict.fromkeys(names, junk),
        "csrf": admin.get("/teams").html.select_one("[name=csrf]")["value"],
    }
    for action in (action for action in ACTIONS if action.path != "/sign-out"):
        sent = {"params" if action.method == "GET" else "data": data}
        response = admin.http.request(action.method, filled(action.path, **tokens), **sent)
        assert (action.path, response.status_code < 500) == (action.path, True)


def test_titles_paths_and_text_stay_text_on_every_page_under_a_strict_policy(owner, admin):
    team = owner.new_team(HOSTILE)
    text = f"# {HOSTILE}\n\n[a](javascript:alert(1)) ![b](x) *{HOSTILE}*"
    book = owner.new_book(
        team, {f"{HOSTILE}.md": text, "b.md": ""}, title=HOSTILE, description=HOSTILE
    )
    thread, _ = owner.comment(book, f"{HOSTILE}.md", HOSTILE, HOSTILE, paragraph=1)
    owner.note(book, HOSTILE)
    owner.restrict(book)
    file = owner.file(book, f"{HOSTILE}.md")["token"]
    group = owner.call("saveGroup", "... on Group { token }", teamToken=team, name=HOSTILE)["token"]
    query = {
        "heading": HOSTILE,
        "query": HOSTILE,
        "by": "words",
        "find": "src",
        "replacement": HOSTILE,
        "at": 1,
        "path": f"{HOSTILE}.md",
    }
    for action in (one for one in ACTIONS if one.method == "GET" and not one.is_public):
        url = filled(
            action.path,
            team=team,
            book=book,
            file=file,
            commit=owner.head(book),
            group=group,
            thread=thread,
        )
        if not url.endswith(("download", "csv", "consent")) and not url.startswith(
            ("/proof", "/operator")
        ):
            page = admin.get(url, params=query)
            assert (url, page.status, page.html.select("img, [onerror], [href^=java]")) == (
                url,
                200,
                [],
            )
            assert page.response.headers["content-security-policy"].startswith("default-src 'none'")


def test_reloading_a_search_is_free_and_a_link_from_elsewhere_spends_nothing(
    owner, team, member, admin, book
):
    page = admin.get("/").press("Search", query="who saw the fog")
    assert (page.text(".hits > :first-child > .prose"), owner.balance(team)) == (
        "Ana saw the fog. It lifted.",
        998,
    )
    again = admin.get(page.url)
    assert again.text(".hits") == page.text(".hits")
    assert "This cost 2 credits, once." in again.text()
    assert admin.get(page.url.replace("fog", "sea")).text(".hits") == ""
    assert visitor_of(member("WRITER")).get(page.url).text(".hits") == ""
    assert owner.balance(team) == 998
    assert re.fullmatch(r"\[\[§2@fl_\w+:1\]\]", page.follow("a.md §2").text(".chosen code"))


def test_a_search_without_credits_keeps_the_question_and_exact_words_still_work(
    pasaje, owner, admin
):
    team = pasaje.team(owner, credits=0)
    owner.indexed(owner.new_book(team, {"a.md": "😀 Fog."}))
    page = admin.get(f"/teams/{team}").press("Search", query="fog", by="meaning")
    assert ("the team has fewer" in page.text(".refusal"), page.value("query")) == (True, "fog")
    assert page.press("Search", by="auto").text("mark") == "Fog"


def test_the_reader_pages_through_a_long_file_and_opens_at_a_paragraph(owner, team, admin):
    book = owner.new_book(team, {"1.txt": lines(250, "Line"), "2.txt": "End."})
    page = admin.get(f"/books/{book}").follow("1.txt").follow("Next page")
    assert page.text(".number").startswith("§101 | §102")
    assert admin.get(page.url.replace("page=2", "at=250")).follow("2.txt").text(".prose") == "End."


def test_a_draft_is_offered_again_and_goes_when_it_is_saved(owner, admin, book):
    editor = admin.get(f"/books/{book}").follow("a.md").follow("Edit")
    page = editor.press("Keep as a draft", content="Later.")
    assert page.value("content") == "Later."
    page.press("Save", newPath="b.md")
    assert (owner.contents(book), owner.listed(book, "drafts", "path")) == ({"b.md": "Later."}, [])


def test_saving_follows_a_rename_and_keeps_a_draft_that_the_page_never_showed(owner, admin, book):
    editor = admin.get(f"/books/{book}").follow("a.md").follow("Edit")
    editor.press("Keep as a draft", content="From another tab.")
    owner.commit(book, {"path": "a.md", "newPath": "b.md"})
    editor.press("Save", content="Mine.")
    assert owner.contents(book) == {"b.md": "Mine."}
    assert owner.listed(book, "drafts", "content") == [{"content": "From another tab."}]


def test_a_comment_on_text_that_has_just_gone_is_shown_again_beside_it(owner, admin, book):
    page = admin.get(f"/books/{book}").follow("a.md").follow("§2")
    owner.write(book, {"a.md": "# Sea"})
    page = page.press("Add the comment", body="Which fog?")
    assert (page.status, page.value("body")) == (409, "Which fog?")
    assert page.text(".chosen .prose") == "Ana saw the fog. It lifted."


def test_a_thread_longer_than_a_page_of_the_api_is_shown_whole(postgres, model):
    with Installation(postgres, model, with_worker=False, max_page_items=2) as pasaje:
        owner = pasaje.user()
        book = owner.new_book(pasaje.team(owner), {"a.md": "Fog."})
        page = visitor_of(owner).get(f"/books/{book}").follow("a.md").follow("§1")
        page = page.press("Add the comment", body="1").press("Reply", body="2")
        assert page.press("Reply", body="3").text(".remark p") == "1 | 2 | 3"


def test_a_ledger_longer_than_a_page_is_exported_whole(postgres, model):
    with Installation(postgres, model, with_worker=False, max_page_items=2) as pasaje:
        owner = pasaje.user()
        team = pasaje.team(owner)
        for amount in (1, 2, 3, 4):
            pasaje.operator.grant(team, amount)
        text = visitor_of(owner).http.get(f"/teams/{team}/credits.csv").text
    amounts = [row["amount"] for row in csv.DictReader(io.StringIO(text))]
    assert amounts == ["4", "3", "2", "1", "1000"]


def test_saving_a_cap_from_an_old_page_gives_back_no_role(owner, team, member, admin):
    other = member("ADMIN")
    old, new = (admin.get(f"/teams/{team}/members") for _ in range(2))
    new.press(f"Save: {other.email}", role="EDITOR")
    old.press(f"Save: {other.email}", weeklyCredits="7")
    members = owner.nodes(team, "members", "role weeklyCredits")
    assert {"role": "EDITOR", "weeklyCredits": 7} in members


@pytest.mark.parametrize(
    "typed", [{"role": "EDITOR", "weeklyCredits": "-1"}, {"role": "OWNER", "weeklyCredits": "7"}]
)
def test_a_role_and_a_cap_are_saved_together_or_not_at_all(owner, team, member, typed):
    admin, writer = member("ADMIN"), member("WRITER")
    page = visitor_of(admin).get(f"/teams/{team}/members").press(f"Save: {writer.email}", **typed)
    assert page.status in (400, 403)
    members = owner.nodes(team, "members", "role weeklyCredits")
    assert {"role": "WRITER", "weeklyCredits": None} in members


def test_a_grant_whose_answer_was_lost_is_not_made_twice(pasaje, owner, team, monkeypatch):
    grant = Ledger.grant

    async def losing_the_answer(*arguments):
        await grant(*arguments)
        raise DatabaseUnavailable(Reason.DATABASE_UNAVAILABLE)

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "grant", losing_the_answer)
        page = visitor_of(pasaje.operator).get("/operator")
        page = page.press("Grant", in_outage=True, teamToken=team, amount="5")
    page.press("Grant")
    assert owner.ledger(team) == [1000, 5]


def test_replacing_is_previewed_shown_as_a_diff_and_restored(owner, admin, book):
    before = owner.contents(book)
    preview = admin.get(f"/books/{book}/replace").press("Preview", find="Ana", replacement="Inés")
    assert (preview.text("ins"), owner.contents(book)) == ("Inés", before)
    diff = preview.press("Replace 1 occurrence")
    assert (diff.text("del"), diff.text("ins")) == ("Ana", "Inés")
    question = diff.follow("History").press("Restore")
    assert owner.contents(book) != before
    question.press("Restore")
    assert owner.contents(book) == before


def test_restoring_from_a_files_versions_leaves_other_files_alone(owner, admin, book):
    before = owner.contents(book)
    owner.write(book, {"a.md": "Changed.", "b.md": "Added."})
    admin.get(f"/books/{book}").follow("a.md").follow("Versions").press("Restore").press("Restore")
    assert owner.contents(book) == {**before, "b.md": "Added."}


def test_an_editor_comments_in_the_reader(member, book):
    page = visitor_of(member("EDITOR")).get(f"/books/{book}").follow("a.md").follow("§2")
    page = page.press("Add the comment", quote="mist", body="Which fog?")
    assert "does not have the quoted text" in page.text(".field .refusal")
    assert page.value("body") == "Which fog?"
    page = page.press("Add the comment", quote="").press("Reply", body="That one.").press("Resolve")
    assert page.text(".thread summary") == "Resolved Ana saw the fog. It lifted."
    assert page.text(".remark p") == "Which fog? | That one."


def test_marking_asks_first_and_one_page_says_who_has_read(owner, team, member, admin, book):
    question = admin.get(f"/books/{book}").press("Make confidential")
    assert not owner.file(book, "a.md", selection="confidential")["confidential"]
    reader = question.press("Make it confidential").follow("a.md")
    assert f"{owner.email}Once, on" in admin.get(f"/teams/{team}/confidential").text("td")
    writer = visitor_of(member("WRITER"))
    for url in (
        reader.url,
        f"{reader.url}/edit",
        f"/teams/{team}/confidential",
        f"/teams/{team}/audit",
    ):
        assert (writer.get(url).status, "fog" in writer.get(url).text()) == (403, False)
    assert "confidential" in admin.get(f"/books/{book}/history").follow("Made the book").text()
    log = admin.get(f"/teams/{team}/audit").press("Filter", action="file.read")
    assert log.text("td").endswith(f"UTC | {owner.email} | Read a confidential file | Book · a.md")


def test_a_broken_upload_is_named_beside_the_field(owner, admin, book):
    page = admin.get(f"/books/{book}/upload").press(
        "Upload", {"a.docx": b"PK\3\4", "b.md": b"Fine."}
    )
    assert "a.docx" in page.text("form .refusal")
    assert list(owner.contents(book)) == ["a.md"]


def test_members_are_invited_capped_given_books_and_removed(pasaje, owner, team, admin, book):
    guest = pasaje.user()
    page = admin.get(f"/teams/{team}/members").press("Make a link", email="no address")
    assert (page.value("email"), page.html.select_one("[aria-invalid]")["name"]) == (
        "no address",
        "email",
    )
    link = page.press("Make a link", email=guest.email).text(".notice code")
    assert "Sign in to accept" in Visitor(pasaje.url).get(link).text()
    visitor_of(guest).get(link).press("Join")
    admin.get(f"/teams/{team}/members").press(
        f"Save: {guest.email}", role="EDITOR", weeklyCredits="7"
    )
    assert {"role": "EDITOR", "weeklyCredits": 7} in owner.nodes(
        team, "members", "role weeklyCredits"
    )
    admin.get(f"/books/{book}/settings").press("Save", restricted="on", userTokens=guest.token)
    page = admin.get(f"/teams/{team}/members")
    assert f"Owners and admins, {guest.email}" in page.text()
    assert "last owner" in page.press("Leave").press("Leave the team").text(".refusal")
    page.press("Remove").press("Remove")
    assert guest.team(team, "name") is None


def test_an_operator_grants_once_and_the_csv_holds_no_formula(pasaje, owner, team, admin):
    form = visitor_of(pasaje.operator).get("/operator")
    for _ in range(2):
        form.press("Grant", teamToken=team, amount="5", expiresAt=in_hours(48)[:10])
    owner.ask(owner.indexed(owner.new_book(team, {"a.md": "Fog."}, title='=HYPERLINK("x")')), "fog")
    page = admin.get(f"/teams/{team}/credits")
    assert (page.text(".balance"), "3 expire on" in page.text()) == ("1,003", True)
    assert page.text("rect title").endswith(f"{owner.email}: 2")
    rows = list(csv.DictReader(io.StringIO(admin.http.get(f"{page.url}.csv").text)))
    assert [(row["amount"], row["book"]) for row in rows] == [
        ("-2", '\'=HYPERLINK("x")'),
        ("5", ""),
        ("1000", ""),
    ]


def test_a_new_token_is_shown_once_in_a_configuration_and_can_be_revoked(pasaje, admin, book):
    name = fresh_word()
    page = admin.get("/tokens").press(
        "Make the token", name=name, fullAccess="read", bookTokens=book
    )
    secret, configuration, _ = page.text(".notice code").split(" | ")
    assert f'"url": "{pasaje.url}/mcp"' in configuration
    assert f"Bearer {secret}" in configuration
    assert secret not in admin.get("/tokens").text()
    page.press(f"Revoke: {name}").press("Revoke")
    assert not User(pasaje.url, secret).is_signed_in
