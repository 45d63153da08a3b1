from models.migrate import migrate
from pasaje.backup import _load, _prepare
from pasaje.settings import Settings
from tests.support.project import FORMATS

STORED = "SELECT id, first_paragraph, last_paragraph, text, described, stale FROM synopses"


def test_released_synopses_stay_as_they_were_and_belong_to_no_token(postgres):
    url, run = postgres.new_database(), postgres.portal.call
    run(_load, Settings(), FORMATS / "0008.dump", url, run(_prepare, url))
    before = sorted(postgres.sql(STORED, url=url))
    run(migrate, url)
    assert before
    assert (
        sorted(postgres.sql(f"{STORED} WHERE token_id IS NULL AND NOT sealed", url=url)) == before
    )
