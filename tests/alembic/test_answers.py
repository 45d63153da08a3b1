from models.migrate import migrate
from pasaje.backup import _load, _prepare
from pasaje.settings import Settings
from tests.support.project import FORMATS

KEEP = "INSERT INTO question_keeping SELECT id, 30 FROM teams"
ASK = """
    INSERT INTO questions
        (team_id, id, book_id, text, model_id, embedding, is_weak, is_unanswered, day)
    SELECT team_id, $1::text, id, $1::text, 1, '', true, $2, current_date FROM books
"""


def test_released_questions_keep_their_reports_and_no_score_becomes_a_verdict(postgres):
    url, run = postgres.new_database(), postgres.portal.call
    run(_load, Settings(), FORMATS / "0008.dump", url, run(_prepare, url))
    postgres.sql(KEEP, url=url)
    for text in ("reported", "weak"):
        postgres.sql(ASK, text, text == "reported", url=url)
    run(migrate, url)
    kept = postgres.sql("SELECT text, is_unanswered, verdict FROM questions ORDER BY 1", url=url)
    assert kept == [("reported", True, None), ("weak", False, None)]
    assert postgres.sql("SELECT answers_enabled FROM teams", url=url) == [(False,)]
