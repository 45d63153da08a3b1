import os
import re
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from api.console.routes import ACTIONS
from models.identities import OWNER
from services.accounts.sessions import add_link
from services.jobs import MailKind
from tests.support.browsing import press, write
from tests.support.client import in_hours
from tests.support.installation import Installation
from tests.support.oauth import Connector
from tests.support.words import fresh_word, lines


@pytest.fixture(scope="module")
def pasaje(postgres, model):
    with Installation(postgres, model, chat_url=model.url) as pasaje:
        yield pasaje


CHAPTER = """# El regreso

El autobús dejó a Irene en el muelle a las seis. Lo *primero* que reconoció fue el olor a algas.

林澤港的霧很濃，船都停在岸邊。母親把沒有拆開的信放在櫃子裡，誰也不說話。

"""


def test_an_admin_uploads_a_knowledge_base_and_a_writer_finds_a_rule_but_not_the_marked_file(
    pasaje, model, owner, team, new_tab, tmp_path
):
    secret = fresh_word()
    (tmp_path / "house/deals").mkdir(parents=True)
    (tmp_path / "house/style.md").write_text("# Style\n\nWe spell out numbers under ten.")
    (tmp_path / "house/deals/fees.md").write_text(f"We spell out fees as {secret}.")
    (tmp_path / "house/cover.png").write_bytes(b"\x89PNG")

    admin = new_tab()
    admin.goto(f"/sign-in/{pasaje.run(pasaje.services.users.issue_link, owner.email)}")
    admin.get_by_role("button", name="Sign in").click()
    admin.get_by_role("link", name="Add a book").click()
    admin.get_by_label("Title").fill("House rules")
    admin.get_by_label("Knowledge base").check()
    press(admin, "Make the book")
    press(admin, "Upload")
    expect(admin.get_by_role("alert")).to_have_text(
        "There is nothing to import. Send at least one file."
    )
    admin.get_by_label("Or a folder").set_input_files(tmp_path / "house")
    admin.get_by_label("deals/fees.md").check()
    with model.holding("numbers"):
        press(admin, "Upload")
        expect(admin.get_by_role("row", name="deals/fees.md")).to_contain_text(
            "Confidential", timeout=30_000
        )
        expect(admin.get_by_role("row", name="cover.png")).to_contain_text("Left out")
        expect(admin.locator(".progress")).to_contain_text("Getting ready")
    expect(admin.locator(".progress")).to_have_text("Ready to search", timeout=30_000)
    admin.get_by_role("link", name="Members").click()
    admin.get_by_label("Email address").fill(f"{fresh_word()}@example.org")
    press(admin, "Make a link")

    writer = new_tab(permissions=["clipboard-read", "clipboard-write"])
    writer.goto(admin.locator(".notice code").inner_text())
    writer.get_by_label("Choose a password").fill("long enough")
    press(writer, "Join the team")
    writer.get_by_role("searchbox").fill("how do we spell out numbers or fees")
    writer.keyboard.press("Enter")
    expect(writer.locator(".hits .prose").first).to_have_text("We spell out numbers under ten.")
    assert "fees.md" not in writer.content()
    writer.get_by_role("link", name="style.md §2").click()
    press(writer, "Copy a link")
    assert writer.evaluate("navigator.clipboard.readText()").endswith("?from=1&at=2#p2")
    writer.go_back()
    writer.reload()
    assert owner.balance(team) == 998

    writer.get_by_role("searchbox").fill(f'"{secret}"')
    press(writer, "Search")
    expect(writer.locator(".empty")).to_contain_text("nowhere")
    assert model.texts_with(secret) == []


def test_the_editor_keeps_its_text_without_a_network_or_a_session(owner, team, new_tab):
    book = owner.new_book(team, {"a.md": "Fog."})
    tab = new_tab(owner)
    tab.goto(f"/books/{book}/files/{owner.file(book, 'a.md')['token']}/edit")
    write(tab, "Mine.")
    tab.context.set_offline(True)
    press(tab, "Save")
    expect(tab.get_by_role("alert")).to_contain_text("not saved")
    tab.context.set_offline(False)
    cookies = tab.context.cookies()
    tab.context.clear_cookies()
    with tab.expect_response(lambda response: response.status == 401):
        press(tab, "Save")
    tab.context.add_cookies(cookies)
    press(tab, "Save")
    expect(tab.get_by_role("status")).to_have_text("Saved.")
    assert owner.contents(book) == {"a.md": "Mine."}


def test_the_corkboard_keeps_what_is_typed_through_back_a_reload_and_a_second_tab(
    owner, team, new_tab
):
    book = owner.new_book(team, {"1.md": "Fog.", "2.md": "Sea."})
    tab, other = new_tab(owner), new_tab(owner)
    for one in (tab, other):
        one.goto(f"/books/{book}")
        one.get_by_role("link", name="Scenes").click()
    tab.get_by_label("Synopsis of 1.md §1").fill("First tab.")
    tab.get_by_role("button", name="Save the synopses").dblclick()
    expect(tab.get_by_role("status")).to_have_text("Saved.")
    tab.reload()
    tab.get_by_role("link", name="2.md §1").click()
    tab.go_back()
    expect(tab.get_by_label("Synopsis of 1.md §1")).to_have_value("First tab.")

    other.get_by_label("Synopsis of 1.md §1").fill("Second tab.")
    press(other, "Save the synopses")
    expect(other.locator(".synopsis")).to_have_text("First tab.")
    expect(other.get_by_label("Synopsis of 1.md §1")).to_have_value("Second tab.")
    press(other, "Save the synopses")
    expect(other.get_by_role("status")).to_have_text("Saved.")
    assert owner.described(book) == [("1.md", 1, 1, "Second tab.", False)]


def test_an_answer_is_paid_for_once_through_a_double_click_back_and_a_reload(
    owner, team, model, new_tab
):
    owner.indexed(owner.new_book(owner.allow_answers(team), {"a.md": "Fog. Boats leave at dawn."}))
    tab = new_tab(owner)
    tab.goto(f"/teams/{team}")
    tab.get_by_role("searchbox").fill(question := f"{fresh_word()} dawn")
    tab.get_by_role("button", name="Ask (10 credits)").dblclick()
    expect(tab.locator(".answer h2")).to_have_text("Covered")
    calls = sum(question in prompt for prompt in model.prompts)
    tab.get_by_role("link", name="a.md §1").click()
    expect(tab.locator(".chosen mark")).to_have_text("Fog. Boats leave at dawn")
    tab.go_back()
    tab.reload()
    expect(tab.locator(".answer h2")).to_have_text("Covered")
    expect(tab.locator(".waiting")).to_be_hidden()
    assert sum(question in prompt for prompt in model.prompts) == calls
    assert owner.ledger(team) == [1000, -10]


async def proof_link(db, user_id):
    async with db.transaction(OWNER) as tx:
        return await add_link(tx, user_id, MailKind.PROOF, was_mailed=True)


@pytest.fixture(scope="module")
def world(pasaje):
    owner = pasaje.user(is_operator=True)
    team = owner.new_team("Editorial Faro")
    owner.grant(team, 500, expiresAt=in_hours(240))
    files = {
        "1-regreso.md": CHAPTER + lines(100, "Y pasó el día"),
        "2-casa.md": "La casa.",
        "trato.md": "La cifra.",
    }
    book = owner.new_book(team, files, title="La marea baja")
    writer = owner.add(team, pasaje.user(), "WRITER")
    edited = files["1-regreso.md"].replace("las seis", "las siete")
    writer.write(book, {"1-regreso.md": edited}, baseCommit=writer.head(book))
    writer.comment(book, "1-regreso.md", "olor a algas", "¿Y el gasóleo?")
    thread, _ = writer.comment(book, "2-casa.md", "La casa", "¿Cuál?")
    writer.write(book, {"2-casa.md": "Otra vivienda."}, baseCommit=writer.head(book))
    writer.note(book, "Irene es zurda.")
    writer.describe(book, "1-regreso.md", 1, 3, "Irene vuelve al pueblo, sin avisar.")
    writer.put_names(book, {"name": "Irene", "aliases": ["la hija"]}, "día", "casa")
    owner.restrict(book, writer)
    owner.mark(owner.indexed(book), "trato.md")
    owner.file(book, "trato.md")
    for user in (owner, writer, writer):
        user.ask(book, "el olor")
    rules = owner.new_book(team, {"estilo.md": "# Estilo\n\nLos números, en letra."}, "KNOWLEDGE")
    owner.call("keepQuestions", teamToken=owner.allow_answers(team), days=7)
    owner.answer(owner.indexed(rules), "¿Se puede aparcar?")
    owner.ask(rules, "¿Cómo van los números?")
    secret = owner.invite(team, "new@example.org", "EDITOR")
    file = owner.file(book, "1-regreso.md")["token"]
    return owner, {
        "team": team,
        "book": book,
        "file": file,
        "commit": owner.head(book),
        "secret": secret,
        "thread": thread,
        "reset": pasaje.run(pasaje.services.links.issue_reset, owner.email),
        "proof": pasaje.run(proof_link, pasaje.services.links.db, owner.token),
        "group": owner.call("saveGroup", "... on Group { token }", teamToken=team, name="Lectoras")[
            "token"
        ],
        "consent": Connector(pasaje.url).authorize().headers["location"].partition("?")[2],
    }


def every_page(tab, tokens):
    """Goes to each in turn, and yields a name for it."""
    not_pages = ("/", "/sso", "callback", "download", "progress", ".csv", "{report}")
    queries = {"{file}": "?at=2", "replace": "?find=Irene&replacement=Inés"}
    queries |= {"name": "?name=Irene", "similar": "?at=2", "move": "?path=2-casa.md"}
    queries["consent"] = f"?{tokens['consent']}"
    for path in (
        one.path for one in ACTIONS if one.method == "GET" and not one.path.endswith(not_pages)
    ):
        secret = tokens.get(path.split("/")[1], tokens["secret"])
        url = path.format(**tokens | {"secret": secret})
        assert tab.goto(url + queries.get(path.rpartition("/")[2], "")).ok
        if path.endswith(("edit", "new")):
            tab.wait_for_selector(".cm-content")
        yield path
    tab.goto("/nowhere")
    yield "problem"
    tab.goto("/teams/{team}?by=words&query=el".format(**tokens))
    yield "literal"
    tab.check("[value=meaning]")
    tab.fill("[name=query]", "el olor a algas 林澤港的霧很濃")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    yield "semantic"
    with tab.expect_navigation():
        tab.click("[name=ask]")
    yield "answer"
    tab.goto("/books/{book}".format(**tokens))
    tab.click(".menu summary")
    yield "menu"
    with tab.expect_navigation():
        tab.click(".menu button")
    yield "confirmation"
    tab.goto("/teams/{team}/members".format(**tokens))
    tab.fill("[name=email]", "no address")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    yield "refused"
    tab.goto("/books/{book}/upload".format(**tokens))
    tab.set_input_files(
        "[multiple]", {"name": "nota.txt", "mimeType": "text/plain", "buffer": b"Llovi\xf3."}
    )
    tab.click("form.upload button")
    tab.wait_for_selector("table")
    yield "report"
    tab.goto("/books/{book}/files/{file}/edit?at=3".format(**tokens))
    tab.click("[name=preview][aria-pressed]")
    tab.wait_for_selector(".preview .text")
    yield "preview"


@pytest.mark.parametrize(
    ("width", "scheme", "locale"),
    [(1280, "light", "en"), (390, "dark", "es"), (390, "light", "zh")],
)
def test_no_page_has_a_serious_fault_of_accessibility_or_scrolls_sideways(
    world, new_tab, width, scheme, locale
):
    """With SCREENSHOTS set to a folder, it saves each page there."""
    owner, tokens = world
    tab = new_tab(
        owner, viewport={"width": width, "height": 800}, color_scheme=scheme, locale=locale
    )
    faults = []
    for name in every_page(tab, tokens):
        found = Axe().run(tab, options={"resultTypes": ["violations"]}).response["violations"]
        faults += [
            (name, fault["id"], fault["nodes"][0]["html"])
            for fault in found
            if fault["impact"] in ("serious", "critical")
        ]
        if tab.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((name, "too wide"))
        if folder := os.environ.get("SCREENSHOTS"):
            tab.screenshot(path=Path(folder) / f"{width}{re.sub(r'[^a-z]+', '-', f' {name}')}.png")
    assert faults == []


def test_an_upload_after_the_session_has_ended_keeps_its_files(owner, team, new_tab):
    book, tab = owner.new_book(team), new_tab(owner)
    tab.goto(f"/books/{book}/upload")
    tab.set_input_files("[multiple]", {"name": "a.md", "mimeType": "text/plain", "buffer": b"Sea."})
    tab.context.clear_cookies()
    press(tab, "Upload")
    expect(tab.get_by_role("alert")).to_contain_text("your files are still chosen")
    secret = owner.with_token(fullAccess=True).secret
    tab.context.add_cookies([{"name": "pasaje_session", "value": secret, "url": owner.url}])
    press(tab, "Upload")
    expect(tab.get_by_role("alert")).to_contain_text("Send it again")
    tab.get_by_role("button", name="Upload", exact=True).dblclick()
    expect(tab.get_by_role("heading", name="Imported")).to_be_focused(timeout=30_000)
    assert owner.contents(book) == {"a.md": "Sea."}


def test_the_graphql_page_runs_a_query_and_asks_no_other_host(owner, new_tab):
    tab, asked = new_tab(), []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto("/graphql")
    tab.get_by_label("Access token").fill(owner.secret)
    press(tab, "Run")
    expect(tab.get_by_role("status")).to_contain_text(owner.email)
    assert set(asked) == {f"{owner.url}/graphql"}
