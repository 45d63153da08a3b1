import stat
from zipfile import ZipInfo

import pytest

from tests.services.importing.support import docx, notes, paragraph, paths, read, run, texts, zipped
from tests.support.client import refused


def test_a_lone_zip_unpacks_at_the_top_and_every_file_is_reported():
    link = ZipInfo("link.md")
    link.external_attr = stat.S_IFLNK << 16
    files = {"./book/1.md": "a", "__MACOSX/._1.md": "\0", "a.png": "", link: "x"}
    manuscript = read({"a.zip": zipped(files)})
    assert paths(manuscript) == ["book/1.md"]
    assert notes(manuscript) == {
        "a.zip/book/1.md": None,
        "a.zip/__MACOSX/._1.md": "left out: it is system litter",
        "a.zip/a.png": "left out: .png is not supported",
        "a.zip/link.md": "left out: it is a link, or not a regular file",
    }


def test_names_that_clash_lose_nothing_in_any_order():
    files = {
        "a.docx": docx(paragraph(run("Word"))),
        "a.html": "Page",
        "a.md": "Mine",
        "b.zip": zipped({"1.md": "Zipped"}),
        "b/1.md": "Loose",
    }
    assert texts(read(files)) == {
        "a.md": "Mine",
        "a (docx).md": "Word\n",
        "a (html).md": "Page\n",
        "b/1.md": "Loose",
        "b/1 (md).md": "Zipped",
    }
    assert read(dict(reversed(files.items()))) == read(files)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("capítulos\\señal.md", "utf-8"),
        ("capítulos\\señal.md", "cp437"),
        ("Índice\\CANCIÓN.md", "cp850"),
        ("小说\\第一章.md", "gbk"),
        ("小說\\許功蓋.md", "big5"),  # Each of these three ends in the byte of a backslash.
    ],
)
def test_names_that_are_not_flagged_as_utf8_are_readable(name, encoding):
    raw = name.encode(encoding)
    data = zipped({"x" * len(raw): "a"}).replace(b"x" * len(raw), raw)
    assert paths(read({"a.zip": data})) == [name.replace("\\", "/")]


@pytest.mark.parametrize("path", ["../a.md", "a/../../b.png", "/a.md", "C:\\a.md", "..\\a.md"])
def test_a_path_that_leaves_its_folder_refuses_the_zip(path):
    with refused("INVALID", "archive_path_escapes", path="a.zip"):
        read({"a.zip": zipped({"good.md": "a", path: "b"})})


def test_an_upload_that_leaves_its_folder_is_refused_and_not_skipped_as_hidden():
    with refused("INVALID", "path_has_dots"):
        read({"good.md": "a", "../b.md": "b"})


@pytest.mark.parametrize("name", ["a.zip", "a.docx", "a.epub"])
def test_an_archive_that_unpacks_past_the_limit_is_refused(name):
    with refused("TOO_LARGE", "unpacked_too_large", path=name, setting="PASAJE_MAX_IMPORT_BYTES"):
        read({name: zipped({"a.md": " " * 20_000})}, {"max_import_bytes": 10_000})


def test_archives_share_one_allowance():
    inner = docx(paragraph(run(" " * 6000 + "a")))
    with refused("TOO_LARGE", "unpacked_too_large", path="a.zip/2.docx"):
        read({"a.zip": zipped({"1.docx": inner, "2.docx": inner})}, {"max_import_bytes": 10_000})


def test_a_zip_that_understates_a_size_is_damaged():
    data = zipped({"a.md": " " * 70_000})
    lying = data.replace((70_000).to_bytes(4, "little"), (7).to_bytes(4, "little"))
    with refused("INVALID", "document_damaged", path="a.zip/a.md"):
        read({"a.zip": lying})


def test_an_encrypted_zip_is_named():
    data = bytearray(zipped({"a.md": "a"}))
    data[data.index(b"PK\1\2") + 8] |= 1
    with refused("INVALID", "archive_encrypted", path="a.zip"):
        read({"a.zip": bytes(data)})


def test_two_spellings_of_one_name_are_refused():
    with refused("INVALID", "same_name_twice"):
        read({"é.md": "a", "e\u0301.md": "b"})
