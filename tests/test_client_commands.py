import json

import pytest

from tests.support.model import StubModel


@pytest.fixture
def cli(program, pasaje, owner):
    program.settings |= {"url": pasaje.url, "token": owner.secret}
    return program


def test_import_makes_a_book_that_both_searches_print_from(cli, owner, team):
    (cli.folder / "novel/caps").mkdir(parents=True)
    (cli.folder / "novel/caps/1.txt").write_bytes(
        "Llovió.\r\n\r\nEl [b]faro\r\n\x1b[2Jardía.".encode("cp1252")
    )
    (cli.folder / "novel/trato.md").write_text("El faro cuesta mucho.")
    done = cli.run("import", "novel", "--confidential", "trato.md")
    book = done.stdout.strip()
    assert "caps/1.txt: read as Windows-1252" in done.stderr
    assert owner.book(book, "title") == {"title": "novel"}

    by_meaning = cli.output("search", "faro", "--limit", "1").splitlines()
    assert by_meaning[0].startswith("caps/1.txt §2  (score ")
    assert by_meaning[1] == "  El [b]faro \ufffd[2Jardía."
    assert "caps/1.txt:3 §2  in “novel”\n  Llovió.\n\n> El [b]faro\n" in cli.output(
        "search", "FARO", "--literal"
    )
    answer = json.loads(cli.output("search", "faro", "--book", book, "--json"))
    assert [hit["paragraph"] for hit in answer["hits"]] == [2, 1]


def test_import_follows_the_index_when_asked(cli, owner, team):
    (cli.folder / "a.md").write_text("\n\n".join(map(str, range(200))))
    done = cli.run("import", "a.md", "--team", team, "--wait")
    assert "200/200" in done.stderr
    assert owner.index(done.stdout.strip())["state"] == "READY"


def test_a_refused_import_names_the_file_and_leaves_no_book(cli, owner, team):
    (cli.folder / "good.md").write_text("Fine.")
    (cli.folder / "nul.md").write_text("a\0")
    assert "'nul.md' has a NUL" in cli.error("import", ".", "--team", team)
    assert owner.team(team, "books { nodes { token } }")["books"]["nodes"] == []


def test_with_several_teams_import_lists_them(cli, owner):
    (cli.folder / "a.md").write_text("Text.")
    teams = [owner.new_team("One"), owner.new_team("Two")]
    assert f"--team:\n  {teams[0]}  One\n  {teams[1]}  Two" in cli.error("import", "a.md")


def test_each_failure_to_search_names_its_cause(cli):
    with StubModel() as gone:
        pass
    search = ["search", "sea", "--book", "bk_unknown"]
    assert "no such book" in cli.error(*search)
    assert "token is unknown" in cli.error(*search, token="pasaje_wrong")
    assert "PASAJE_TOKEN: it has a character" in cli.error(*search, token="“quoted”")
    assert "no such book" in cli.error(*search, url=cli.settings["url"] + "\r")
    assert "Set PASAJE_TOKEN" in cli.error(*search, token="")
    assert "does not answer" in cli.error(*search, url=gone.url)
    assert "PASAJE_URL: it must be an address" in cli.error(*search, url="localhost")


def test_a_terminal_without_the_books_characters_gets_an_answer_and_valid_json(cli, owner, team):
    owner.new_book(team, {"a.md": "Fog 霧"})
    ascii_only = {"extra_environment": {"PYTHONIOENCODING": "ascii"}}
    assert "> Fog ?" in cli.output("search", "fog", "--literal", **ascii_only)
    found = json.loads(cli.output("search", "fog", "--literal", "--json", **ascii_only))
    assert found["matches"][0]["text"] == "Fog 霧"
