"""The tools, through the SDK's own client."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.text.chunks import page_spans, weight
from tests.support.assistant import assistant_of, over_http, over_stdio
from tests.support.client import HTTP
from tests.support.words import fresh_word, joined, lines, story


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("transport", [over_http, over_stdio])
def test_an_assistant_writes_a_book_and_cites_it_over_either_transport(
    owner, team, transport, mode
):
    with assistant_of(owner, transport, mode) as assistant:
        assert "semantic_search" in assistant.tools()
        book = assistant.data("create_book", title="Marea", author_name="Anónimo")["book_token"]
        assistant.text("create_file", book_token=book, path="1.md", content="Alba.\n\n林澤 horno")
        file = owner.file(owner.indexed(book), "1.md")["token"]
        found = assistant.text("semantic_search", book_token=book, query="horno", limit=1)
        assert f"[[§2@{file}:1]] 1.md (score " in found
        assert found.endswith(f"\n林澤 horno\n  Also [[§1@{file}:1]]: Alba.")
        assert "get_book_structure" in assistant.error("read_file", book_token=book, path="2.md")
    assert owner.balance(team) == 998


def test_schemas_are_flat_and_described_and_hints_tell_reading_from_replacing(assistant):
    tools = assistant.tools()
    assert len(tools) <= 36
    schemas = json.dumps([tool.input_schema for tool in tools.values()])
    assert not any(word in schemas for word in ("$ref", "$defs", "anyOf", "additionalProperties"))
    for tool in tools.values():
        assert all(
            {"type", "description"} <= one.keys()
            for one in tool.input_schema["properties"].values()
        )
    assert {name for name, tool in tools.items() if tool.annotations.destructive_hint} == {
        *("write_file", "edit_file", "delete_file", "find_and_replace", "put_synopses"),
        *("edit_files", "undo_commit", "update_note"),
    }
    assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == {
        name for name in tools if name.startswith(("get", "list", "read", "search", "fetch"))
    }


def test_no_tool_returns_or_changes_a_confidential_file_even_for_an_owner(owner, team, assistant):
    secret, path = fresh_word(), "skills/s.md"
    book = owner.indexed(owner.new_book(team, {path: secret, "a.md": "Open."}, "KNOWLEDGE"))
    thread, _ = owner.comment(book, path, secret, secret)
    head, file = owner.head(book), owner.file(book, path, selection="token")["token"]
    known = {
        **{"book_token": book, "path": path, "file_path": path, "file_token": file, "paragraph": 1},
        **{"query": secret[:8], "old_string": secret[:8], "quote": secret[:8], "find": secret[:8]},
        **{"new_string": "x", "content": "x", "body": "x", "replacement": "x", "title": "x"},
        **{
            "new_path": "b.md",
            "thread_token": thread,
            "commit": head,
            "note_token": "x",
            "question_token": "x",
            "id": f"[[§1@{file}]]",
            "text": "x",
        },
        "edits": [{"path": path, "old_string": secret[:8], "new_string": "x"}],
        "synopses": [{"path": path, "first_paragraph": 1, "last_paragraph": 1, "text": "x"}],
    }
    for name, tool in assistant.tools().items():
        arguments = {key: known[key] for key in tool.input_schema["required"]}
        if name == "add_comment":
            arguments |= {key: known[key] for key in ("book_token", "path", "quote")}
        result = assistant.call(name, **arguments)
        assert secret not in result.model_dump_json()
        if arguments.keys() & {
            "path",
            "file_path",
            "file_token",
            "synopses",
            "edits",
            "commit",
            "id",
        }:
            assert result.is_error
            assert "confidential" in result.content[0].text
    assert owner.contents(book)[path] == secret


def test_the_database_itself_holds_a_narrowed_caller(pasaje, owner, team):
    book = owner.new_book(team, {"skills/s.md": "Fee."}, "KNOWLEDGE")
    file = owner.file(book, "skills/s.md")["token"]
    read = f"SELECT text FROM read_confidential(ARRAY['{file}'], ARRAY[1])"
    assert pasaje.sql_as(owner, read) == [(b"Fee.",)]
    assert pasaje.sql_as(owner, read, narrowed=True) == []


def test_a_write_from_an_outdated_read_does_not_overwrite_the_author(owner, team, assistant):
    book = owner.new_book(team, {"a.md": "One."})
    file = {"book_token": book, "path": "a.md"}
    base = assistant.data("read_file", **file)["base_commit"]
    assistant.text("append_to_file", **file, content=" Two.", base_commit=base)
    base = assistant.data("read_file", **file)["base_commit"]
    assistant.text("edit_file", **file, old_string="One", new_string="Uno", base_commit=base)
    assert "new base_commit" in assistant.error("write_file", **file, content="", base_commit=base)
    assert "baseCommit: Extra" in assistant.error("write_file", **file, content="", baseCommit=base)
    assert "use write_file" in assistant.error("create_file", **file, content="")
    assert owner.contents(book) == {"a.md": "Uno. Two."}
    assistant.text("move_file", **file, new_path="b.md", commit_message=None)
    assistant.text("delete_file", book_token=book, path="b.md")
    assert owner.contents(book) == {}


def test_a_long_file_comes_in_pages_that_make_it_up(owner, team, assistant):
    content = lines(4000, "雾 fog")
    file = {"book_token": owner.new_book(team, {"a.md": content}), "file_path": "a.md"}
    pages = assistant.data("get_chapter", **file)["pages"]
    read = [assistant.data("get_chapter", **file, page=n + 1)["content"] for n in range(pages)]
    assert (pages, "".join(read)) == (2, content)
    assert "ends at page 2" in assistant.error("get_chapter", **file, page=3)


@given(st.text(st.sampled_from("a 雾\n。"), max_size=200), st.integers(6, 40))
def test_pages_lose_nothing_and_none_is_far_over_its_size(text, most):
    pages = [text[start:stop] for start, stop in page_spans(text, most)]
    assert "".join(pages) == text
    assert all(weight(page) <= 2 * most for page in pages)


def test_an_index_being_built_does_not_read_as_no_matches(model, owner, team, assistant):
    word = fresh_word()
    with model.holding(word):
        book = owner.new_book(team, {"a.md": lines(3, word)})
        said = assistant.text("semantic_search", book_token=book, query="fog")
    assert "still being built (0 of 3 paragraphs)" in said
    assert "Nothing was charged" in said
    assert owner.balance(team) == 1000


def test_errors_say_what_to_do_next(pasaje, owner, team, assistant):
    poor = pasaje.team(owner, credits=0)
    book = owner.indexed(owner.new_book(poor, {"a.md": "Fog."}))
    assert "search_content" in assistant.error("semantic_search", book_token=book, query="fog")
    assert "list_books" in assistant.error("get_book", book_token="bk_unknown")
    assert "limit: Input should be" in assistant.error(
        "search_content", book_token=book, query="a", limit="x"
    )
    assert "query: Field required" in assistant.error("search_content", book_token=book)
    assert poor in assistant.error("create_book", title="Which team?")
    assert "semantic_search" in assistant.error("find", query="fog")


def test_a_team_is_listed_counted_and_searched_with_its_history(owner, team, assistant):
    book = owner.new_book(team, {"a.md": "Old metaphor."})
    owner.write(book, {"a.md": "Fog 林澤, fog."})
    assert assistant.data("list_books")["books"][0]["book_token"] == owner.indexed(book)
    assert assistant.data("get_book", book_token=book)["words"] == 4
    assert "words: 4" in assistant.text("get_book_structure", book_token=book)
    assert assistant.data("get_writing_stats", book_token=book)["characters"] == 10
    first = assistant.data("search_team_content", query="fog", limit=1)
    assert "next_cursor" not in assistant.data(
        "search_team_content", query="fog", cursor=first["next_cursor"]
    )
    (hit,) = assistant.data("semantic_search_team", query="metaphor", history=True, limit=1)["hits"]
    cited = {name: hit[name] for name in ("file_token", "paragraph", "commit")}
    assert "§1 is now gone.\n\n§1 Old metaphor." in assistant.text("read_passage", **cited)


def test_replacing_previews_first_and_remarks_are_read_back(owner, team, assistant):
    book = owner.new_book(team, {"a.md": "Ana llegó."})
    wanted = {"book_token": book, "find": "Ana", "replacement": "Inés"}
    preview = assistant.data("find_and_replace", **wanted)
    assert preview["changes"][0].rpartition(" #")[0].endswith("⟦Ana⟧ llegó.")
    assistant.text("find_and_replace", **wanted, preview=False, base_commit=preview["base_commit"])
    comment = {"book_token": book, "path": "a.md", "quote": "Inés", "body": "Who?"}
    thread = assistant.data("add_comment", **comment)["thread_token"]
    assistant.text("add_comment", thread_token=thread, body="Her sister.")
    assistant.text("resolve_comment", thread_token=thread)
    assistant.text("add_note", book_token=book, body="Renamed {Ana}.")
    assert assistant.text("list_comments", book_token=book, resolved=True).endswith(": Her sister.")
    assert assistant.text("list_notes", book_token=book).endswith(": Renamed {Ana}.")


def test_a_tokens_scope_and_another_teams_walls_hold(pasaje, owner, team):
    book = owner.new_book(team, {"a.md": "Fog."})
    with (
        assistant_of(owner.with_token(readOnly=True)) as reader,
        assistant_of(pasaje.user()) as outsider,
    ):
        assert "read-only" in reader.error("delete_file", book_token=book, path="a.md")
        assert "no such book" in outsider.error("read_file", book_token=book, path="a.md")


def test_the_door_needs_a_token_and_refuses_other_sites(pasaje, owner):
    def status(**headers):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        headers["Accept"] = "application/json, text/event-stream"
        return HTTP.post(f"{pasaje.url}/mcp", json=call, headers=headers).status_code

    bearer = {"Authorization": f"Bearer {owner.secret}"}
    assert (status(), status(Authorization="Bearer wrong"), status(**bearer)) == (401, 401, 200)
    assert status(**bearer, Origin="https://elsewhere.example") == 403


@pytest.mark.parametrize("transport", [over_http, over_stdio])
def test_an_assistant_follows_the_prompt_through_a_book_for_no_credits(owner, team, transport):
    book = owner.new_book(team, {"1.md": joined(story(150))})
    with assistant_of(owner, transport) as assistant:
        assert book in assistant.prompt("write_synopses", book_token=book)
        batches = 0
        while (batch := assistant.data("get_scenes", book_token=book, limit=100))["scenes"]:
            keys = "path", "first_paragraph", "last_paragraph"
            new = [{key: one[key] for key in keys} | {"text": "Rain."} for one in batch["scenes"]]
            assistant.text("put_synopses", book_token=book, synopses=new, commit=batch["commit"])
            batches += 1
    assert {scene["synopsis"] for scene in owner.scenes(book)} == {"Rain."}
    assert (batches, owner.ledger(team)) == (3, [1000])


def test_an_assistant_replaces_a_persons_synopsis_only_by_naming_it(owner, member, team, assistant):
    book = owner.new_book(team, {"1.md": "Dusk."})
    read = assistant.data("get_scenes", book_token=book)
    member("WRITER").describe(book, "1.md", 1, 1, "Theirs.")
    new = {"path": "1.md", "first_paragraph": 1, "last_paragraph": 1, "text": "Mine."}
    error = assistant.error("put_synopses", book_token=book, synopses=[new], commit=read["commit"])
    (scene,) = assistant.data("get_scenes", book_token=book, needing_synopsis=False)["scenes"]
    assert f"pass {scene['synopsis_token']} in replaces" in error
    named = new | {"replaces": [scene["synopsis_token"]]}
    assistant.text("put_synopses", book_token=book, synopses=[named])
    assert owner.described(book)[0][3] == "Mine."


def test_a_search_takes_rephrasings_and_a_place_and_gives_whole_scenes(owner, team, assistant):
    book = owner.new_book(team, {"1.md": "Dusk.\n\nShe slammed it.", "2.md": "She slammed it."})
    owner.describe(book, "1.md", 1, 2)
    asked = {"query": "anger", "rephrasings": ["slammed"], "before_path": "2.md", "limit": 1}
    asked["group_by"] = "none"
    found = assistant.text("semantic_search", book_token=book, with_scenes=1, **asked)
    file = owner.file(book, "1.md")["token"]
    scene = assistant.text("read_passage", file_token=file, paragraph=2, scene=True)
    told = f"Synopsis ({owner.scenes(book)[0]['synopsisToken']}): A quarrel."
    assert scene == f"Scene: 1.md §1–2 ({file})\n{told}\n§1 Dusk.\n§2 She slammed it."
    assert found.endswith(f"She slammed it.\n\n{scene}")
    wrong = assistant.error("put_synopses", book_token=book, synopses=[{"path": "1.md"}])
    assert "synopses.0.first_paragraph: Field required" in wrong


def test_a_split_novel_has_titles_and_its_chapters_have_numbers(owner, team, assistant):
    files = {"001.txt": "CHAPTER I. Fog\n\nIt rose.", "002.txt": "II\n\nIt fell.", "003.txt": "So."}
    book = owner.new_book(team, files)
    listed = assistant.data("get_book_structure", book_token=book)["files"]
    assert [file["title"] for file in listed] == ["CHAPTER I. Fog", "II", None]
    chapter = assistant.call("get_chapter", book_token=book, file_path="002.txt")
    assert chapter.content[0].text.endswith("\n§1 II\n\n§2 It fell.")
    assert chapter.structured_content["content"] == files["002.txt"]


def test_a_team_search_names_the_book_that_it_left_out(owner, team, assistant, model):
    word = fresh_word()
    owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    with model.refusing(503, when=lambda texts: word in texts):
        new = owner.new_book(team, {"a.md": word}, title="Unread")
        assert f"'Unread' ({new})" in assistant.text("semantic_search_team", query="sea")
        alone = assistant.text("semantic_search", book_token=new, query="sea")
    assert ("model fails" in alone, "being built" in alone) == (True, False)


def test_a_refusal_has_its_reason_and_names_arguments_as_the_tool_does(owner, team, assistant):
    book = owner.new_book(team, {"a.md": "Sea."})
    missing = assistant.call("read_file", book_token=book, path="`someName`.md").structured_content
    assert (missing["reason"], missing["values"]) == ("no_file_at_path", {"path": "`someName`.md"})
    assert "`someName`.md" in missing["message"]
    assert assistant.error("list_books", cursor="x").startswith("cursor is not a cursor")


def test_a_list_that_a_client_sends_as_json_text_is_read_as_a_list(owner, team, assistant):
    book = owner.new_book(team, {"a.md": "[1]", "b.txt": "[1]"})
    found = assistant.data("search_content", book_token=book, query="[1]", file_types='["md"]')
    assert found["files"] == [{"path": "a.md", "count": 1}]


def test_a_search_gives_twenty_scenes_cut_to_their_best_parts(assistant, owner, team):
    filler = " ".join(f"Line {n} goes by." for n in range(40))
    files = {f"{n}.md": f"{filler} The owl {n} hoots. {filler}" for n in range(25)}
    book = owner.indexed(owner.new_book(team, files))
    reply = assistant.call("semantic_search", book_token=book, query="The owl hoots.")
    text, hits = reply.content[0].text, reply.structured_content["hits"]
    assert (text.count("hoots."), len(text) < 20 * 1000) == (20, True)
    assert "search again with three rephrasings" in text
    assert hits[0]["passage"] == files[hits[0]["path"]]


def test_the_prompt_for_coverage_names_the_question_and_the_search_to_make(assistant, owner, team):
    book = owner.new_book(team)
    text = assistant.prompt("is_this_covered", question="¿Hay {tool}?", book_token=book)
    assert (f"the book {book}" in text, "¿Hay {tool}?" in text) == (True, True)
    assert "Call semantic_search_team" in assistant.prompt("is_this_covered", question="Why?")
