"""History costs what was changed, and every version comes back byte for byte."""

import random

import pytest

from services.books import contents
from tests.support.client import refused
from tests.support.installation import Installation
from tests.support.words import joined, story

TEXT = "\ufeff林澤港\r\n\r\n" + joined(story(20))


def stored(pasaje, book):
    return pasaje.sql("SELECT sum(bytes), max(depth) FROM contents WHERE book_id = $1", book)[0]


@pytest.mark.parametrize("confidential", [False, True])
def test_small_edits_take_little_room_and_are_no_reads(pasaje, owner, team, confidential):
    book = owner.new_book(team, {"a.md": TEXT})
    owner.mark(book, "a.md", confidential)
    commits = [owner.write(book, {"a.md": f"{TEXT} {number}"}) for number in range(10)]
    assert stored(pasaje, book)[0] < 1.1 * len(TEXT.encode())
    assert {"action": "file.read"} not in owner.nodes(team, "auditLog", "action")
    assert owner.file(book, "a.md", commits[0])["content"] == f"{TEXT} 0"


def test_every_version_outlives_any_edits_restores_and_deletions_in_short_chains(
    pasaje, owner, team, monkeypatch
):
    monkeypatch.setattr(contents, "SHORTEST_CHAIN", 3)
    monkeypatch.setattr(contents, "LONGEST_CHAIN", 3)
    book, draw = owner.new_book(team, {"a.md": TEXT}), random.Random(1)
    versions, file = {owner.head(book): TEXT}, owner.file(book, "a.md")["token"]
    for number in range(40):
        if draw.random() < 0.3:
            if draw.random() < 0.3:
                owner.delete(book, "a.md")
            commit = draw.choice(list(versions))
            owner.change("restoreFile", book, fileToken=file, commit=commit)
            text = versions[owner.head(book)] = versions[commit]
            assert owner.find(book, "林澤港")["totalCount"] == text.count("林澤港")
        else:
            text = draw.choice(["", "Fog.", *[f"{TEXT} {number}"] * 8])
            versions[owner.write(book, {"a.md": text})] = text
    assert {commit: owner.file(book, "a.md", commit)["content"] for commit in versions} == versions
    together = owner.file(book, "a.md", selection="history(first: 100) { nodes { content } }")
    assert {one["content"] for one in together["history"]["nodes"]} == set(versions.values())
    assert stored(pasaje, book)[1] == 3


def test_a_mark_hides_packed_versions_and_unmarking_indexes_them(pasaje, owner, team, member):
    book = owner.new_book(team, {"a.md": f"{TEXT}\n\nThe old fee."})
    first, file = owner.head(book), owner.file(book, "a.md")["token"]
    owner.write(book, {"a.md": TEXT})
    owner.mark(book, "a.md")
    assert member("WRITER").file(book, "a.md", first)["content"] is None
    assert pasaje.sql_as(owner, f"SELECT 1 FROM content_chains(ARRAY['{file}'], ARRAY[1])") == []
    for call in (f"read_to_pack(ARRAY['{file}'], ARRAY[1])", f"repack('{file}', '', 1, '', false)"):
        assert not pasaje.could(owner, f"SELECT {call}")
    owner.mark(book, "a.md", False, withHistory=True)
    (hit,) = owner.ask(owner.indexed(book), "old fee", history=True, limit=1)["hits"]
    assert hit["passage"] == "The old fee."


def test_a_full_team_can_still_make_a_small_edit_but_not_add_a_file(postgres, model):
    with Installation(postgres, model, max_team_bytes=len(TEXT.encode()) + 500) as pasaje:
        user = pasaje.user()
        book = user.new_book(user.new_team(), {"a.md": TEXT})
        user.write(book, {"a.md": f"{TEXT} More."})
        with refused("TOO_LARGE"):
            user.write(book, {"b.md": TEXT})


def test_restores_cannot_unpack_a_team_past_its_limit(postgres, model):
    with Installation(postgres, model, max_team_bytes=len(TEXT.encode()) + 500) as pasaje:
        user = pasaje.user()
        book = user.new_book(user.new_team(), {"a.md": TEXT})
        first = user.head(book)
        user.write(book, {"a.md": f"{TEXT} More."})
        user.delete(book, "a.md")
        with refused("TOO_LARGE"):
            user.change("restoreBook", book, commit=first)
