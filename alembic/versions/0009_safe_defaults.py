"""What the safe defaults keep: who wrote last, what an import gave, and which texts are sealed."""

from pathlib import Path

from models.migrate import run_script

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        run_script(script.read_text("utf-8"))
