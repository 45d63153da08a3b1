import io
import re
import zipfile

import pytest

from tests.services.importing.support import read, texts
from tests.support.browsing import visitor_of

WIDE = " ".join(["The keeper counted the boats."] * 4)
FILES = {
    "10.txt": "Chapter 10\n\nA *star* and <b>tags</b> 1. stay.",
    "2.md": "---\ntitle: Hidden\n---\n# Two\n\nIt *rained*.[^1] <script>x</script>\n\n"
    "[^1]: Second.",
    "1.md": "# One\n\n林澤\n港 slept.[^1] ![A map](/etc/hostname)<!-- aside -->\n\n[^1]: First.",
    "secret.md": "The sealed letter.",
}


@pytest.fixture
def book(owner, team):
    book = owner.new_book(team, FILES)
    owner.mark(book, "secret.md")
    return book


def text_of(kind, data):
    return "\n".join(texts(read({f"a.{kind}": data})).values()).replace("\\", "")


@pytest.mark.parametrize("kind", ["docx", "epub"])
def test_a_document_has_the_book_in_reading_order_and_names_what_is_withheld(member, book, kind):
    reply = member("EDITOR").export(book, format=kind)
    text = text_of(kind, reply.content)
    said = ["# One", "林澤港 slept.", "A map", "# Two", "It *rained*.", "<script>x</script>"]
    said += "# Chapter 10", "A *star* and <b>tags</b> 1. stay."
    assert [text.index(words) for words in said] == sorted(text.index(words) for words in said)
    assert "First." in text
    assert "Second." in text
    assert not any(words in text for words in ("sealed", "Hidden", "aside"))
    assert zipfile.ZipFile(io.BytesIO(reply.content)).comment.endswith(b"secret.md")
    assert reply.headers["content-disposition"].endswith(f".{kind}")


def test_an_owner_s_document_is_whole_from_the_console_and_the_command(owner, book, cli, tmp_path):
    cli.output("export", book, tmp_path / "A.EPUB")
    assert "sealed" in text_of("epub", (tmp_path / "A.EPUB").read_bytes())
    reply = visitor_of(owner).http.get(f"/books/{book}/download?format=docx")
    assert "sealed" in text_of("docx", reply.content)


def test_an_empty_book_exports_and_an_unknown_format_is_refused(owner, team):
    book = owner.new_book(team)
    assert zipfile.is_zipfile(io.BytesIO(owner.export(book, format="epub").content))
    reply = owner.export(book, format="pdf")
    assert reply.status_code == 400
    assert reply.json()["errors"][0]["extensions"]["reason"] == "unknown_export_format"


def word_paragraphs(owner, team, content):
    """Each paragraph's text, in the .docx of a book of one file."""
    reply = owner.export(owner.new_book(team, {"a.md": content}, title="Tide"), format="docx")
    xml = zipfile.ZipFile(io.BytesIO(reply.content)).read("word/document.xml").decode()
    return [
        "".join(text or "\n" for text in re.findall(r"<w:t(?: [^>]*)?>([^<]*)</w:t>|<w:br />", one))
        for one in re.findall(r"<w:p>.*?</w:p>", xml, re.DOTALL)
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# TIDE\n\nIt rose.", ["It rose."]),
        ("The sea\nis grey", ["The sea\nis grey"]),
        ("She left.\n\n~~~\n\nHe *stayed*.", ["She left.", "", "He stayed."]),
        (f"{WIDE}\nNobody answered.", [WIDE, "Nobody answered."]),
        (
            "\tShe rowed.\n\n%% cut\n\nthis %%\n\n\tHe met [[Ana Ruiz|her]].",
            ["She rowed.", "He met her."],
        ),
        ("```\na\n\n  b\n```", ["a\n\n  b"]),
        ("Rain.\n\n[^a]: Never called.", ["Rain.", "1", "Never called."]),
    ],
    ids=["title", "verse", "tildes", "long-lines", "asides", "code", "loose-note"],
)
def test_word_has_the_title_once_and_the_paragraphs_that_a_reader_sees(
    owner, team, content, expected
):
    assert word_paragraphs(owner, team, content) == ["Tide", *expected]


def test_a_table_and_a_list_are_each_one_and_a_list_keeps_its_numbers(owner, team):
    content = "| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |\n\n1. x\n   - y\n2. z\n\n1605. w"
    reply = owner.export(owner.new_book(team, {"a.md": content}), format="docx")
    text = re.sub(r"\s+", " ", text_of("docx", reply.content))
    assert "| 1 | 2 | | 3 | 4 |" in text
    assert "1. x - y 2. z 1605. w" in text


def test_footnotes_that_share_a_label_are_each_kept_with_their_own_call(owner, team):
    content = "A[^1]\n\n[^1]: First.\n\n# Two\n\nB[^1]\n\n[^1]: Second."
    text = text_of(
        "docx", owner.export(owner.new_book(team, {"a.md": content}), format="docx").content
    )
    assert all(words in text for words in ("A[^1]", "B[^2]", "[^1]: First.", "[^2]: Second."))
