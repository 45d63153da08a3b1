import json
import zipfile

from tests.support.model import StubModel
from tests.support.words import fresh_word


def test_import_makes_a_book_that_both_searches_print_from(cli, owner, team):
    (cli.folder / "novel/caps").mkdir(parents=True)
    (cli.folder / "novel/caps/1.txt").write_bytes(
        ("Llovió.\r\n\r\nEl [b]faro\r\n\x1b[2Jardía." + "\r\n" * 50).encode("cp1252")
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


def test_importing_again_is_one_commit_that_embeds_only_what_changed(cli, model, owner, team):
    word, folder = fresh_word(), cli.folder / "novel"
    folder.mkdir()
    for name in ("1.md", "2.md", "3.md"):
        (folder / name).write_text(f"{word} in {name}")
    book = owner.indexed(cli.last_line("import", "novel"))
    assert "Nothing has changed" in cli.run("import", "novel", "--book", book).stderr
    (folder / "1.md").write_text(f"{word} in 1.md\n\n{word} again")
    (folder / "3.md").unlink()
    done = cli.run("import", "novel", "--book", book, "--prune")
    assert "3.md: deleted" in done.stderr
    assert list(owner.contents(owner.indexed(book))) == ["1.md", "2.md"]
    assert (len(owner.listed(book, "commits", "token")), len(model.texts_with(word))) == (2, 4)


def test_a_writers_import_skips_and_names_what_is_confidential(cli, owner, team, member):
    book = owner.new_book(team, {"deal.md": "Fee.", "old.md": "Old."}, "KNOWLEDGE")
    for path in ("deal.md", "old.md"):
        owner.mark(book, path)
    (cli.folder / "kb/skills").mkdir(parents=True)
    for path in ("deal.md", "rules.md", "skills/s.md"):
        (cli.folder / "kb" / path).write_text("New.")
    writer = {"token": member("WRITER").secret}
    report = cli.run("import", "kb", "--book", book, **writer).stderr
    for path in ("deal.md", "skills/s.md"):
        assert f"{path}: left out: it is confidential" in report
    assert owner.contents(book) == {"deal.md": "Fee.", "old.md": "Old.", "rules.md": "New."}
    assert "No book was made" in cli.error("import", "kb/skills", "--kind", "KNOWLEDGE", **writer)


def test_importing_again_keeps_a_confidential_source_so_when_its_chapters_shift(cli, owner, team):
    source, chapters = (
        cli.folder / "deal.md",
        [f"# Chapter {n}\n\n{'Fee. ' * 99}\n\n" for n in (1, 2, 3)],
    )
    source.write_text("".join(chapters[1:]))
    book = cli.last_line("import", "deal.md", "--split", "--confidential", "deal.md")
    source.write_text("".join(chapters))
    for flags in (["--split"], []):
        assert "confidential" in cli.run("import", "deal.md", "--book", book, *flags).stderr
    assert (len(owner.contents(book)), owner.find(book, "fee")["totalCount"]) == (3, 0)


def test_import_splits_chapters_in_a_named_encoding(cli, owner, team):
    chapters = [f"第{number}回 雾\n\n{'林泽港的雾很浓。' * 40}\n\n" for number in "一二"]
    (cli.folder / "a.txt").write_bytes("".join(chapters).encode("gb18030"))
    done = cli.run("import", "a.txt", "--split", "--encoding", "gb18030")
    assert "a.txt → a/001.txt … a/002.txt (2 files)\n" in done.stderr
    assert list(owner.contents(done.stdout.strip()).values()) == chapters


def test_export_writes_a_folder_or_a_zip_and_overwrites_nothing(cli, owner, team):
    book = owner.new_book(team, {"a/1.md": "\ufeffUno\r\n"})
    first = owner.head(book)
    owner.write(book, {"a/1.md": "Dos"})
    cli.output("export", book, "out", "--commit", first)
    cli.output("export", book, "out.zip")
    assert (cli.folder / "out/a/1.md").read_bytes() == "\ufeffUno\r\n".encode()
    assert zipfile.ZipFile(cli.folder / "out.zip").read("a/1.md") == b"Dos"
    for target in ("out", "out.zip"):
        assert "in the way" in cli.error("export", book, target)
    assert "no such book" in cli.error("export", "bk_unknown", "other")
    assert not (cli.folder / "other").exists()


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


def test_search_takes_rephrasings_a_place_and_an_order_and_shows_scenes(cli, owner, team):
    book = owner.new_book(team, {"1.md": "Dusk.\n\nShe slammed it.", "2.md": "She slammed it."})
    owner.describe(book, "1.md", 1, 2)
    options = "--rephrase", "slammed", "--rephrase", "hit", "--before", "2.md", "--in-order"
    shown = cli.output("search", "anger", "--book", book, "--scene", *options)
    assert (shown[:7], "2.md" in shown) == ("1.md §1", False)
    assert "The scene, §1–2:\n\n    Synopsis: A quarrel.\n\n    Dusk." in shown
    assert "Give --book" in cli.error("search", "anger", *options)


def test_synopses_go_out_to_a_folder_and_back(cli, owner, team):
    book = owner.new_book(team, {"1.md": "Dusk."})
    owner.describe(book, "1.md", 1, 1)
    assert "1 file, with synopses," in cli.run("export", book, "out").stderr
    assert owner.described(cli.last_line("import", "out")) == owner.described(book)
