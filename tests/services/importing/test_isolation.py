import asyncio
import subprocess
import sys
from contextlib import suppress
from functools import partial

import psutil

from pasaje.programs import find_pandoc
from pasaje.settings import Settings
from services.importing.isolation import read_manuscript
from services.importing.manuscript import ImportOptions
from services.limits import MB, Limits
from tests.services.importing.support import docx, paragraph, read, run, uploads_of
from tests.support.client import refused

HEAVY = {"a.md": "a", "heavy.docx": docx(paragraph(run("a")) * 300_000)}


def importing(files, **limits):
    find = partial(find_pandoc, Settings())
    return read_manuscript(uploads_of(files), ImportOptions(), Limits(**limits), find)


def converters():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] if "services.importing.child" in child.cmdline() else []
    return found


def test_the_child_gives_what_the_conversion_does():
    files = {"a.docx": docx(paragraph(run("林\u2028é"))), "b.txt": b"a\xf1o\r\n", "c.png": b""}
    manuscript = asyncio.run(importing(files))
    assert manuscript == read(files)
    assert "--encoding" in str(manuscript.sources[1].warnings[0])


def test_a_refusal_crosses_from_the_child():
    with refused("INVALID", "document_damaged", path="a.docx"):
        asyncio.run(importing({"a.docx": b"PK"}))
    with refused("TOO_LARGE", "file_too_large", path="a.md", amount=2):
        asyncio.run(importing({"a.md": b"ab"}, max_file_bytes=1))


def test_running_out_of_time_names_the_file():
    with refused("TOO_LARGE", "import_too_slow", path="heavy.docx"):
        asyncio.run(importing(HEAVY, max_import_seconds=3))
    assert converters() == []


def test_running_out_of_memory_names_the_file():
    with refused("TOO_LARGE", "import_out_of_memory", path="heavy.docx"):
        asyncio.run(importing(HEAVY, max_import_memory_bytes=128 * MB))


def test_cancelling_conversions_ends_their_processes():
    async def until(count):
        async with asyncio.timeout(5):
            while len(converters()) != count:  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def scenario():
        tasks = [asyncio.create_task(importing(HEAVY)) for _ in range(2)]
        await until(2)
        for task in tasks:
            task.cancel()
        await until(0)

    asyncio.run(scenario())


def test_the_child_and_the_folder_reader_import_nothing_heavy():
    code = "import sys, services.importing.child, services.importing.selection; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sqlalchemy", "numpy", "bs4", "mammoth"} & set(modules)


def test_long_texts_cross_whole_when_python_is_set_to_unbuffered_output(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    files = {f"{number}.txt": b"Sea and fog.\n" * 600_000 for number in range(6)}
    manuscript = asyncio.run(importing(files))
    assert [len(source.text) for source in manuscript.sources] == [7_800_000] * 6
