"""What the safe defaults keep: who wrote last, what an import gave, and which texts are sealed."""

import re
import unicodedata
import zlib
from pathlib import Path

import numpy as np
from alembic import op
from sqlalchemy import text

revision = "0009"
down_revision = "0008"

HAN = "\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff60\U00020000-\U0003ffff"
WORD = re.compile(rf"[^\W_{HAN}]+|[^\W_]")
LAST_TEXT = text("""
    SELECT text FROM file_versions JOIN contents USING (team_id, book_id, file_id, written_in)
    WHERE file_id = :file ORDER BY since DESC LIMIT 1
""")
ADD_FINGERPRINT = text("""
    INSERT INTO fingerprints
    SELECT team_id, book_id, id, :shingles, :size FROM files WHERE id = :file
""")


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.run_script(script.read_text("utf-8"))
    connection = op.get_bind()
    for file in connection.scalars(text("SELECT id FROM files WHERE confidential")).all():
        found = _shingles(connection.scalar(LAST_TEXT, {"file": file}).decode())
        connection.execute(ADD_FINGERPRINT, {"file": file, "shingles": found, "size": len(found)})
    op.execute("SET CONSTRAINTS ALL IMMEDIATE")  # A later migration may alter the table.


def _shingles(content: str) -> list[int]:
    """The distinct hashes of each five words in a row, as this format stores them."""
    pieces = (content[at : at + 1000] for at in range(0, len(content), 1000))
    plain = "".join(unicodedata.normalize("NFKD", piece) for piece in pieces)
    plain = re.sub("[\u0300-\u036f]", "", plain).casefold()
    hashes = (zlib.crc32(word[0].encode()) for word in WORD.finditer(plain))
    words = np.fromiter(hashes, np.uint32)
    found = np.zeros(max(0, len(words) - 4), np.uint32)
    for step in range(5):
        found = found * np.uint32(0x9E3779B1) + words[step : step + len(found)]
    return np.unique(found.view(np.int32)).tolist()
