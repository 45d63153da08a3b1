from models.migrate import migrate
from pasaje.backup import _load, _prepare
from pasaje.settings import Settings
from tests.support.project import FORMATS

AS_IT_WAS_READ = """
    UPDATE passages SET text = $1, heading = 'title: Tide', words = 3, characters = 20
    WHERE number = 1 AND until IS NULL
        AND file_id IN (SELECT file_id FROM file_versions WHERE path LIKE '%.md') RETURNING id
"""


def test_released_front_matter_stops_being_a_heading_and_words(postgres):
    url, run = postgres.new_database(), postgres.portal.call
    run(_load, Settings(), FORMATS / "0001.dump", url, run(_prepare, url))
    ids = [row[0] for row in postgres.sql(AS_IT_WAS_READ, "---\ntitle: Tide\n---\nSea.", url=url)]
    run(migrate, url)
    now = "SELECT DISTINCT headings, words, characters FROM passages WHERE id = ANY($1)"
    assert postgres.sql(now, ids, url=url) == [(None, 1, 4)]
