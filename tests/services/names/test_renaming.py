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
    with refused("CONFLICT", "Preview again"):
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
    with refused("INVALID", "two different"):
        rename(owner, book, pairs=[{"find": "Ana", "replacement": "Luz"}], **values)


def test_renaming_to_another_characters_name_is_refused_in_the_preview(owner, book):
    with refused("CONFLICT", "already a name of 'Pablo'"):
        rename(owner, book, replacement="Pablo", preview=True)
