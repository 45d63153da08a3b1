from playwright.sync_api import expect

from tests.support.browsing import press, write, written


def test_a_writer_chooses_paragraph_by_paragraph_and_loses_nothing_committed_meanwhile(
    owner, team, new_tab
):
    book = owner.new_book(team, {"a.md": "Ana woke.\n\nThe fog came.\n\nShe left.\n\nNight fell."})
    tab = new_tab(owner)
    tab.goto(f"/books/{book}/files/{owner.file(book, 'a.md')['token']}/edit")
    write(tab, "Ana rose.\n\nThe rain came.\n\nShe ran.\n\nNight fell.")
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
    write(tab, "Ana rose.\n\nFog came.")
    tab.get_by_role("link", name="Cancel").click()
    expect(tab.locator("article")).to_be_visible()
    owner.write(book, {"a.md": "Ana woke.\n\nRain came."})
    tab.go_back()
    assert written(tab) == "Ana rose.\n\nFog came."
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


def test_the_editor_keeps_the_writers_place_and_previews_as_the_reader_does(owner, team, new_tab):
    book = owner.new_book(team, {"a.md": "\n\n".join(f"Line {n}." for n in range(1, 201))})
    tab, reader = new_tab(owner), f"/books/{book}/files/{owner.file(book, 'a.md')['token']}"
    tab.goto(f"{reader}?at=120#p120")
    tab.get_by_role("link", name="Edit from here").click()
    expect(tab.locator(".cm-content")).to_be_focused()
    tab.keyboard.type("*Late* ")
    tab.keyboard.press("ControlOrMeta+s")
    expect(tab.get_by_role("status")).to_contain_text("draft is saved")
    expect(tab.locator(".cm-line", has_text="Late")).to_be_in_viewport()
    tab.keyboard.type("now ")
    press(tab, "Preview")
    expect(tab.locator(".preview .chosen em")).to_be_in_viewport()
    colleague = new_tab(owner)
    colleague.goto(reader)
    expect(colleague.get_by_role("link", name="Go on writing")).to_be_visible()
    press(tab, "Save")
    expect(tab.locator(".chosen > .prose")).to_have_text("Late now Line 120.")
    expect(tab.locator(".paragraph.chosen")).to_be_in_viewport()


def test_selected_words_offer_a_comment(owner, team, new_tab):
    book = owner.new_book(team, {"a.md": "The fog came, and the fog stayed."})
    tab = new_tab(owner)
    tab.goto(f"/books/{book}/files/{owner.file(book, 'a.md')['token']}")
    select = "({ firstChild: text }) => getSelection().setBaseAndExtent(text, 22, text, 25)"
    tab.locator(".prose > p").evaluate(select)
    tab.get_by_role("link", name="Comment", exact=True).click()
    tab.get_by_role("textbox", name="Comment").fill("Again?")
    press(tab, "Add the comment")
    expect(tab.locator(".remark")).to_contain_text("Again?")
    assert owner.listed(book, "threads", "anchor { start }") == [{"anchor": {"start": 22}}]


def test_a_file_is_renamed_by_keyboard_alone(owner, team, new_tab):
    book, tab = owner.new_book(team, {"a.md": "# Fog"}), new_tab(owner)
    tab.goto(f"/books/{book}")
    tab.get_by_role("link", name="Fog").focus()
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):
        tab.keyboard.press(key)
    tab.get_by_label("File name").fill("b.md")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    assert list(owner.contents(book)) == ["b.md"]


def test_saving_one_member_keeps_the_search_and_another_rows_edit(owner, team, member, new_tab):
    member("WRITER"), member("EDITOR")
    tab = new_tab(owner)
    tab.goto(f"/teams/{team}/members?order=role")
    caps = tab.get_by_label("Weekly cap")
    caps.nth(1).fill("5")
    caps.nth(2).fill("7")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("status")).to_have_text("Saved.")
    expect(caps.nth(1)).to_have_value("5")
    assert tab.url.endswith("?order=role")
    tab.reload()
    assert [cap.input_value() for cap in caps.all()] == ["", "", "7"]


def test_a_refusal_of_the_text_is_shown_and_the_text_outlasts_back(owner, team, new_tab):
    book, tab = owner.new_book(team, {"a.md": "Fog."}), new_tab(owner)
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.goto(f"/books/{book}/files/{owner.file(book, 'a.md')['token']}/edit")
    write(tab, "Mine.\0")
    press(tab, "Save")
    expect(tab.locator("#refusal")).to_be_visible()
    tab.get_by_role("link", name="Cancel").click()
    expect(tab.locator("article")).to_be_visible()
    tab.go_back()
    assert written(tab).startswith("Mine.")
