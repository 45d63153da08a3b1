import textwrap
from dataclasses import replace

import pytest

from models.kinds import BookKind
from services.importing.manuscript import ImportOptions
from services.importing.selection import read_uploads
from services.limits import Limits
from services.text.paragraphs import paragraphs
from services.text.paths import Format
from tests.services.importing.support import convert, marked, notes, paths
from tests.support.client import nested, refused


def folder_of(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("Text.")
    return root


def read(source, kind=None, confidential=(), open=(), **limits):
    uploads, options, left = read_uploads(
        source, ImportOptions(kind, confidential, open=open), Limits(**limits)
    )
    manuscript = convert(uploads, options)
    return replace(manuscript, left=left + manuscript.left)


def test_a_folder_gives_its_texts_in_order_and_names_what_it_leaves(tmp_path):
    folder_of(
        tmp_path,
        "10.md",
        "2.TXT",
        "a/capi\u0301tulo.beats",
        "cover.png",
        "._2.md",
        ".git/x.md",
        "a.scene",
    )
    (tmp_path / "loop").symlink_to(tmp_path)
    manuscript = read(tmp_path)
    assert paths(manuscript) == ["2.TXT", "10.md", "a/capítulo.beats"]
    assert {line.source for line in manuscript.left} == {
        "cover.png",
        "._2.md",
        ".git",
        "a.scene",
        "loop",
    }
    assert "--kind SCRIPT" in notes(manuscript)["a.scene"]


def test_a_script_book_takes_its_own_files_too(tmp_path):
    files = [".script_studio/a.json", "b.scene"]
    assert paths(read(folder_of(tmp_path, *files, "c.beat"), BookKind.SCRIPT)) == files


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("cp1252", "\r\n")]
)
def test_a_byte_order_mark_crlf_and_wrapping_give_the_clean_files_paragraphs(
    tmp_path, encoding, ending
):
    clean = ["# Capítulo", "—¿Quién encendió el horno? —preguntó el niño. " * 5, "Nadie."]
    saved = "\n\n".join(textwrap.fill(text, 70) for text in clean).replace("\n", ending)
    (tmp_path / "a.md").write_bytes(saved.encode(encoding))
    (source,) = read(tmp_path / "a.md").sources
    assert [found.text.split() for found in paragraphs(source.text, Format.MARKDOWN)] == [
        text.split() for text in clean
    ]


@pytest.mark.parametrize("source", ["skills", "skills/deals", "skills/deals/a.md"])
def test_what_is_imported_from_inside_a_skills_folder_is_still_confidential(tmp_path, source):
    manuscript = read(folder_of(tmp_path, "skills/deals/a.md") / source)
    assert marked(manuscript) == paths(manuscript)


def test_opening_one_file_of_a_skills_folder_leaves_the_others_confidential(tmp_path):
    skills = folder_of(tmp_path, "skills/fees.md", "skills/public.md") / "skills"
    assert marked(read(skills, open=["public.md"])) == ["fees.md"]


def test_a_file_that_is_named_as_both_open_and_confidential_is_confidential(tmp_path):
    skills = folder_of(tmp_path, "skills/fees.md", "skills/public.md") / "skills"
    assert marked(read(skills, open=["*"], confidential=["fees.md"])) == ["fees.md"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("deals/*.md", ["deals/2026/b.md", "deals/a.md"]),
        ("./Deals/", ["deals/2026/b.md", "deals/a.md"]),
        ("deals/**/*.md", ["deals/2026/b.md", "deals/a.md"]),
        ("b.md", ["deals/2026/b.md"]),
        ("**/*.txt", ["fees [old].txt"]),
        ("fees [old].txt", ["fees [old].txt"]),
    ],
)
def test_a_glob_marks_files_at_any_depth(tmp_path, pattern, expected):
    folder_of(tmp_path, "deals/a.md", "deals/2026/b.md", "fees [old].txt", "open.md")
    assert marked(read(tmp_path, confidential=[pattern])) == expected


def test_a_glob_that_marks_nothing_stops_the_import(tmp_path):
    with refused("INVALID", "pattern_matches_nothing"):
        read(folder_of(tmp_path, "deals/a.md"), confidential=["daels/*"])


def test_a_missing_unsupported_or_oversized_file_is_named(tmp_path):
    folder_of(tmp_path, "a.doc", "big.md")
    with refused("INVALID", "not_on_disk", path=str(tmp_path / "gone.md")):
        read(tmp_path / "gone.md")
    with refused(
        "INVALID",
        "nothing_to_import",
        left=[nested("about_file", path="a.doc", note=nested("unsupported_document", type="doc"))],
    ):
        read(tmp_path / "a.doc")
    with refused("TOO_LARGE", "file_too_large", path="big.md", amount=5):
        read(tmp_path, max_file_bytes=4)


def test_litter_from_a_mac_or_windows_is_reported_and_never_read(tmp_path):
    litter = ["._1.md", ".DS_Store", "Thumbs.db", "~$novel.docx", "__MACOSX"]
    folder_of(tmp_path, "1.md", *litter[:-1], "__MACOSX/1.md")
    uploads, _, left = read_uploads(tmp_path, ImportOptions(), Limits())
    assert [upload.path for upload in uploads] == ["1.md"]
    assert {line.source: line.note for line in left} == dict.fromkeys(
        litter, "left out: it is system litter"
    )


def test_a_hidden_file_is_taken_when_it_is_the_one_named(tmp_path):
    assert paths(read(folder_of(tmp_path, ".notes.md") / ".notes.md")) == [".notes.md"]
