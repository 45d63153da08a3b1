"""Keeping names, and where they are mentioned."""

import io
import json
import re
import zipfile

import pytest

from tests.services.importing.support import importing
from tests.support.client import outcome, refused
from tests.support.words import fresh_word

FIELDS = "name kind aliases excluding"
TABLE = """mentionTable { chapters { path } rows { nodes {
    name { name } total counts first { path paragraph } last { path paragraph } } } }"""


def counts(user, book):
    rows = user.book(book, TABLE)["mentionTable"]["rows"]["nodes"]
    return {row["name"]["name"]: row["counts"] for row in rows}


def token_of(user, book, name):
    return next(
        one["token"] for one in user.listed(book, "names", "token name") if one["name"] == name
    )


def test_the_table_counts_each_form_and_nothing_that_is_another_name(owner, team, book):
    table = owner.book(book, TABLE)["mentionTable"]
    assert [one["path"] for one in table["chapters"]] == ["1.md", "2.md", "3.md"]
    assert table["rows"]["nodes"][0] == {
        "name": {"name": "María"},
        "total": 5,
        "counts": [2, 0, 3],
        "first": {"path": "1.md", "paragraph": 1},
        "last": {"path": "3.md", "paragraph": 2},
    }
    assert counts(owner, book) == {
        "María": [2, 0, 3],
        "Pablo": [0, 1, 1],
        "Teresa Canela": [0, 1, 0],
    }
    assert owner.balance(team) == 1000


def test_the_mentions_are_those_that_the_table_counts(owner, book):
    found = owner.find(book, "nela", mentions=True)
    assert found["files"] == [{"path": "1.md", "count": 2}, {"path": "3.md", "count": 3}]
    assert owner.find(book, "María", mentions=True, fromPath="3.md")["totalCount"] == 3
    with refused("NOT_FOUND", "no_such_name"):
        owner.find(book, "Celipín", mentions=True)
    with refused("INVALID", "mentions_and_matching"):
        owner.find(book, "Nela", mentions=True, fuzzy=True)


def test_the_table_follows_edits_changes_of_names_and_marks(owner, book):
    counts(owner, book)
    owner.write(book, {"2.md": "Pablo, Pablo y la Nela."})
    owner.call("removeName", bookToken=book, nameToken=token_of(owner, book, "Teresa Canela"))
    owner.put_names(book, {"name": "Pablo", "aliases": ["gritó"]})
    assert counts(owner, book) == {"María": [2, 1, 3], "Pablo": [0, 2, 2]}
    owner.mark(book, "3.md")
    assert counts(owner, book) == {"María": [2, 1], "Pablo": [0, 2]}


def test_a_chinese_name_is_counted_in_either_script_and_not_inside_a_longer_one(owner, team):
    book = owner.new_book(team, {"a.md": "寶玉見了甄寶玉。賈寶玉笑了，宝玉又摸通靈寶玉。"})
    owner.put_names(
        book, {"name": "宝玉", "aliases": ["贾宝玉"], "excluding": ["通灵宝玉"]}, "甄宝玉"
    )
    assert counts(owner, book) == {"宝玉": [3], "甄宝玉": [1]}


def test_a_name_that_comes_again_is_added_to_and_replaced_only_by_its_token(owner, book):
    (first,) = owner.put_names(book, {"name": "nela", "aliases": ["Mariquilla", "CANELA"]})
    assert (first["name"], first["aliases"]) == ("María", ["Nela", "Canela", "Mariquilla"])
    assert owner.put_names(book, "María") == [first]
    replacement = {"name": "Marianela", "kind": "PLACE", "replaces": first["token"]}
    assert owner.put_names(book, replacement)[0]["aliases"] == []
    with refused("CONFLICT", "name_changed"):
        owner.put_names(book, replacement)


@pytest.mark.parametrize(
    ("name", "code", "reason", "values"),
    [
        ({"name": "Celipín", "aliases": ["pablo"]}, "CONFLICT", "name_taken", {"name": "Pablo"}),
        ({"name": "Ana", "excluding": ["ANA"]}, "INVALID", "name_excludes_itself", {}),
        ({"name": "—"}, "INVALID", "name_has_no_letter", {}),
        ({"name": " "}, "INVALID", "blank", {}),
        ({"name": "a" * 101}, "TOO_LARGE", "too_long", {"limit": 100}),
        (
            {"name": "Ana", "aliases": [f"A{n}" for n in range(21)]},
            "TOO_LARGE",
            "too_many_alternatives",
            {"setting": "PASAJE_MAX_ALTERNATIVES"},
        ),
    ],
)
def test_a_bad_name_is_refused_with_its_cause_and_none_is_stored(
    owner, book, name, code, reason, values
):
    with refused(code, reason, **values):
        owner.put_names(book, "Sofía", name)
    assert len(owner.listed(book, "names", "name")) == 3


def test_a_book_keeps_only_so_many_names(pasaje, owner, book, monkeypatch):
    monkeypatch.setattr(pasaje.services.limits, "max_book_names", 4)
    assert [outcome(owner.put_names, book, one) for one in ("Ana", "Eva", "Ana")] == [
        "OK",
        "TOO_LARGE",
        "OK",
    ]


def test_suggestions_come_from_open_text_and_leave_out_what_is_kept(owner, team):
    secret = "".join(filter(str.isalpha, fresh_word())).title()
    files = {
        "a.md": "Then Irene met Mr. Ward at Dover. " * 3,
        "skills/s.md": f"We pay {secret} well. " * 3,
    }
    book = owner.new_book(team, files)
    assert owner.listed(book, "suggestedNames", "name kind mentions") == [
        {"name": "Dover", "kind": "PLACE", "mentions": 3},
        {"name": "Irene", "kind": "CHARACTER", "mentions": 3},
        {"name": "Mr. Ward", "kind": "CHARACTER", "mentions": 3},
    ]
    owner.put_names(book, "Irene", "Dover", secret)
    assert owner.listed(book, "suggestedNames", "name") == [{"name": "Mr. Ward"}]
    assert counts(owner, book)[secret] == [0]


def test_names_are_exported_and_imported_with_the_book(owner, team, book):
    exported = owner.export(book).content
    copy = importing(owner, team, {"book.zip": exported})["book"]["token"]
    assert owner.listed(copy, "names", FIELDS) == owner.listed(book, "names", FIELDS)
    assert owner.contents(copy) == owner.contents(book)
    assert ".pasaje/names.json" in zipfile.ZipFile(io.BytesIO(exported)).namelist()


def test_an_import_adds_to_the_names_and_reports_those_that_clash(owner, book):
    names = [{"name": "Pablo", "aliases": ["el ciego"]}, {"name": "Eva", "aliases": ["Nela"]}]
    files = {"4.md": "Fin.", ".pasaje/names.json": json.dumps({"names": names})}
    report = importing(owner, None, files, "report { note warning }", bookToken=book)["report"]
    assert "1 of 2; 'Eva' left out: 'Nela' is already a name of 'María'" in report[-1]["note"]
    assert [one["aliases"] for one in owner.listed(book, "names", FIELDS)] == [
        ["Nela", "Canela"],
        [],
        ["el ciego"],
    ]
    with refused(
        "INVALID",
        "synopses_file_damaged",
        path=".pasaje/names.json",
        cause=re.compile("names: 0: name"),
    ):
        importing(owner, None, files | {".pasaje/names.json": '{"names": [{}]}'}, bookToken=book)


def test_the_commands_carry_names_through_a_folder_and_search_with_them(cli, owner, book):
    assert "with names" in cli.run("export", book, "out").stderr
    copy = cli.output("import", "out").split()[-1]
    assert len(owner.listed(copy, "names", "name")) == 3
    found = cli.run("search", "Nela", "--book", copy, "--literal", "--mentions", "--from", "2.md")
    assert "3 occurrences in 1 file" in found.stderr
