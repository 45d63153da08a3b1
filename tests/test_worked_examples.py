"""Run the manual's `console` blocks on the sample books, with the bundled model."""

import re
import subprocess
import sys

import pytest

from pasaje.cli.demo import MANUSCRIPT
from pasaje.client import Client
from pasaje.settings import Settings
from tests.support.program import PASAJE, Program, reachable_folder
from tests.support.project import ROOT
from tests.support.waiting import until

SCORE = re.compile(r"(?<=\(score )\d\.\d\d")
COMMIT_TOKEN = re.compile(r"\bcm_\w+")


def examples():
    """Yield the `console` blocks of the README, and of each of the six questions."""
    readme = (ROOT / "README.md").read_text("utf-8")
    _, *questions = (ROOT / "docs/using/questions.md").read_text("utf-8").split("\n## ")
    for section in [readme, *questions]:
        blocks = re.findall(r"```console\n(.*?)```", section, re.DOTALL)
        yield pytest.param("".join(blocks), id=section.splitlines()[0].removeprefix("# "))


def words(output):
    """Leave out what varies: a terminal's line wrapping, commit tokens and scores."""
    return " ".join(SCORE.sub("", COMMIT_TOKEN.sub("cm_…", output)).split())


def scores(output):
    return [float(score) for score in SCORE.findall(output)]


@pytest.fixture(scope="module")
def shell():
    """Yield a function that runs a command in the shell that the manual sets up."""
    with reachable_folder() as folder:
        program = Program(folder)
        (folder / ".venv").symlink_to(sys.prefix)
        with program.serving("serve", "--demo") as server:
            until(lambda: "Ctrl-C" in server.log())
            books = Client.from_settings(Settings(data_dir=program.data)).books()
            environment = program.environment({})
            environment |= {
                "BOOK": next(book["token"] for book in books if book["name"] == MANUSCRIPT),
                "PATH": f"{PASAJE.parent}:{environment['PATH']}",
                "PYTHONUNBUFFERED": "1",  # Keep stdout and stderr in a terminal's order.
            }
            yield lambda command: subprocess.run(
                ["bash", "-o", "pipefail", "-c", command],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
                check=False,
            )


@pytest.mark.parametrize("transcript", list(examples()))
def test_each_command_prints_what_the_manual_shows(shell, transcript):
    _, *steps = re.split(r"(?m)^\$ ", transcript)
    assert steps
    for step in steps:
        command, _, shown = step.partition("\n")
        done = shell(command)
        assert done.returncode == 0, done.stdout
        assert words(done.stdout) == words(shown)
        # The model's arithmetic differs slightly between processors.
        assert scores(done.stdout) == pytest.approx(scores(shown), abs=0.02)
