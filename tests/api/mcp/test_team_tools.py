import json

from tests.support.assistant import assistant_of


def test_tools_have_titles_and_a_paid_search_is_not_hinted_read_only(owner):
    with assistant_of(owner) as assistant:
        tools = assistant.tools()
    assert all(tool.title for tool in tools.values())
    hints = [
        tools[name].annotations.read_only_hint for name in ("search_content", "semantic_search")
    ]
    assert hints == [True, False]


def test_structured_content_alone_has_the_citation_the_preview_and_the_summary(owner, team):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    with assistant_of(owner) as assistant:
        preview = assistant.data("find_and_replace", book_token=book, find="Sea", replacement="Sky")
        assert (preview["applied"], "preview=false" in preview["message"]) == (False, True)
        assert (
            "[[§1@" in assistant.data("get_chapter", book_token=book, file_path="a.md")["citation"]
        )
        assert (
            "charged: 2"
            in assistant.data("semantic_search", book_token=book, query="sea")["message"]
        )
        listed = assistant.data("list_books")
        (about,) = listed["teams"]
        assert (about["credits"], about["role"], listed["search_price"]) == (998, "OWNER", 2)


def test_an_assistant_edits_and_deletes_its_notes_and_reopens_a_thread(owner, team, member):
    book = owner.new_book(team, {"a.md": "Sea."})
    thread, theirs = owner.comment(book, "a.md", "Sea")[0], member("WRITER").note(book)
    with assistant_of(owner) as assistant:
        assistant.text("add_note", book_token=book, body="First.")
        note = assistant.data("list_notes", book_token=book)["notes"][0]["note_token"]
        assistant.text("update_note", note_token=note, body="Second.")
        assert "Second." in assistant.text("list_notes", book_token=book)
        assistant.error("update_note", note_token=note)
        assistant.text("update_note", note_token=note, delete=True)
        assistant.error("update_note", note_token=theirs, delete=True)
        assert "thread_token" in assistant.error("add_comment", body="Where?")
        assert len(owner.listed(book, "notes", "id")) == 1
        assistant.text("resolve_comment", thread_token=thread)
        assistant.text("resolve_comment", thread_token=thread, resolved=False)
    assert owner.listed(book, "threads", "isResolved") == [{"isResolved": False}]


def test_another_team_s_tools_tell_an_outsider_nothing(pasaje, team):
    with assistant_of(pasaje.user()) as outsider:
        for show in ("rules", "memories", "skills"):
            refusal = outsider.call("list_team_rules", team_token=team, show=show)
            assert refusal.structured_content["code"] == "NOT_FOUND"
        assert outsider.data("search", query="sea")["results"] == []
        refusal = outsider.call("propose_memory", team_token=team, title="a", text="b")
        assert refusal.structured_content["code"] == "NOT_FOUND"


def test_research_searches_every_team_and_fetches_a_scene_as_json(owner, team):
    owner.indexed(owner.new_book(team, {"a.md": "# Tides\n\nThe sea rose.\n\nIt fell."}))
    owner.indexed(owner.new_book(owner.new_team(), {"b.md": "The sea, unpaid for."}))
    with assistant_of(owner) as assistant:
        found = json.loads(assistant.text("search", query="sea rose"))
        (result,) = found["results"]
        assert (result["text"], owner.balance(team)) == ("The sea rose.", 998)
        assert "credits" in found["message"]
        fetched = json.loads(assistant.text("fetch", id=result["id"]))
        assert fetched["text"].endswith("The sea rose.\n\nIt fell.")
        assert [fetched[key] for key in ("title", "url")] == [result["title"], result["url"]]
        assert result["url"].startswith(f"{owner.url}/books/")
        assistant.error("fetch", id="nothing")
