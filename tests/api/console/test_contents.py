"""A book as its table of contents, with its comments and its history."""

import pytest

from tests.support.browsing import visitor_of

FILES = {"one/1.md": "# Fog\n\nThe fog came in.", "one/2.md": "# Año\n\nRain.", "z.md": "# End"}


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, FILES)


def reader(owner, book, path="one/1.md"):
    return f"/books/{book}/files/{owner.file(book, path)['token']}"


def test_titles_lead_in_their_folders_and_can_be_searched_and_sorted(owner, book):
    visitor = visitor_of(owner)
    assert (
        visitor.get(f"/books/{book}").text(".chapters h2, .chapters .title")
        == "one | Fog | Año | End"
    )
    assert visitor.get(f"/books/{book}?find=ANO").text(".chapters .title") == "Año"
    assert visitor.get(f"/books/{book}?order=title").text(".chapters .title") == "Año | End | Fog"
    assert visitor.get(f"/books/{book}?order=longest").text(".chapters .title").startswith("Fog")


def test_a_file_and_a_folder_are_renamed_and_moved_whatever_was_edited_meanwhile(owner, book):
    visitor = visitor_of(owner)
    form = visitor.get(f"/books/{book}/move?path=z.md")
    owner.write(book, {"z.md": "# Last"})
    form.press("Save", name="3. End", folder="one/")
    visitor.get(f"/books/{book}/move?path=one/").press("Save", name="Part I")
    assert list(owner.contents(book)) == ["Part I/1.md", "Part I/2.md", "Part I/3. End.md"]
    assert owner.contents(book)["Part I/3. End.md"] == "# Last"
    history = visitor_of(owner, **{"Accept-Language": "es"}).get(f"/books/{book}/history")
    assert "Movió one/ a Part I/" in history.text()
    found = history.visitor.get(f"/books/{book}/history?find=movio z")
    assert found.text(".rows a:first-child").startswith("Movió z.md a one/3. End.md | Exportar")


def test_an_open_comment_shows_what_was_said_and_opens_after_its_file_is_deleted(owner, book):
    owner.comment(book, "one/1.md", "fog came", "Which fog?")
    owner.delete(book, "one/1.md")
    page = visitor_of(owner).get(f"/books/{book}")
    assert f"Which fog?{owner.email}" in page.text(".rows .remark")
    thread = page.follow("one/1.md").press("Reply", body="The old one.")
    assert thread.text(".remark > p") == "Which fog? | The old one."


def test_the_contents_read_nothing_of_a_confidential_file(owner, team, book):
    owner.comment(book, "one/1.md", "fog came", "Which fog?")
    owner.mark(book, "one/1.md")
    visitor = visitor_of(owner)
    assert "fog" not in visitor.get(f"/books/{book}").text().lower()
    assert "fog" not in visitor.get(f"/books/{book}/comments").text().lower()
    assert not visitor.get(f"/teams/{team}/audit?action=file.read").html.select("tbody tr")


@pytest.mark.parametrize("copied", [".buttons [data-copy]", ".citation [data-copy]"])
def test_what_is_copied_is_a_link_in_a_comment_and_opens_free_from_the_search_box(
    owner, team, book, copied
):
    visitor = visitor_of(owner)
    page = visitor.get(f"{reader(owner, book)}?at=2")
    text = page.html.select_one(copied)["data-copy"]
    note = visitor.get(f"/books/{book}").press("Add the note", body=f"<b>See {text}.")
    assert note.text(".remark > p") == "<b>See §2."
    found = visitor.get(f"/teams/{team}").press("Search", query=text)
    for opened in (note.follow("§2"), found):
        assert opened.text(".chosen > .prose") == "The fog came in."
    assert owner.balance(team) == 1000


@pytest.mark.parametrize(
    ("typed", "cost"), [("Fog", 0), ('"fog came in"', 0), ("mist", 2), ("when the fog came", 2)]
)
def test_one_box_takes_names_and_quotations_as_exact_words(owner, team, book, typed, cost):
    page = visitor_of(owner).get(f"/teams/{team}?book={owner.indexed(book)}")
    page = page.press("Search", query=typed)
    assert (owner.balance(team), "into the book" in page.text(".position")) == (1000 - cost, True)
    if not cost:
        assert page.text(".source .title").startswith("Fog")
        page.press("Search by meaning instead")
        assert owner.balance(team) == 998


def test_a_chapter_is_chosen_by_its_title_and_holds_for_exact_words(owner, team, book):
    page = visitor_of(owner).get(f"/teams/{team}?book={book}")
    assert "Año (one/2.md)" in page.text("[name=beforePath] option")
    page = page.press("Search", query='"in"', beforePath="one/2.md")
    assert page.text(".source .path") == "one/1.md §2"


def test_an_earlier_version_has_its_date_and_a_way_to_the_present(owner, book):
    first, url = owner.head(book), reader(owner, book)
    owner.write(book, {"one/1.md": "Sun."})
    page = visitor_of(owner).get(f"{url}?commit={first}")
    assert "UTC" in page.text(".earlier")
    assert page.follow("as it is now").text(".prose") == "Sun."


def test_a_file_is_restored_under_another_name_if_its_own_is_taken(owner, book):
    owner.delete(book, "z.md")
    owner.write(book, {"z.md": "New."})
    page = visitor_of(owner).get(f"/books/{book}/deleted").press("Restore")
    page.press("Restore", newPath="one/1.md").press("Restore", newPath="old.md")
    assert owner.contents(book) == FILES | {"z.md": "New.", "old.md": "# End"}


def test_an_imports_report_is_still_there_after_a_reload_and_only_for_its_browser(owner, book):
    visitor = visitor_of(owner)
    page = visitor.get(f"/books/{book}/upload").press("Upload", files={"a.md": b"A.", "b.png": b""})
    assert "b.png" in visitor.get(page.url).text()
    assert "b.png" not in visitor_of(owner.with_token(fullAccess=True)).get(page.url).text()


def test_a_writer_is_offered_no_form_that_would_be_refused(owner, team, member):
    rules = owner.new_book(team, {"rules/a.md": "---\nlevel: mandatory\n---\nNo."}, "KNOWLEDGE")
    visitor, url = visitor_of(member("WRITER")), reader(owner, rules, "rules/a.md")
    for page in (visitor.get(url), visitor.get(f"/books/{rules}")):
        assert not page.html.select("[href*='/edit'], [href*=move], [action$=delete], [formaction]")
    assert [visitor.get(one).status for one in (f"{url}/edit", "/operator")] == [403, 403]


def test_a_used_reset_link_is_refused_at_once(pasaje):
    user = pasaje.user()
    url = f"/reset/{pasaje.run(pasaje.services.links.issue_reset, user.email)}"
    visitor_of(user).get(url).press("Change the password", password="long enough")
    assert not visitor_of(user).get(url).html.select("[name=password]")


def test_the_audit_log_and_the_ledger_name_things_in_spanish(owner, team, book, member):
    writer = member("WRITER")
    writer.call("createAccessToken", name="Portátil", readOnly=True)
    writer.ask(owner.indexed(book), "fog")
    visitor_of(writer).get("/account").press("Delete", email=writer.email)
    owner.mark(book, "z.md")
    visitor = visitor_of(owner, **{"Accept-Language": "es"})
    log = visitor.get(f"/teams/{team}/audit").text("tbody")
    assert "Portátil · una cuenta eliminada, Lee" in log
    assert f"{owner.book(book, 'title')['title']} · z.md" in log
    assert not any(word in log for word in ("WRITER", " as ", "deleted.invalid", "read-only"))
    ledger = visitor.get(f"/teams/{team}/credits.csv").response.text
    assert '"saldo"' in ledger
    assert '"Búsqueda",-2,998,"una cuenta eliminada"' in ledger
    cells = visitor.get(f"/teams/{team}/credits").html.select("tbody td")
    assert [cell["data-label"] for cell in cells[3:5]] == ["Créditos", "Saldo"]


def test_a_list_with_a_member_a_repeat_and_a_bad_line_gets_a_result_for_each(owner, team):
    people = ["Email", owner.email, "new@example.org", "NEW@example.org", "no address"]
    page = visitor_of(owner).get(f"/teams/{team}/members")
    page = page.press("Invite them all", people="\n".join(people))
    assert [bool(row.select(".refusal")) for row in page.html.select(".rows li")][-4:] == [
        *(True, False, True, True)
    ]
    assert owner.nodes(team, "invitations", "email") == [{"email": "new@example.org"}]
