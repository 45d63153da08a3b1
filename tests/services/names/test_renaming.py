from tests.services.names.conftest import FILES
from tests.support.client import refused

RESULT = """... on Replacement { count baseCommit { token } nearMisses { excluded }
    changes { nodes { key found replacement } } }"""
PAIRS = [{"find": "Nela", "replacement": "Lola"}, {"find": "Canela", "replacement": "Vera"}]


def rename(user, book, **more):
    values = {"name": "Nela", "find": "María", "replacement": "Dolores", "pairs": PAIRS, **more}
    return user.call("replaceText", RESULT, bookToken=book, **values)


def test_one_commit_takes_each_name_to_its_own_form_and_leaves_what_is_not_her(owner, book):
    preview = rename(owner, book, preview=True)
    assert (preview["count"], preview["nearMisses"]) == (5, {"excluded": 2})
    assert owner.listed(book, "names", "name")[0] == {"name": "María"}
    rename(owner, book, baseCommit=preview["baseCommit"]["token"])
    assert owner.contents(book) == {
        "1.md": FILES["1.md"].replace("Nela", "Lola").replace("María rezó", "Dolores rezó"),
        "2.md": FILES["2.md"],
        "3.md": "—¡LOLA! —gritó Pablo. La nela no era ella.\n\nVera miró el pozo. Lola calló.",
    }
    assert len(owner.listed(book, "commits", "number")) == 2
    assert owner.find(book, "Dolores", mentions=True)["totalCount"] == 5


def test_an_undone_rename_loses_no_mention(owner, book):
    rename(owner, book)
    owner.change("undoCommit", book, commit=owner.head(book))
    assert owner.find(book, "Nela", mentions=True)["totalCount"] == 5


def test_single_occurrences_are_left_out_by_their_keys(owner, book):
    *_, last = rename(owner, book, preview=True)["changes"]["nodes"]
    owner.write(book, {"0.md": "Nela."})
    assert rename(owner, book, skip=[last["key"]])["count"] == 5
    assert owner.contents(book)["3.md"].endswith("Vera miró el pozo. Nela calló.")


def test_a_key_from_a_file_that_has_changed_changes_nothing(owner, book):
    *_, last = rename(owner, book, preview=True)["changes"]["nodes"]
    head = owner.write(book, {"3.md": FILES["3.md"] + " Fin."})
    with refused("CONFLICT", "no_such_replacement"):
        rename(owner, book, skip=[last["key"]])
    assert (owner.head(book), owner.listed(book, "names", "name")[0]["name"]) == (head, "María")


def test_a_form_that_is_not_given_stays_whole(owner, team):
    book = owner.new_book(team, {"a.md": "Ana y Ana Luz."})
    owner.put_names(book, {"name": "Ana", "aliases": ["Ana Luz"]})
    rename(owner, book, name="Ana", find="Ana", replacement="Eva", pairs=[])
    assert owner.contents(book) == {"a.md": "Eva y Ana Luz."}


def test_pairs_are_replaced_at_once_and_the_longer_wins(owner, team):
    book = owner.new_book(team, {"a.md": "Ana, Eva y Ana Luz. La VIRGEN ANA."})
    pairs = [{"find": "Eva", "replacement": "Ana"}, {"find": "Ana Luz", "replacement": "Sol"}]
    values = {"name": None, "find": "Ana", "replacement": "Eva", "excluding": ["Virgen Ana"]}
    rename(owner, book, pairs=pairs, **values)
    assert owner.contents(book) == {"a.md": "Eva, Ana y Sol. La VIRGEN ANA."}
    with refused("INVALID", "two_replacements"):
        rename(owner, book, pairs=[{"find": "Ana", "replacement": "Luz"}], **values)


def test_renaming_to_another_characters_name_is_refused_in_the_preview(owner, book):
    with refused("CONFLICT", "name_taken", name="Pablo"):
        rename(owner, book, replacement="Pablo", preview=True)


def test_a_longer_name_hides_only_itself_from_mentions_and_renames(owner, team):
    text = "Mary announced it. Mary rose. Mary Rose met Mary Ann and the virgin Mary."
    book = owner.new_book(team, {"a.md": text})
    owner.put_names(book, {"name": "Mary", "excluding": ["Virgin Mary"]}, "Mary Ann", "Mary Rose")
    assert owner.find(book, "Mary", mentions=True)["totalCount"] == 2
    assert owner.find(book, "Mary Rose", mentions=True)["totalCount"] == 1
    rename(owner, book, name="Mary", find="Mary", replacement="Jane", pairs=[])
    assert owner.contents(book) == {"a.md": text.replace("Mary", "Jane", 2)}


def test_a_chinese_name_is_renamed_in_both_scripts(owner, team):
    book = owner.new_book(team, {"a.md": "寶玉笑了。宝玉来了。"})
    owner.put_names(book, "宝玉")
    rename(owner, book, name="宝玉", find="宝玉", replacement="宝石", pairs=[])
    assert owner.contents(book) == {"a.md": "寶石笑了。宝石来了。"}


def test_a_rename_that_changes_no_text_leaves_the_name(owner, team):
    book = owner.new_book(team, {"a.md": "Llueve."})
    owner.put_names(book, "Ana")
    rename(owner, book, name="Ana", find="Ana", replacement="Eva", pairs=[])
    assert owner.listed(book, "names", "name") == [{"name": "Ana"}]


def test_forms_that_differ_by_an_accent_each_get_their_own_new_one(owner, team):
    book = owner.new_book(team, {"a.md": "María y Maria."})
    owner.put_names(book, {"name": "María", "aliases": ["Maria"]})
    rename(
        owner,
        book,
        name="María",
        replacement="Inés",
        pairs=[{"find": "Maria", "replacement": "Ines"}],
    )
    assert owner.listed(book, "names", "name aliases") == [
        {"name": "Inés", "aliases": ["Ines", "María", "Maria"]}
    ]
