from playwright.sync_api import expect

from tests.support.browsing import press


def test_a_writer_chooses_paragraph_by_paragraph_and_loses_nothing_committed_meanwhile(
    owner, team, new_tab
):
    book = owner.new_book(team, {"a.md": "Ana woke.\n\nThe fog came.\n\nShe left.\n\nNight fell."})
    tab = new_tab(owner)
    tab.goto(f"/books/{book}/files/{owner.file(book, 'a.md')['token']}/edit")
    tab.fill("textarea", "Ana rose.\n\nThe rain came.\n\nShe ran.\n\nNight fell.")
    theirs = "Ana slept.\n\nThe sun came.\n\nShe stayed.\n\nNight fell."
    owner.write(book, {"a.md": theirs})
    press(tab, "Save")
    for number, side in enumerate(("Mine", "Theirs", "Both"), 1):
        tab.get_by_role("group", name=f"§{number}").get_by_label(side).check()
    owner.write(book, {"a.md": theirs.replace("Night", "Dusk")})
    tab.get_by_role("button", name="Save", exact=True).dblclick()
    expect(tab.get_by_role("status")).to_contain_text("together with")
    expected = "Ana rose.\n\nThe sun came.\n\nShe stayed.\n\nShe ran.\n\nDusk fell."
    assert owner.contents(book) == {"a.md": expected}


def test_a_comment_lands_on_the_second_of_two_equal_phrases(owner, team, new_tab):
    book = owner.new_book(team, {"a.md": "The fog came, and the fog stayed."})
    tab = new_tab(owner)
    tab.goto(f"/books/{book}/files/{owner.file(book, 'a.md')['token']}?at=1")
    tab.get_by_text("Comment on this paragraph").click()
    select = "({ firstChild: text }) => getSelection().setBaseAndExtent(text, 22, text, 25)"
    tab.locator(".chosen > .prose > p").evaluate(select)
    expect(tab.get_by_label("Which words")).to_have_value("fog")
    tab.get_by_role("textbox", name="Comment").fill("Again?")
    press(tab, "Add the comment")
    expect(tab.locator(".remark")).to_contain_text("Again?")
    assert owner.listed(book, "threads", "anchor { start }") == [{"anchor": {"start": 22}}]


def test_text_that_comes_back_with_back_is_merged_from_where_it_began(owner, team, new_tab):
    book = owner.new_book(team, {"a.md": "Ana woke.\n\nFog came."})
    tab = new_tab(owner)
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.goto(f"/books/{book}/files/{owner.file(book, 'a.md')['token']}/edit")
    tab.fill("textarea", "Ana rose.\n\nFog came.")
    tab.get_by_role("link", name="Cancel").click()
    expect(tab.locator("article")).to_be_visible()
    owner.write(book, {"a.md": "Ana woke.\n\nRain came."})
    tab.go_back()
    expect(tab.locator("textarea")).to_have_value("Ana rose.\n\nFog came.")
    press(tab, "Save")
    expect(tab.get_by_role("status")).to_contain_text("together with")
    assert owner.contents(book) == {"a.md": "Ana rose.\n\nRain came."}


def test_two_folders_are_both_kept_and_a_conflict_is_settled_with_the_files_still_chosen(
    owner, team, new_tab, tmp_path
):
    book, tab = owner.new_book(team), new_tab(owner)

    def upload(folder, text):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "01.md").write_text(text)
        tab.goto(f"/books/{book}/upload")
        tab.set_input_files("[webkitdirectory]", tmp_path / folder)
        tab.get_by_role("button", name="Upload", exact=True).dblclick()
        tab.wait_for_selector("table, #refusal")

    upload("Part One", "The fog came.")
    upload("Part Two", "Night fell.")
    owner.write(book, {"01.md": "The sun came."})
    upload("Part One", "The rain came.")
    tab.get_by_label("Take what the upload has").check()
    press(tab, "Upload")
    expect(tab.get_by_role("heading", name="Imported")).to_be_visible()
    assert owner.contents(book) == {"01.md": "The rain came.", "Part Two/01.md": "Night fell."}
