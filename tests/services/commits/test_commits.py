import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import outcome, refused
from tests.support.installation import Installation

pytestmark = pytest.mark.quick


def head(user, book):
    return user.book(book, "head { token }")["head"]["token"]


def test_content_comes_back_as_it_was_sent(owner, team):
    content = "\ufeff  cancio\u0301n\r\n\t霧 😀 \\x00 '; --\n\n"
    book = owner.new_book(team, {"cancio\u0301n.md": content})
    assert owner.contents(book) == {"canción.md": content}
    assert owner.file(book, "cancio\u0301n.md")["content"] == content


def test_a_file_keeps_its_token_and_its_past_through_edits_and_renames(owner, team):
    book = owner.new_book(team)
    first = owner.write(book, {"a.md": "One."})
    owner.commit(book, {"path": "a.md", "newPath": "b.md", "content": "Two."})
    old, new = owner.file(book, "a.md", first), owner.file(book, "b.md")
    assert (old["content"], new["content"], owner.file(book, "a.md")) == ("One.", "Two.", None)
    assert old["token"] == new["token"]
    assert old["id"] != new["id"]


def test_two_files_can_swap_paths(owner, team):
    book = owner.new_book(team, {"a.md": "A", "b.md": "B"})
    owner.commit(book, {"path": "a.md", "newPath": "b.md"}, {"path": "b.md", "newPath": "a.md"})
    assert owner.contents(book) == {"a.md": "B", "b.md": "A"}


def test_a_commit_stores_only_text_that_changed(pasaje, owner, team):
    book = owner.new_book(team, {"a.md": "A", "b.md": "B", "c.md": "C"})
    owner.write(book, {"a.md": "A", "b.md": "New"})
    owner.move(book, "c.md", "d.md")
    assert pasaje.sql("SELECT count(*) FROM contents WHERE book_id = $1", book) == [(4,)]


@pytest.mark.parametrize(
    ("bad", "code", "reason", "values"),
    [
        (
            {"path": "new.md", "content": "a\nb\0"},
            "INVALID",
            "nul_character",
            {"subject": "'new.md'", "line": 2},
        ),
        (
            {"path": "new.md", "content": "\ud800"},
            "INVALID",
            "broken_character",
            {"subject": "'new.md'"},
        ),
        ({"path": "../new.md", "content": ""}, "INVALID", "path_has_dots", {"path": "../new.md"}),
        ({"path": "b.md", "newPath": ""}, "INVALID", "path_empty", {}),
        ({"path": "b.md"}, "INVALID", "empty_change", {}),
        ({"path": "b.md", "delete": True, "content": ""}, "INVALID", "deleted_and_written", {}),
        ({"path": "a.md", "delete": True}, "INVALID", "path_changed_twice", {"count": 2}),
        (
            {"path": "ñ" * 257, "content": ""},
            "TOO_LARGE",
            "path_too_long",
            {"setting": "PASAJE_MAX_PATH_BYTES"},
        ),
        ({"path": "new.md", "delete": True}, "NOT_FOUND", "no_file_at_path", {"path": "new.md"}),
        ({"path": "new.md", "newPath": "x.md", "content": ""}, "NOT_FOUND", "no_file_at_path", {}),
        ({"path": "b.md", "newPath": "c/d.md"}, "CONFLICT", "path_taken", {"path": "c/d.md"}),
        ({"path": "c", "content": ""}, "CONFLICT", "both_file_and_folder", {}),
        ({"path": "b.md/x.md", "content": ""}, "CONFLICT", "both_file_and_folder", {}),
    ],
)
def test_one_bad_change_is_named_and_nothing_changes(owner, team, bad, code, reason, values):
    files = {"a.md": "A", "b.md": "B", "c/d.md": "D"}
    book = owner.new_book(team, files)
    before = head(owner, book)
    with refused(code, reason, **values):
        owner.commit(book, {"path": "a.md", "content": "Changed"}, bad)
    assert (owner.contents(book), head(owner, book)) == (files, before)


def test_each_size_limit_names_its_setting(postgres, model):
    limits = {"max_file_bytes": 10, "max_commit_bytes": 15, "max_commit_files": 2}
    with Installation(postgres, model, **limits) as pasaje:
        user = pasaje.user()
        book = user.new_book(user.new_team(), {"a.md": "ñ" * 5, "b.md": "x" * 5})
        with refused(
            "TOO_LARGE", "file_too_large", path="a.md", amount=12, setting="PASAJE_MAX_FILE_BYTES"
        ):
            user.write(book, {"a.md": "ñ" * 6})
        with refused("TOO_LARGE", "commit_too_large", setting="PASAJE_MAX_COMMIT_BYTES"):
            user.write(book, {"a.md": "x" * 8, "b.md": "x" * 8})
        with refused("TOO_LARGE", "too_many_commit_files", setting="PASAJE_MAX_COMMIT_FILES"):
            user.write(book, dict.fromkeys("abc", ""))


def test_a_refused_first_commit_leaves_no_book(owner, team):
    with refused("CONFLICT"):
        owner.new_book(team, {"a": "", "a/b.md": ""})
    assert owner.team(team, "books { nodes { token } }")["books"]["nodes"] == []


def test_an_editor_changes_nothing(owner, team, member):
    book, editor = owner.new_book(team, {"a.md": "A"}), member("EDITOR")
    assert (
        outcome(editor.write, book, {"a.md": "B"}) == outcome(editor.new_book, team) == "FORBIDDEN"
    )
    assert editor.contents(book) == {"a.md": "A"}


EDIT = {"path": "a.md", "content": "Edited"}
OTHER_EDIT = {"path": "a.md", "content": "Other"}
UNDO = {"path": "a.md", "content": "A"}
MOVE = {"path": "a.md", "newPath": "z.md"}
DELETE = {"path": "a.md", "delete": True}
CREATE = {"path": "new.md", "content": "New"}


@pytest.mark.parametrize(
    ("theirs", "mine", "expected"),
    [
        ([CREATE], EDIT, {"a.md": "Edited", "new.md": "New"}),
        ([EDIT], EDIT, {"a.md": "Edited"}),
        ([OTHER_EDIT, UNDO], EDIT, {"a.md": "Edited"}),
        ([MOVE], MOVE, {"z.md": "A"}),
        ([DELETE], DELETE, {}),
        ([CREATE], CREATE, {"a.md": "A", "new.md": "New"}),
        ([OTHER_EDIT], EDIT, "CONFLICT"),
        ([EDIT], DELETE, "CONFLICT"),
        ([EDIT], MOVE, "CONFLICT"),
        ([DELETE], EDIT, "CONFLICT"),
        ([MOVE], EDIT, "CONFLICT"),
        ([MOVE], DELETE, "CONFLICT"),
        ([CREATE], {**CREATE, "content": "Mine"}, "CONFLICT"),
    ],
)
def test_a_stale_change_conflicts_only_if_its_file_is_now_something_else(
    owner, team, theirs, mine, expected
):
    book = owner.new_book(team, {"a.md": "A"})
    base = head(owner, book)
    for change in theirs:
        owner.commit(book, change)
    result = outcome(owner.commit, book, mine, baseCommit=base)
    assert (owner.contents(book) if result == "OK" else result) == expected


def test_of_writers_racing_from_one_base_exactly_one_wins(owner, team):
    book = owner.new_book(team, {"a.md": "Base"})
    base = head(owner, book)
    with ThreadPoolExecutor(8) as pool:
        results = list(
            pool.map(
                lambda n: outcome(owner.write, book, {"a.md": str(n)}, baseCommit=base), range(8)
            )
        )
    assert sorted(results) == ["CONFLICT"] * 7 + ["OK"]
    assert owner.contents(book) == {"a.md": str(results.index("OK"))}


@pytest.mark.parametrize("seed", range(3))
def test_through_random_changes_history_and_index_match_a_plain_model(owner, team, seed):
    rng, book = random.Random(seed), owner.new_book(team)
    files, marked, history = {}, set(), {}
    for _ in range(30):
        path, other = rng.sample(["a.md", "b.md", "c.md", "d.md"], 2)
        action = (
            rng.choice(["write", "write", "move", "delete", "mark"]) if path in files else "write"
        )
        if action == "write":
            files[path] = rng.choices(["Ash.", "Elm.", "Fir.", "Oak.", "Yew."], k=rng.randrange(6))
            change = {"content": "\n\n".join(files[path]), "confidential": path in marked}
        elif action == "move" and other not in files:
            files[other], change = files.pop(path), {"newPath": other}
            marked = {other if name == path else name for name in marked}
        elif action == "delete":
            del files[path]
            marked, change = marked - {path}, {"delete": True}
        else:
            marked ^= {path}
            change = {"confidential": path in marked}
        commit = owner.commit(book, {"path": path, **change})
        history[commit] = {name: "\n\n".join(texts) for name, texts in files.items()}

        answer = owner.ask(book, "tree", limit=50)
        open_files = {name: texts for name, texts in files.items() if name not in marked}
        expected = [
            (name, *cited) for name, texts in open_files.items() for cited in enumerate(texts, 1)
        ]
        assert sorted((h["path"], h["paragraph"], h["passage"]) for h in answer["hits"]) == sorted(
            expected
        )
        assert answer["index"]["paragraphsTotal"] == len(expected)

    for commit, contents in history.items():
        found = owner.book(book, f'files(commit: "{commit}") {{ nodes {{ path content }} }}')
        assert {file["path"]: file["content"] for file in found["files"]["nodes"]} == contents


@pytest.mark.parametrize(
    "changes",
    [
        [DELETE, {"path": "b.md", "newPath": "a.md"}],
        [{**DELETE, "confidential": True}],
        [{**MOVE, "content": "New", "confidential": True}],
        [{"path": "a.md", "newPath": "b.md"}, {"path": "b.md", "newPath": "a.md"}],
    ],
)
def test_a_commit_that_is_sent_again_changes_nothing_more(owner, team, changes):
    book = owner.new_book(team, {"a.md": "A", "b.md": "B"})
    base = head(owner, book)
    first = owner.commit(book, *changes, baseCommit=base)
    after_one = owner.contents(book)
    assert owner.commit(book, *changes, baseCommit=base) == first == head(owner, book)
    assert owner.contents(book) == after_one


def test_only_the_commit_that_made_the_changes_answers_for_a_repeat(owner, team):
    book = owner.new_book(team, {"a.md": "A"})
    base = head(owner, book)
    owner.write(book, {"b.md": "B"}, baseCommit=base)
    first = owner.write(book, {"a.md": "New"}, baseCommit=base)
    owner.write(book, {"c.md": "C"}, baseCommit=base)
    assert owner.write(book, {"a.md": "New"}, baseCommit=base) == first
    assert owner.write(book, {"a.md": "New"}, baseCommit=base, message="Another") != first


def test_a_stale_edit_does_not_land_on_a_lookalike_that_took_its_files_path(owner, team):
    book = owner.new_book(team, {"a.md": "", "b.md": ""})
    base = head(owner, book)
    owner.commit(book, MOVE, {"path": "b.md", "newPath": "a.md"})
    assert outcome(owner.commit, book, EDIT, baseCommit=base) == "CONFLICT"
