import pytest

from tests.support.words import fresh_word, lines

SENTENCE = "The tide took the words out of the harbour one by one and {} gave them back."


def cited(user, book, query):
    hits = user.ask(book, query, history=True, limit=50)["hits"]
    return [
        (hit["passage"], hit["path"], hit["paragraph"], hit["commitToken"], hit["current"])
        for hit in hits
    ]


def test_removed_text_is_cited_where_it_last_stood(owner, team):
    book = owner.new_book(team, {"a.md": "Dawn.\n\nOld metaphor."})
    owner.move(book, "a.md", "b.md")
    last = owner.write(book, {"b.md": "New.\n\nDawn.\n\nOld metaphor."})
    owner.commit(book, {"path": "b.md", "newPath": "c.md", "content": "Dawn."})
    assert owner.passages(book, "metaphor") == ["Dawn."]
    assert cited(owner, book, "metaphor")[0] == ("Old metaphor.", "b.md", 3, last, False)


def test_a_text_that_came_back_appears_once_as_current(owner, team):
    book = owner.new_book(team, {"a.md": "Dawn."})
    owner.delete(book, "a.md")
    head = owner.write(book, {"b.md": "Dawn."})
    assert cited(owner, book, "dawn") == [("Dawn.", "b.md", 1, head, True)]


def test_many_near_versions_give_one_hit_and_crowd_out_nothing(owner, team):
    book = owner.new_book(team, {"b.md": "Rain.\n\nSnow."})
    for number in range(15):
        owner.write(book, {"a.md": SENTENCE.format(f"v{number}")})
    hits = owner.ask(owner.indexed(book), "tide harbour", history=True, limit=3)["hits"]
    assert sorted(hit["path"] for hit in hits) == ["a.md", "b.md", "b.md"]
    assert cited(owner, book, "v3")[0][::4] == (SENTENCE.format("v3"), False)


def test_similar_paragraphs_that_stand_together_stay_two(owner, team):
    book = owner.new_book(
        team, {"a.md": f"{SENTENCE.format('never')}\n\n{SENTENCE.format('always')}"}
    )
    assert len(cited(owner, book, "tide")) == 2


def test_the_past_is_embedded_after_the_present_and_ready_covers_it(
    owner, team, model, monkeypatch
):
    monkeypatch.setattr("services.indexing.status.PATIENCE_SECONDS", 0.1)
    old, new = fresh_word(), fresh_word()
    with model.holding(old) as arrived:
        with model.refusing(503):
            book = owner.new_book(team, {"a.md": old})
            owner.write(book, {"a.md": new})
        assert arrived.wait(30)
        answer = owner.ask(book, "any")
        assert (answer["index"]["state"], answer["hits"][0]["passage"]) == ("UPDATING", new)
    assert cited(owner, owner.indexed(book), old)[0][0] == old


@pytest.mark.parametrize("deleted", [False, True])
def test_a_confidential_files_past_is_out_until_its_history_is_opened(owner, team, deleted):
    book = owner.new_book(team, {"open.md": "Open."})
    first = owner.write(book, {"a.md": "Old fee."})
    second = owner.write(book, {"a.md": "Intro.\n\nNew rate."})
    token = owner.file(book, "a.md")["token"]
    if deleted:
        owner.delete(book, "a.md")
    before = cited(owner, book, "old fee")
    assert before[0] == ("Old fee.", "a.md", 1, first, False)
    assert ("New rate.", "a.md", 2, second, not deleted) in before

    owner.mark(book, fileToken=token)
    assert [found[0] for found in cited(owner, book, "old fee")] == ["Open."]
    owner.mark(book, fileToken=token, confidential=False, withHistory=True)
    head = owner.head(book)  # Unmarking has made one.
    now = [(*place, head if current else commit, current) for *place, commit, current in before]
    assert cited(owner, book, "old fee") == now
    assert owner.index(book)["paragraphsTotal"] == (1 if deleted else 3)


def test_a_text_that_stands_twice_and_has_a_near_version_appears_once(owner, team):
    book = owner.new_book(team, {"a.md": SENTENCE.format("never")})
    owner.write(book, dict.fromkeys(["a.md", "b.md"], SENTENCE.format("always")))
    assert len(cited(owner, book, SENTENCE.format("never"))) == 1


def test_a_file_that_has_left_a_folder_does_not_crowd_out_what_is_in_it(owner, team):
    book = owner.new_book(team, {"drafts/a.md": lines(90, "tide"), "drafts/b.md": "Rain."})
    owner.move(book, "drafts/a.md", "final/a.md")
    hits = owner.ask(owner.indexed(book), "tide", history=True, folder="drafts", limit=1)["hits"]
    assert [hit["path"] for hit in hits] == ["drafts/b.md"]
