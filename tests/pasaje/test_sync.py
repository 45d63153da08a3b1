"""`pasaje sync`. Most of these call it in this process, which is quicker than starting it."""

import itertools
import os
import shutil
import subprocess
import unicodedata
from contextlib import contextmanager

import pytest

from pasaje.client import Client
from pasaje.errors import CommandError
from pasaje.sync import folder as folder_side
from pasaje.sync.options import Options
from pasaje.sync.syncing import sync
from services.text.conflicts import Side
from tests.support.program import PASAJE
from tests.support.waiting import until
from tests.support.words import fresh_word, joined, story

TEXT = "Ana woke.\n\nThe fog came.\n\nShe left.\n"
STATE = ".pasaje-sync.json"


class Vault:
    def __init__(self, root, user, book):
        self.root, self.book, self.client = root, book, Client(user.url, user.secret)
        root.mkdir(exist_ok=True)

    def plan(self, **options):
        """Syncs, and returns what was done."""
        return sync(self.client, self.root, Options(self.book, "Sync", **options)).plan

    def sync(self, **options):
        """Returns the conflicts."""
        return self.plan(**options).conflicts

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(text.encode())

    def move(self, path, new_path):
        (self.root / path).rename(self.root / new_path)

    def contents(self):
        files = (one for one in self.root.rglob("[!.]*") if one.is_file())
        return {one.relative_to(self.root).as_posix(): one.read_bytes().decode() for one in files}


@pytest.fixture(autouse=True)
def no_waiting_for_editors(monkeypatch):
    monkeypatch.setattr(folder_side, "SETTLING_SECONDS", 0)


@pytest.fixture
def book(owner, team):
    return owner.new_book(team, {"a.md": TEXT, "notes/b.md": "Bees."})


@pytest.fixture
def vault(tmp_path, owner, book):
    vault = Vault(tmp_path / "vault", owner, book)
    assert vault.sync() == {}
    return vault


def test_each_kind_of_change_goes_each_way_and_edits_to_one_file_are_merged(owner, book, vault):
    vault.write({"a.md": TEXT.replace("fog", "rain"), "here/new.md": "Here.\r\n"})
    owner.write(book, {"a.md": TEXT.replace("Ana", "Inés"), "there.md": "There."})
    owner.delete(book, "notes/b.md")
    assert vault.sync() == {}
    merged = {"a.md": "Inés woke.\n\nThe rain came.\n\nShe left.\n", "here/new.md": "Here.\r\n"}
    assert vault.contents() == owner.contents(book) == merged | {"there.md": "There."}
    (vault.root / "there.md").unlink()
    vault.sync()
    assert owner.contents(book) == merged


def test_with_nothing_to_do_it_asks_for_no_text_and_writes_nothing(owner, book, vault, monkeypatch):
    head, state, asked = owner.head(book), (vault.root / STATE).stat(), []
    query = vault.client.query
    monkeypatch.setattr(
        vault.client, "query", lambda q, **more: asked.append(q) or query(q, **more)
    )
    vault.sync()
    assert asked
    assert not any("content" in one or "mutation" in one for one in asked)
    assert (owner.head(book), (vault.root / STATE).stat().st_ino) == (head, state.st_ino)


@pytest.mark.parametrize("new_path", ["z.md", "A.md"])
def test_a_rename_on_either_side_keeps_the_file_and_an_edit_from_the_other(
    owner, book, vault, new_path
):
    file = owner.file(book, "a.md")["token"]
    vault.move("a.md", new_path)
    owner.write(book, {"a.md": TEXT + "\nTheirs.\n"})
    vault.sync()
    assert owner.file(book, new_path)["token"] == file
    owner.move(book, new_path, "notes/c.md")
    vault.write({new_path: f"Mine.\n\n{TEXT}\nTheirs.\n"})
    assert vault.sync() == {}
    expected = {"notes/b.md": "Bees.", "notes/c.md": f"Mine.\n\n{TEXT}\nTheirs.\n"}
    assert vault.contents() == owner.contents(book) == expected


def test_two_files_that_swap_names_in_the_book_swap_here(owner, book, vault):
    owner.move(book, "a.md", "c.md")
    owner.move(book, "notes/b.md", "a.md")
    owner.move(book, "c.md", "notes/b.md")
    assert vault.sync() == {}
    assert vault.contents() == owner.contents(book) == {"a.md": "Bees.", "notes/b.md": TEXT}


@pytest.mark.parametrize(("prefer", "word"), [(Side.SOURCE, "rain"), (Side.BOOK, "sun")])
def test_a_conflict_leaves_both_sides_while_other_files_sync_until_one_is_preferred(
    owner, book, vault, prefer, word
):
    mine, theirs = TEXT.replace("fog", "rain"), TEXT.replace("fog", "sun") + "\nEnd.\n"
    vault.write({"a.md": mine, "c.md": "New."})
    owner.write(book, {"a.md": theirs})
    for _ in range(2):
        assert "§2 in the book: The sun came." in vault.sync()["a.md"]
    assert (vault.contents()["a.md"], owner.contents(book)["a.md"]) == (mine, theirs)
    assert owner.contents(book)["c.md"] == "New."
    assert vault.sync(prefer=prefer) == {}
    assert vault.contents() == owner.contents(book)
    assert vault.contents()["a.md"] == theirs.replace("sun", word)


def test_a_deletion_never_takes_an_edit_with_it_nor_one_new_file_another(owner, book, vault):
    (vault.root / "a.md").unlink()
    vault.write({"notes/b.md": "Bees and wasps.", "c.md": "Mine."})
    owner.write(book, {"a.md": "Edited.", "c.md": "Theirs."})
    head, here = owner.delete(book, "notes/b.md"), vault.contents()
    assert vault.sync().keys() == {"a.md", "notes/b.md", "c.md"}
    assert (owner.head(book), vault.contents()) == (head, here)


def test_an_emptied_folder_deletes_nothing_and_can_be_filled_again(owner, book, vault):
    head = owner.head(book)
    (vault.root / "a.md").unlink()
    shutil.rmtree(vault.root / "notes")
    with pytest.raises(CommandError, match="Every file has gone"):
        vault.sync()
    vault.sync(prefer=Side.BOOK)
    assert (owner.head(book), vault.contents()) == (head, owner.contents(book))


def test_a_folder_that_is_unmounted_during_a_sync_is_not_begun_again_at_its_mount_point(
    owner, book, vault, monkeypatch
):
    vault.write({"c.md": "Here."})
    owner.write(book, {"d.md": "There."})
    call, away = vault.client.call, vault.root.with_name("away")

    def unmount_and_call(*given):
        vault.root.rename(away)
        vault.root.mkdir()
        return call(*given)

    monkeypatch.setattr(vault.client, "call", unmount_and_call)
    with pytest.raises(CommandError, match="unmounted"):
        vault.sync()
    assert list(vault.root.iterdir()) == []
    assert Vault(away, owner, book).sync() == {}


def test_a_file_that_an_editor_is_saving_by_rename_is_not_taken_for_deleted(
    owner, book, vault, monkeypatch
):
    file = owner.file(book, "a.md")["token"]
    vault.move("a.md", "a.md~")

    def finish_saving(_):
        if not (vault.root / "a.md").exists():
            vault.write({"a.md": "Saved."})
            (vault.root / "a.md~").unlink()

    monkeypatch.setattr(folder_side.time, "sleep", finish_saving)
    vault.sync()
    assert owner.file(book, "a.md", selection="token content") == {
        "token": file,
        "content": "Saved.",
    }


def test_what_is_typed_during_a_sync_is_not_overwritten(owner, book, vault, monkeypatch):
    owner.write(book, {"a.md": TEXT.replace("Ana", "Inés")})
    vault.write({"c.md": "New."})
    call, typed = vault.client.call, {"a.md": TEXT + "\nTyped.\n"}
    with monkeypatch.context() as patch:
        patch.setattr(vault.client, "call", lambda *given: vault.write(typed) or call(*given))
        assert list(vault.sync()) == ["a.md"]
    assert vault.sync() == {}
    assert owner.contents(book)["a.md"] == TEXT.replace("Ana", "Inés") + "\nTyped.\n"


def test_a_name_is_one_name_however_its_accents_are_saved(owner, book, vault):
    apart = unicodedata.normalize("NFD", "año.md")
    vault.write({apart: "Uno."})
    vault.sync()
    owner.write(book, {"año.md": "Dos."})
    vault.sync()
    assert vault.contents()[apart] == "Dos."
    vault.write({"año.md": "Tres."})
    assert list(vault.sync()) == ["año.md"]
    assert (owner.contents(book)["año.md"], vault.contents()[apart]) == ("Dos.", "Dos.")


def test_ignored_and_hidden_paths_and_links_are_left_alone_on_both_sides(
    owner, book, vault, tmp_path
):
    vault.write({".pasajeignore": "notes/\r\n*.tmp.md\r\n!keep.tmp.md", ".obsidian/x.md": "a"})
    vault.write({"x.tmp.md": "a", "keep.tmp.md": "a", "notes/b.md": "Edited.", "cover.png": "a"})
    (tmp_path / "outside").mkdir()
    (vault.root / "link").symlink_to(tmp_path / "outside")
    owner.write(book, {".git/hooks/x.md": "a", "link/x.md": "a"})
    before = owner.contents(book)
    assert list(vault.sync()) == ["link/x.md"]
    assert owner.contents(book) == before | {"keep.tmp.md": "a"}
    assert not [*vault.root.glob(".git"), *(tmp_path / "outside").iterdir()]


def test_a_file_that_the_book_refuses_is_named_and_the_rest_go(owner, book, vault):
    vault.write({"nul.md": "a\0", "fine.md": "Fine."})
    assert "NUL" in vault.sync()["nul.md"]
    assert "fine.md" in owner.contents(book)


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_confidential_file_that_is_renamed_here_stays_confidential(
    model, owner, book, vault, rewritten
):
    word = fresh_word()
    owner.commit(book, {"path": "deal.md", "content": f"{word} {story(1)}", "confidential": True})
    vault.sync()
    vault.move("deal.md", "harmless.md")
    vault.write({"harmless.md": f"Only {word} is left."} if rewritten else {})
    vault.sync()
    assert owner.file(owner.indexed(book), "harmless.md")["confidential"]
    assert model.texts_with(word) == []


@pytest.mark.parametrize("way", ["out and back", "pasted", "ignored", "renumbered"])
def test_confidential_text_that_turns_up_in_another_file_marks_it(model, owner, book, vault, way):
    secret = f"{(word := fresh_word())} {story(1)}"
    owner.commit(book, {"path": "deal.md", "content": secret, "confidential": True})
    vault.sync()
    if way == "out and back":
        (vault.root / "deal.md").unlink()
        vault.sync()
    vault.write(
        {"ignored": {".pasajeignore": "deal.md"}, "renumbered": {"deal.md": "New."}}.get(way, {})
    )
    path = "a.md" if way in ("pasted", "renumbered") else "new.md"
    vault.write({path: f"# Notes\n\n{secret}"})
    assert vault.sync() == {}
    assert owner.file(owner.indexed(book), path)["confidential"]
    assert model.texts_with(word) == []


def test_renumbered_chapters_keep_their_tokens_and_a_colleagues_paragraph(owner, team, tmp_path):
    one, two, prologue = story(3)
    book = owner.new_book(team, {"1.md": one, "2.md": two})
    vault, file = Vault(tmp_path, owner, book), owner.file(book, "1.md")["token"]
    vault.sync()
    owner.write(book, {"1.md": joined([one, "Theirs."])})
    vault.write({"1.md": prologue, "2.md": joined(["# Two", one]), "3.md": two})
    assert vault.sync() == {}
    expected = {"1.md": prologue, "2.md": joined(["# Two", one, "Theirs."]), "3.md": two}
    assert vault.contents() == owner.contents(book) == expected
    assert owner.file(book, "2.md")["token"] == file


def test_chapters_that_the_book_renumbers_all_reach_the_folder_at_once(owner, team, tmp_path):
    one, two, new = story(3)
    book = owner.new_book(team, {"1.md": one, "2.md": two})
    vault = Vault(tmp_path, owner, book)
    vault.sync()
    owner.commit(book, {"path": "1.md", "newPath": "2.md"}, {"path": "2.md", "newPath": "3.md"})
    owner.write(book, {"1.md": new})
    assert (vault.sync(), vault.contents()) == ({}, {"1.md": new, "2.md": one, "3.md": two})


def test_two_renames_of_one_file_conflict(owner, book, vault):
    vault.move("a.md", "mine.md")
    owner.move(book, "a.md", "theirs.md")
    assert "theirs.md" in vault.sync()["mine.md"]
    assert vault.sync(prefer=Side.SOURCE) == {}
    assert "mine.md" in owner.contents(book)


def test_a_writer_whose_file_is_marked_can_neither_send_it_nor_pass_it_off_as_new(
    owner, member, book, tmp_path
):
    vault = Vault(tmp_path, member("WRITER"), book)
    vault.sync()
    owner.mark(book, "a.md")
    vault.move("a.md", "harmless.md")
    vault.sync()
    assert owner.contents(book) == {"a.md": TEXT, "notes/b.md": "Bees."}


def test_a_writers_copy_of_a_confidential_file_is_held_back_and_the_rest_go(
    owner, member, book, tmp_path
):
    (secret,), vault = story(1), Vault(tmp_path, member("WRITER"), book)
    owner.commit(book, {"path": "deal.md", "content": secret, "confidential": True})
    vault.write({"copy.md": secret, "mine.md": "Mine."})
    assert "much of a confidential file's text" in vault.sync()["copy.md"]
    assert {"copy.md", "mine.md"} & owner.contents(book).keys() == {"mine.md"}


@pytest.mark.parametrize("edited", [False, True])
def test_a_writers_folder_takes_a_redacted_text_and_never_sends_back_the_old_one(
    owner, member, book, tmp_path, edited
):
    vault, redacted = Vault(tmp_path, member("WRITER"), book), TEXT.replace("Ana", "X")
    vault.sync()
    owner.mark(book, "a.md")
    owner.commit(book, {"path": "a.md", "content": redacted, "confidential": False})
    vault.write({"a.md": f"{TEXT}\nMine."} if edited else {})
    assert list(vault.sync()) == (["a.md"] if edited else [])
    assert (owner.contents(book)["a.md"], vault.contents()["a.md"] == redacted) == (
        redacted,
        not edited,
    )


def test_a_synced_skills_folder_starts_confidential(owner, book, tmp_path):
    vault = Vault(tmp_path / "skills", owner, book)
    vault.write({"pricing.md": "The floor is nine."})
    vault.sync()
    assert owner.file(book, "pricing.md")["confidential"]


class Killed(BaseException):
    pass


@contextmanager
def killed_at(monkeypatch, step):
    """Before that one of the calls that change the disk or the book, or after the last."""
    calls = itertools.count()

    def mortal(function):
        def call(*arguments, **more):
            if next(calls) >= step:
                raise Killed
            return function(*arguments, **more)

        return call

    with monkeypatch.context() as patch:
        for holder, name in ((os, "replace"), (os, "rename"), (os, "unlink"), (Client, "call")):
            patch.setattr(holder, name, mortal(getattr(holder, name)))
        yield


def test_a_kill_at_any_step_is_made_good_by_the_next_sync(owner, team, tmp_path, monkeypatch):
    first, second, third = story(3)
    start = {"a.md": TEXT, "b.md": first, "c.md": second, "d.md": third, "e.md": "Edit."}
    expected = {
        "a.md": "Inés woke.\n\nThe rain came.\n\nShe left.\n\nAfter.\n",
        "b2.md": first,
        "c2.md": joined([second, "More."]),
        "e.md": "Edit, twice over.",
        "here.md": "Here, and again.",
        "there.md": "There.",
    }
    for step in itertools.count():
        book = owner.new_book(team, start)
        vault = Vault(tmp_path / str(step), owner, book)
        vault.sync()
        vault.write(
            {"a.md": TEXT.replace("fog", "rain"), "here.md": "Here.", "e.md": "Edit, once."}
        )
        vault.move("b.md", "b2.md")
        owner.commit(
            book,
            {"path": "a.md", "content": TEXT.replace("Ana", "Inés")},
            {"path": "c.md", "newPath": "c2.md", "content": expected["c2.md"]},
            {"path": "d.md", "delete": True},
            {"path": "there.md", "content": "There."},
        )
        try:
            with killed_at(monkeypatch, step):
                vault.sync()
            break
        except Killed:
            vault.write({path: expected[path] for path in ("e.md", "here.md")})
            vault.write({"a.md": vault.contents()["a.md"] + "\nAfter.\n"})
        assert vault.sync() == {}, step
        assert vault.contents() == owner.contents(book) == expected, step
    assert step > 8


def test_a_broken_state_another_book_or_another_history_changes_neither_side(
    owner, team, book, vault
):
    other, state = owner.new_book(team, {"a.md": "Other."}), (vault.root / STATE).read_text()
    vault.write({"a.md": "Mine."})
    before = owner.head(book), owner.head(other), vault.contents()
    for saved, asked, saying in (
        (state, other, "belongs to another book"),
        (state[:40], book, "is damaged"),
        (state.replace(owner.head(book), owner.head(other)), book, "a history that this book"),
    ):
        vault.write({STATE: saved})
        with pytest.raises(CommandError, match=saying):
            Vault(vault.root, owner, asked).sync()
    assert (owner.head(book), owner.head(other), vault.contents()) == before


def test_the_command_tells_what_it_would_do_then_does_it_and_fails_on_a_conflict(
    cli, owner, book, vault
):
    vault.write({"c.md": "New.", "a.md": "Mine."})
    head = owner.write(book, {"a.md": "Theirs."})
    assert "c.md: added in the book" in cli.error("sync", vault.root, "--dry-run")
    assert owner.head(book) == head
    assert "Conflict: a.md" in cli.error("sync", vault.root, "--message", "Notes")
    assert owner.book(book, "head { message }")["head"]["message"] == "Notes"


def test_a_watched_folder_follows_both_sides_alone_and_outlasts_being_unmounted(
    cli, owner, book, vault
):
    log = cli.folder / "watch.log"
    command = [PASAJE, "sync", vault.root, "--watch"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=cli.environment({}), stderr=output) as watcher,
    ):
        try:
            until(lambda: "Watching" in log.read_text())
            assert "Another `pasaje sync`" in cli.error("sync", vault.root)
            vault.write({"c.md": "Here."})
            until(lambda: "c.md: added in the book" in log.read_text())
            away = vault.root.rename(vault.root.with_name("away"))
            vault.root.mkdir()
            head = owner.write(book, {"c.md": "There."})
            until(lambda: "Waiting" in log.read_text())
            assert list(vault.root.iterdir()) == []
            away.replace(vault.root)
            until(lambda: vault.contents()["c.md"] == "There.")
            assert owner.head(book) == head
        finally:
            watcher.kill()


@pytest.mark.parametrize(("side", "text"), [("folder", "Mine."), ("book", "Theirs.")])
def test_the_command_settles_a_conflict_for_the_side_that_it_prefers(
    cli, owner, book, vault, side, text
):
    vault.write({"notes/b.md": "Mine."})
    owner.write(book, {"notes/b.md": "Theirs."})
    cli.output("sync", vault.root, "--prefer", side)
    assert owner.contents(book)["notes/b.md"] == text
