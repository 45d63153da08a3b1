import pytest

from tests.support.assistant import assistant_of
from tests.support.browsing import visitor_of
from tests.support.words import fresh_word

GAPS = "questions times reported"
ASKED = "token text times verdict reported bestHit { path }"
CHECK = "... on QuestionCheck { verdict creditsCharged bestHit { path } }"
FILES = {
    "tide.md": "Boats leave at high tide.",
    "ink.md": "Sign in blue ink.",
    "skills/s.md": "Fee.",
}


@pytest.fixture
def base(owner, team):
    return owner.indexed(owner.new_book(team, FILES, kind="KNOWLEDGE"))


@pytest.fixture
def kept(owner, team, base):
    """The knowledge base, of a team that keeps its questions."""
    owner.call("keepQuestions", teamToken=team, days=7)
    return base


def gaps(user, team):
    return [
        one
        for gap in user.nodes(team, "knowledgeGaps", f"asked {{ {ASKED} }}")
        for one in gap["asked"]
    ]


def unjudged(user, team):
    return user.nodes(team, "unjudgedQuestions", ASKED)


def texts(questions):
    return [one["text"] for one in questions]


def a_day_later(pasaje, team, days=1):
    older = "day = day - $1::int, id = 'qu_' || left(md5(id), 24)"
    pasaje.sql(f"UPDATE questions SET {older} WHERE team_id = $2", days, team)


def test_nothing_is_kept_until_an_owner_asks_and_stopping_erases_it(pasaje, owner, team, base):
    word = fresh_word()
    owner.ask(base, word)
    assert pasaje.tables_with(word) == []
    owner.call("keepQuestions", teamToken=team, days=30)
    owner.ask(base, word)
    assert pasaje.tables_with(word) == ["questions"]
    assert owner.token not in str(pasaje.sql("SELECT * FROM questions"))
    owner.call("keepQuestions", teamToken=team, days=0)
    assert pasaje.tables_with(word) == []


def test_only_what_an_answer_found_uncovered_is_a_gap_whatever_the_scores(
    owner, team, kept, member
):
    editor = member("EDITOR")
    for question in ("¿Cuándo zarpan? tide", "Boats leave at high noon", "annual leave days"):
        editor.answer(kept, question, idempotencyKey=question)
    editor.answer(kept, "annual leave days", idempotencyKey="annual leave days")
    editor.answer(kept, "Annual leave days")
    editor.answer(kept, "leave annual days?")
    editor.ask(kept, "parking")
    assert owner.nodes(team, "knowledgeGaps", GAPS) == [
        {"questions": ["annual leave days", "leave annual days?"], "times": 3, "reported": False},
        {"questions": ["Boats leave at high noon"], "times": 1, "reported": False},
    ]
    assert texts(unjudged(owner, team)) == ["parking"]
    page = visitor_of(owner).get(f"/teams/{team}/gaps").follow("Write the page")
    assert page.value("content").startswith("# annual leave days")


def test_a_verdict_on_part_of_a_book_or_on_an_unfinished_index_makes_no_gap(
    owner, team, kept, model
):
    owner.answer(kept, "Which ink?", folder="tide.md")
    with model.holding(word := fresh_word()):
        owner.write(kept, {"new.md": f"Parking is in {word}."})
        assert owner.answer(kept, "Where is parking?")["verdict"] == "NOT_FOUND"
    assert (gaps(owner, team), len(unjudged(owner, team))) == ([], 2)


def test_questions_about_a_manuscript_are_not_kept(owner, team, kept):
    novel = owner.indexed(owner.new_book(team, {"a.md": "The owl sleeps."}))
    owner.answer(novel, "a private matter")
    owner.call("semanticSearch", teamToken=team, query="The owl sleeps.")
    owner.call("answer", teamToken=team, question="Boats leave at high owl")
    owner.call("answer", teamToken=team, question="The owl sleeps badly")
    assert gaps(owner, team) + unjudged(owner, team) == []


def test_a_page_is_found_by_being_a_best_hit_or_a_source(owner, team, kept):
    owner.answer(kept, "Sign in blue crayon")
    owner.ask(kept, FILES["tide.md"])
    assert owner.nodes(team, "neverFound", "path") == [{"path": "ink.md"}]
    owner.answer(kept, "Boats leave at high ink")
    assert owner.nodes(team, "neverFound", "path") == []


def test_a_gap_is_closed_by_checking_it_again_once_its_page_is_written(pasaje, owner, team, kept):
    owner.answer(kept, "Where is parking?")
    a_day_later(pasaje, team)
    token = owner.answer(kept, "where is parking?", "... on Answer { questionToken }")[
        "questionToken"
    ]
    owner.call("markUnanswered", questionToken=token)
    page = visitor_of(owner).get(f"/teams/{team}/gaps").press("Check again (10 credits)")
    assert ("not fully covered" in page.text(".notice"), gaps(owner, team)[0]["times"]) == (True, 2)
    owner.write(kept, {"cars.md": "Parking is behind the office."})
    owner.indexed(kept)
    check = owner.call("checkQuestion", CHECK, teamToken=team, questionToken=token)
    assert check == {"verdict": "COVERED", "creditsCharged": 10, "bestHit": {"path": "cars.md"}}
    assert gaps(owner, team) + unjudged(owner, team) == []


def test_a_later_answer_closes_a_gap_but_not_a_persons_report(pasaje, owner, team, kept):
    for question in ("Where is parking?", "Who has the keys?"):
        owner.answer(kept, question)
    owner.call("markUnanswered", questionToken=gaps(owner, team)[0]["token"])
    a_day_later(pasaje, team)
    owner.write(kept, {"cars.md": "Parking needs keys."})
    for question in ("Where is parking?", "Who has the keys?"):
        owner.answer(owner.indexed(kept), question)
    assert texts(gaps(owner, team)) == ["Where is parking?"]


def test_a_page_written_in_another_book_that_day_closes_the_gap(owner, team, kept):
    for word in (fresh_word() for _ in range(4)):  # The rows' ids tell no order.
        owner.call("answer", teamToken=team, question=word)
        owner.indexed(owner.new_book(team, {"a.md": f"The {word}."}, "KNOWLEDGE"))
        owner.call("answer", teamToken=team, question=word)
    assert gaps(owner, team) == []


def test_a_dismissed_question_returns_only_when_it_is_found_uncovered_again(
    pasaje, owner, team, kept
):
    owner.answer(kept, "Where is parking?")
    page = visitor_of(owner).get(f"/teams/{team}/gaps").press("Dismiss")
    assert "parking" not in page.text()
    a_day_later(pasaje, team)
    owner.ask(kept, "Where is parking?")
    assert gaps(owner, team) + unjudged(owner, team) == []
    owner.answer(kept, "Where is parking?")
    assert texts(gaps(owner, team)) == ["Where is parking?"]


def test_like_questions_are_each_shown_and_dismissed_apart(owner, team, kept):
    questions = [
        f"How many days of paid leave do {who}" for who in ("fathers", "fathers", "interns")
    ]
    for question in questions:
        owner.answer(kept, question)
    page = visitor_of(owner).get(f"/teams/{team}/gaps")
    assert page.text(".question > p > bdi").startswith(questions[0])
    assert (questions[2] in page.text(), len(owner.nodes(team, "knowledgeGaps", GAPS))) == (True, 1)
    page.press("Dismiss")
    assert texts(gaps(owner, team)) == [questions[2]]


def test_with_no_answers_an_admin_judges_the_most_asked_by_their_best_hits(owner, team, kept):
    owner.allow_answers(team, enabled=False)
    for question in ("When do boats leave?", "Sign in pencil?", "Sign in pencil?"):
        owner.ask(kept, question)
    assert [(one["text"], one["times"], one["bestHit"]) for one in unjudged(owner, team)] == [
        ("Sign in pencil?", 2, {"path": "ink.md"}),
        ("When do boats leave?", 1, {"path": "tide.md"}),
    ]
    page = visitor_of(owner).get(f"/teams/{team}/gaps")
    assert "Best passage: ink.md §1 Sign in blue ink." in page.text()
    page = page.press("It is not covered")
    owner.write(kept, {"pencil.md": "Sign in pencil."})
    owner.indexed(kept)
    assert "pencil.md §1" in page.press("Check again (2 credits)").text()
    assert texts(gaps(owner, team)) == ["Sign in pencil?"]


def test_a_best_hit_goes_when_its_file_is_marked(owner, team, kept):
    owner.ask(kept, "Sign in pencil?")
    owner.mark(kept, "ink.md")
    assert [one["bestHit"] for one in unjudged(owner, team)] == [None]


def test_members_are_told_and_can_say_that_a_hit_was_no_answer(owner, team, kept, member):
    page = visitor_of(editor := member("EDITOR")).get(f"/teams/{team}")
    assert "kept for 7 days" in page.text()
    page.press("Search", query=FILES["tide.md"]).press("This did not answer it")
    page.press("Search", query="Which tide?", by="answer").press("This did not answer it")
    with assistant_of(editor) as assistant:
        found = assistant.data("semantic_search", book_token=kept, query=FILES["ink.md"])
        assistant.text("report_unanswered", question_token=found["question_token"])
    assert [gap["reported"] for gap in gaps(owner, team)] == [True] * 3


def test_a_question_is_hidden_and_swept_when_its_days_are_over(pasaje, owner, team, kept):
    owner.answer(kept, word := fresh_word())
    for age, left in ((6, 1), (1, 0)):
        a_day_later(pasaje, team, age)
        assert len(gaps(owner, team)) == left
        pasaje.sql_as_worker("", "DELETE FROM questions")
        assert len(pasaje.tables_with(word)) == left


def test_only_an_admin_can_judge_in_the_database(pasaje, owner, kept, member):
    owner.ask(kept, "parking")
    judge = "UPDATE questions SET is_dismissed = true"
    assert [pasaje.could(user, judge) for user in (owner, member("WRITER"))] == [True, False]
