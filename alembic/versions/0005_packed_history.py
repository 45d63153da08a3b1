"""Earlier versions become differences from later ones, and a caller comes with its party."""

import itertools
from pathlib import Path

from alembic import op
from sqlalchemy import text

from models.migrate import run_script
from services.books.contents import may_lean, pack, unpack

revision = "0005"
down_revision = "0004"

# In each list the content of the file's last version, which stays whole, comes last.
HISTORIES = """
    SELECT team_id, book_id, file_id, array_agg(written_in ORDER BY written_in = last, written_in)
    FROM contents JOIN (
        SELECT DISTINCT ON (file_id) file_id, written_in AS last
        FROM file_versions ORDER BY file_id, since DESC
    ) AS latest USING (file_id)
    GROUP BY team_id, book_id, file_id HAVING count(*) > 1
"""
ROW = "(team_id, book_id, file_id, written_in) = (:team, :book, :file, :number)"
READ = text(f"SELECT text FROM contents WHERE {ROW}")
PACK = text(
    "UPDATE contents SET text = :frame, unpacked_bytes = bytes, digest = sha256(text), "
    f"against = :against WHERE {ROW}"
)
SET_DEPTH = text(f"UPDATE contents SET depth = :depth WHERE {ROW}")


def upgrade() -> None:
    run_script(Path(__file__).with_suffix(".sql").read_text("utf-8"))
    for team, book, file, numbers in op.get_bind().execute(text(HISTORIES)).all():
        pack_history([{"team": team, "book": book, "file": file, "number": n} for n in numbers])


def pack_history(keys: list[dict[str, object]]) -> None:
    connection, depth = op.get_bind(), 0
    rows = ((key, connection.scalar(READ, key)) for key in keys)
    for (key, earlier), (later_key, later) in itertools.pairwise(rows):
        dictionary = later if may_lean(earlier, depth, later) else None
        frame = pack(earlier, dictionary)
        is_worth_it = len(frame) < len(earlier) and unpack(frame, dictionary) == earlier
        depth = depth + 1 if is_worth_it and dictionary else 0
        if is_worth_it:
            against = later_key["number"] if dictionary else None
            connection.execute(PACK, key | {"frame": frame, "against": against})
            connection.execute(SET_DEPTH, later_key | {"depth": depth})
