"""Earlier versions become differences from later ones, and a caller comes with its party."""

import itertools
import sys
from pathlib import Path

from alembic import op
from sqlalchemy import text

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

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
    op.run_script(Path(__file__).with_suffix(".sql").read_text("utf-8"))
    for team, book, file, numbers in op.get_bind().execute(text(HISTORIES)).all():
        pack_history([{"team": team, "book": book, "file": file, "number": n} for n in numbers])


def pack_history(keys: list[dict[str, object]]) -> None:
    connection, depth = op.get_bind(), 0
    rows = ((key, connection.scalar(READ, key)) for key in keys)
    for (key, earlier), (later_key, later) in itertools.pairwise(rows):
        dictionary = later if _may_lean(earlier, depth, later) else None
        frame = _pack(earlier, dictionary)
        is_worth_it = len(frame) < len(earlier) and _unpack(frame, dictionary) == earlier
        depth = depth + 1 if is_worth_it and dictionary else 0
        if is_worth_it:
            against = later_key["number"] if dictionary else None
            connection.execute(PACK, key | {"frame": frame, "against": against})
            connection.execute(SET_DEPTH, later_key | {"depth": depth})


# The rest is a frozen copy of how this format packed a text.

SHORTEST_DICTIONARY = 8
LONGEST_CHAIN, SHORTEST_CHAIN, CHAIN_BYTES = 100, 20, 200_000_000


def _may_lean(text: bytes, depth: int, later: bytes) -> bool:
    """`depth` texts are reached through this one. A full chain ends in one that stands alone."""
    longest = max(SHORTEST_CHAIN, min(LONGEST_CHAIN, CHAIN_BYTES // (len(text) + 1)))
    return depth < longest and len(later) >= SHORTEST_DICTIONARY


def _pack(text: bytes, later: bytes | None) -> bytes:
    reach = len(text) + len(later or b"")
    options: dict[int, int] = {
        zstd.CompressionParameter.checksum_flag: 1,
        zstd.CompressionParameter.enable_long_distance_matching: 1,
        zstd.CompressionParameter.window_log: max(10, min(27, reach.bit_length())),
    }
    return zstd.compress(text, options=options, zstd_dict=_dictionary(later))


def _unpack(frame: bytes, later: bytes | None) -> bytes:
    return zstd.decompress(frame, zstd_dict=_dictionary(later))


def _dictionary(text: bytes | None) -> tuple[zstd.ZstdDict, int] | None:
    return None if text is None else zstd.ZstdDict(text, is_raw=True).as_prefix
