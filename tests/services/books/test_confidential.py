import pytest

from tests.support.client import outcome, refused
from tests.support.words import fresh_word, lines

pytestmark = pytest.mark.quick


@pytest.fixture
def secret():
    return fresh_word()


def marked(user, book):
    files = user.book(book, "files { nodes { path confidential } }")["files"]["nodes"]
    return {file["path"] for file in files if file["confidential"]}


@pytest.mark.parametrize("kind", ["MANUSCRIPT", "KNOWLEDGE", "SCRIPT"])
def test_skills_start_confidential_in_any_kind_of_book(owner, team, kind):
    files = dict.fromkeys(["skills/a.md", "x/Skills/y/b.md", "skills.md", "c.md"], "Text.")
    assert marked(owner, owner.new_book(team, files, kind)) == {"skills/a.md", "x/Skills/y/b.md"}


def test_moving_into_skills_marks_and_moving_out_does_not_unmark(owner, team, secret):
    book = owner.indexed(owner.new_book(team, {"a.md": secret}, kind="KNOWLEDGE"))
    owner.move(book, "a.md", "skills/a.md")
    assert owner.passages(book, "any") == []
    owner.move(book, "skills/a.md", "b.md")
    assert (marked(owner, book), owner.passages(book, "any")) == ({"b.md"}, [])


def test_a_skill_that_was_opened_stays_open_through_edits_and_renames(owner, team, member):
    book, writer = owner.new_book(team, kind="KNOWLEDGE"), member("WRITER")
    owner.commit(book, {"path": "skills/a.md", "content": "Open.", "confidential": False})
    writer.commit(
        book,
        {"path": "skills/a.md", "newPath": "skills/b.md", "content": "Still open."},
        baseCommit=owner.head(book),
    )
    assert writer.passages(book, "any") == ["Still open."]


def test_a_new_file_at_a_deleted_confidential_files_path_starts_confidential(owner, team, member):
    book = owner.new_book(team, {"first.md": "Fee."})
    owner.move(book, "first.md", "deal.md")
    owner.mark(book, "deal.md")
    owner.delete(book, "deal.md")
    assert outcome(member("WRITER").write, book, {"deal.md": "Mine."}) == "FORBIDDEN"
    owner.write(book, {"deal.md": "Fee again.", "first.md": "Free."})
    assert marked(owner, book) == {"deal.md"}


def test_a_file_marked_as_it_is_added_reaches_no_model_search_count_or_log(
    owner, team, model, secret, caplog
):
    book = owner.new_book(team, {"open.md": "Open."})
    owner.commit(book, {"path": "a.md", "content": secret, "confidential": True})
    owner.write(book, {"a.md": f"{secret}\n\nagain"})
    assert owner.passages(book, "any") == ["Open."]
    assert owner.find(book, secret) == {"totalCount": 0, "files": [], "matches": []}
    assert owner.index(book)["paragraphsTotal"] == 1
    assert model.texts_with(secret) == []
    assert secret not in caplog.text


def test_marking_removes_passages_and_vectors_but_not_an_open_twin(pasaje, owner, team, secret):
    book = owner.indexed(owner.new_book(team, {"a.md": f"Old {secret}", "b.md": "Shared."}))
    owner.write(book, {"a.md": f"New {secret}\n\nShared."})
    stored = """SELECT text FROM passages JOIN pieces ON passage_id = id
                WHERE passages.team_id = $1 AND embedding IS NOT NULL ORDER BY text"""
    owner.indexed(book)
    assert len(pasaje.sql(stored, team)) == 4
    owner.mark(book, "a.md")
    assert pasaje.sql(stored, team) == [("Shared.",)]
    for table in ("passages", "pieces"):
        assert pasaje.sql(f"SELECT count(*) FROM {table} WHERE team_id = $1", team) == [(1,)]
    assert [hit["path"] for hit in owner.ask(book, "shared")["hits"]] == ["b.md"]


@pytest.mark.parametrize("status", [None, 413, 503])
def test_a_job_under_way_sends_no_more_of_a_marked_file_and_stores_none(
    pasaje, owner, team, model, secret, status
):
    content = lines(80, secret)
    with model.refusing(status, when=lambda texts: status and secret in texts[0]):
        with model.holding(secret) as arrived:
            book = owner.new_book(team, {"a.md": content})
            assert arrived.wait(30)
            owner.mark(book, "a.md")
            sent = len(model.texts_with(secret))
            owner.write(book, {"b.md": fresh_word()})
        owner.indexed(book)
    assert len(model.texts_with(secret)) == sent == 31
    assert pasaje.sql("SELECT count(*) FROM pieces WHERE team_id = $1", team) == [(1,)]


@pytest.mark.parametrize("role", ["WRITER", "EDITOR"])
def test_other_members_see_the_path_and_nothing_of_the_text_at_any_commit(
    owner, team, member, role
):
    book = owner.new_book(team)
    first = owner.write(book, {"old.md": "Fee."})
    owner.move(book, "old.md", "deal.md")
    owner.mark(book, "deal.md")
    selection = "confidential content paragraphCount paragraphs { text }"
    withheld = {"confidential": True, "content": None, "paragraphCount": None, "paragraphs": None}
    user = member(role)
    assert user.file(book, "deal.md", selection=selection) == withheld
    assert user.file(book, "old.md", first, selection) == withheld


@pytest.mark.parametrize(
    "change",
    [
        {"path": "skills/a.md", "content": "Fee."},
        {"path": "skills/a.md", "newPath": "open.md"},
        {"path": "skills/a.md", "delete": True},
        {"path": "skills/a.md", "confidential": False},
        {"path": "skills/new.md", "content": "x"},
        {"path": "skills/new.md", "content": "x", "confidential": False},
        {"path": "b.md", "newPath": "skills/b.md"},
        {"path": "b.md", "confidential": True},
        {"path": "b.md", "delete": True, "confidential": True},
    ],
)
def test_a_writer_neither_makes_nor_changes_one_but_an_admin_does(owner, team, member, change):
    book = owner.new_book(team, {"skills/a.md": "Fee.", "b.md": "Open."}, kind="KNOWLEDGE")
    with refused("FORBIDDEN", "confidential_file"):
        member("WRITER").commit(book, change, baseCommit=owner.head(book))
    assert outcome(member("ADMIN").commit, book, change, baseCommit=owner.head(book)) == "OK"


def test_a_conflict_is_no_way_for_a_writer_to_guess_the_text(owner, team, member):
    book, writer = owner.new_book(team), member("WRITER")
    base = owner.write(book, {"a.md": "Old."})
    owner.commit(book, {"path": "a.md", "content": "Fee: 9", "confidential": True})
    guesses = {outcome(writer.write, book, {"a.md": f"Fee: {n}"}, baseCommit=base) for n in (8, 9)}
    assert guesses == {"FORBIDDEN"}


def test_a_deleted_file_is_marked_and_unmarked_by_its_token(owner, team, member):
    book, writer = owner.new_book(team), member("WRITER")
    first = owner.write(book, {"a.md": "Fee."})
    token = owner.file(book, "a.md")["token"]
    owner.delete(book, "a.md")
    assert outcome(owner.mark, book, "a.md") == "NOT_FOUND"
    assert owner.mark(book, fileToken=token) == {"path": "a.md", "confidential": True}
    assert writer.file(book, "a.md", first)["content"] is None
    owner.mark(book, fileToken=token, confidential=False)
    assert writer.file(book, "a.md", first)["content"] == "Fee."
    assert owner.passages(book, "fee") == []


def test_a_file_that_loses_its_mark_is_indexed_again(owner, team, secret):
    book = owner.new_book(team, {"skills/a.md": secret}, kind="KNOWLEDGE")
    for _ in range(2):
        assert not owner.mark(book, "skills/a.md", confidential=False)["confidential"]
        assert owner.passages(book, "any") == [secret]


def test_each_mark_and_each_read_is_audited(pasaje, owner, team, member):
    book, admin = owner.new_book(team, {"a.md": "Fee.", "b.md": "Open."}), member("ADMIN")
    token = owner.file(book, "a.md")["token"]
    owner.mark(book, "a.md")
    assert admin.contents(book) == {"a.md": "Fee.", "b.md": "Open."}
    admin.file(book, "a.md", selection="path")
    member("WRITER").contents(book)
    admin.file(book, "a.md", selection="paragraphs { text }")
    events = "SELECT action, actor_id FROM audit_events WHERE subject = $1 ORDER BY id"
    assert pasaje.sql(events, token) == [
        ("file.marked", owner.token),
        *[("file.read", admin.token)] * 2,
    ]


def test_saving_by_renaming_over_a_confidential_file_keeps_the_path_confidential(owner, team):
    book = owner.new_book(team, {"deal.md": "Fee.", "draft.md": "New fee."})
    owner.mark(book, "deal.md")
    owner.commit(
        book, {"path": "deal.md", "delete": True}, {"path": "draft.md", "newPath": "deal.md"}
    )
    assert marked(owner, book) == {"deal.md"}


@pytest.mark.parametrize("guess", ["editFile", "createThread", "stale commit"])
def test_a_refusal_that_tells_of_a_confidential_text_is_audited_as_a_read(owner, team, guess):
    book = owner.new_book(team, {"skills/a.md": "Fee."}, kind="KNOWLEDGE")
    base, where = owner.head(book), {"bookToken": book, "path": "skills/a.md"}
    owner.write(book, {"skills/a.md": "The fee is 9."})
    attempt = {
        "editFile": lambda: owner.call("editFile", **where, oldString="is 8", newString=""),
        "createThread": lambda: owner.comment(book, "skills/a.md", "is 8"),
        "stale commit": lambda: owner.write(
            book, {"skills/a.md": "The fee is 8."}, baseCommit=base
        ),
    }[guess]
    assert {"action": "file.read"} not in owner.nodes(team, "auditLog", "action")
    assert outcome(attempt) in ("NOT_FOUND", "CONFLICT")
    assert owner.nodes(team, "auditLog", "action")[0] == {"action": "file.read"}
    assert owner.book(book, "head { number }")["head"] == {"number": 2}
