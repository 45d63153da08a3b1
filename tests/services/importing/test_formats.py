import io
import zipfile

import pytest
from openpyxl import Workbook

from services.importing.archives import Shown
from services.importing.losses import losses
from tests.services.importing.support import (
    docx,
    epub,
    importing,
    notes,
    paragraph,
    pdf,
    read,
    rtf,
    run,
    text_of,
    texts,
    written,
)
from tests.support.client import nested, refused

STORY = "# Marea\n\nLlovió *mucho* en 林澤.\n\nEl año **acabó**.\n"
TABLE = "| Nivel | Espera |\n| --- | --- |\n| Urgente | 15 min, o menos |\n| Año | 2 días |\n"
ROWS = [["Nivel", "Espera"], ["Urgente", "15 min, o menos"], ["Año", "2 días"]]
PICTURE = b"q 400 0 0 420 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"


def workbook(rows, hidden=()):
    book, data = Workbook(), io.BytesIO()
    book.active.title = "Plazos"
    for row in rows:
        book.active.append(row)
    for title in hidden:
        book.create_sheet(title).sheet_state = "hidden"
        book[title].append(["Secret"])
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize("kind", ["docx", "odt", "rtf", "rst"])
def test_a_document_comes_in_with_its_headings_and_emphasis(kind):
    manuscript = read({f"a.{kind}": written(STORY, kind)})
    heading, *rest = texts(manuscript)["a.md"].split("\n\n")
    assert heading.strip("#* ") == "Marea"
    assert heading.startswith("#")
    assert rest == STORY.split("\n\n")[1:]
    assert notes(manuscript) == {f"a.{kind}": None}


def test_slides_come_in_order_under_their_titles():
    text = text_of("a.pptx", written("# Tide\n\nHigh at six.\n\n# Fog\n\nThick.\n", "pptx"))
    assert [line.lstrip("# ") for line in text.split("\n") if line] == [
        "Tide",
        "High at six.",
        "Fog",
        "Thick.",
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_mdx_keeps_the_text_inside_its_components(end):
    source = "# Tide\n\nimport Tip from './tip'\n\n<Tip>\n\nMoor first.\n\n</Tip>\n"
    text = text_of("a.mdx", source.replace("\n", end))
    assert "# Tide" in text
    assert "Moor first." in text
    assert "import" not in text


@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.YML"])
def test_data_files_come_in_as_written(name):
    assert texts(read({name: '{"a": 1}\r\n'})) == {name: '{"a": 1}\r\n'}


def test_restructured_text_opens_no_file_that_it_includes(tmp_path):
    (tmp_path / "s.txt").write_text("Hidden words")
    manuscript = read({"a.rst": f"Tide.\n\n.. include:: {tmp_path}/s.txt\n"})
    assert "Hidden" not in texts(manuscript)["a.md"]
    assert "was not opened" in notes(manuscript)["a.rst"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_a_sheet_is_the_same_table_however_it_was_saved(separator, encoding):
    rows = [["Plazos", ""], ["", ""], *ROWS, []]
    lines = (separator.join(f'"{c}"' if separator in c else c for c in row) for row in rows)
    assert text_of("a.csv", "\r\n".join(lines).encode(encoding)) == f"Plazos\n\n{TABLE}"


def test_a_workbook_gives_its_rows_and_tells_what_it_hides_or_never_worked_out():
    manuscript = read({"a.xlsx": workbook([[], *ROWS, ["=1+1"]], hidden=["Old"])})
    assert texts(manuscript)["a.md"].endswith(TABLE)
    assert "1 hidden sheet" in notes(manuscript)["a.xlsx"]
    assert "1 formula with no saved value" in notes(manuscript)["a.xlsx"]


def test_a_pdf_gives_paragraphs_without_heads_numbers_or_hyphens():
    def page(number, *lines):
        return ["THE HARBOUR", "", "", *lines, *[""] * (27 - len(lines)), f"{number:>20}"]

    data = pdf(
        page(
            1,
            "The boats slept under the wall of the har-",
            "bour, and nobody came down to see them at",
            "all.",
            "",
            "Marta rowed out before dawn, as she had on",
        ),
        page(
            2,
            "every other day of that winter, and waited",
            "for the light.",
            "",
            "It never came, and so she turned for home.",
        ),
        page(3, "Then the fog rose from the harbour, and it", "hid the town."),
    )
    manuscript = read({"a.pdf": data})
    found = texts(manuscript)["a.md"].strip().split("\n\n")
    assert found[:2] == [
        "The boats slept under the wall of the harbour, and nobody came down to see them at all.",
        "Marta rowed out before dawn, as she had on every other day of that winter, and waited "
        "for the light.",
    ]
    assert not set("123") & set("".join(found))
    assert "HARBOUR" not in "".join(found)
    assert "THE HARBOUR" in notes(manuscript)["a.pdf"]


def test_a_scan_is_refused_and_a_scanned_page_among_others_is_named():
    with refused("INVALID", "nothing_to_import", left=[nested("about_file", note=nested("scan"))]):
        read({"a.pdf": pdf(PICTURE)})
    assert "from page 2" in notes(read({"a.pdf": pdf(["Tide."], PICTURE)}))["a.pdf"]


@pytest.mark.parametrize("kind", ["odt", "rtf", "pdf", "pptx", "xlsx"])
def test_a_damaged_file_refuses_the_import_by_name(kind):
    with refused("INVALID", "document_damaged", path=f"b.{kind}"):
        read({"a.md": "Tide.", f"b.{kind}": b"PK\3\4 not this"})


def test_an_rtf_is_read_in_its_code_page():
    chinese = rtf("".join(f"\\'{byte:x}" for byte in "林泽".encode("gbk"))).replace("1252", "936")
    assert text_of("a.rtf", chinese) == "林泽\n"


def test_word_s_fields_breaks_and_phonetic_guides_read_as_shown():
    field = f'<w:fldSimple w:instr="AUTHOR">{run("Marta")}</w:fldSimple>'
    page_break = '<w:r><w:t>one</w:t><w:br w:type="page"/><w:t>two</w:t></w:r>'
    ruby = (
        f"<w:r><w:ruby><w:rt>{run('lín')}</w:rt><w:rubyBase>{run('林')}</w:rubyBase></w:ruby></w:r>"
    )
    text = text_of("a.docx", docx(paragraph(field), paragraph(page_break), paragraph(ruby)))
    assert text.replace("\\", "").split() == ["Marta", "one", "two", "林"]


def test_an_epub_s_page_markers_are_not_text_and_its_cdata_is():
    marker = '<span epub:type="pagebreak" role="doc-pagebreak">12</span>'
    data = epub({"1.xhtml": f"<p>The har{marker}bour <![CDATA[slept]]>.</p>"})
    assert text_of("a.epub", data) == "The harbour slept.\n"


def test_words_that_a_conversion_lacks_are_named_with_their_place():
    shown = [Shown("body", ["The sea rose.", "The old sea fell.", "M", "arta left."])]
    (lost,) = losses(shown, "The sea rose.\n\nThe *fell*.\n\nMarta left.")
    assert str(lost) == "dropped from body, paragraph 2: “old sea”"


def test_a_page_header_s_words_are_reported_as_dropped():
    header = f'<w:hdr xmlns:w="urn:w">{paragraph(run("Draft for Marta"))}</w:hdr>'
    data = io.BytesIO(docx(paragraph(run("Tide."))))
    with zipfile.ZipFile(data, "a") as archive:
        archive.writestr("word/header1.xml", header)
    assert "“Draft for Marta”" in notes(read({"a.docx": data.getvalue()}))["a.docx"]


@pytest.mark.parametrize(
    ("name", "escaped", "plain"),
    [
        ("a.json", r'{"a\u00f1o": "\ud83c\udf0a \u0026 \\u0041"}', r'{"año": "🌊 & \\u0041"}'),
        ("a.json", r'["\u00f1 \u0000 \ud83c \u2028"]', r'["ñ \u0000 \ud83c \u2028"]'),
        ("a.json", r'["\u00f1"', r'["\u00f1"'),
        ("a.yaml", "a: \"a\\xF1o\" # \\xF1\nb: '\\xF1'\n", "a: \"año\" # \\xF1\nb: '\\xF1'\n"),
    ],
)
def test_escaped_letters_are_spelt_out_and_the_data_stays_the_same(name, escaped, plain):
    assert text_of(name, escaped) == plain


@pytest.mark.parametrize("wrapper", ["katex", "MathJax", "mwe-math-element"])
def test_an_equation_with_a_drawing_of_itself_comes_once(wrapper):
    both = '<span><math><mi>x</mi></math></span><span aria-hidden="true">x</span>'
    assert text_of("a.html", f'<p>Let <span class="{wrapper}">{both}</span> be.') == "Let $x$ be.\n"


BATCH = {"a.md": "Tide.", "b.pdf": b"%PDF-1.4 no", "c.zip": b"PK no", "d.txt": b"\0"}


def test_a_refusal_offers_to_skip_the_file_only_if_there_are_others():
    with refused("INVALID", "document_damaged", path="c.zip", advice=nested("may_skip")):
        read(BATCH)
    with refused("INVALID", "document_damaged", advice=None):
        read({"b.pdf": BATCH["b.pdf"]})


def test_unreadable_files_are_left_out_by_name_when_that_is_asked(owner, team, cli, tmp_path):
    done = importing(owner, team, BATCH, "taken left book { token }", skipUnreadable=True)
    assert (done["taken"], done["left"]) == (1, 3)
    with refused("INVALID", "skip_and_prune"):
        both = {"skipUnreadable": True, "prune": True}
        importing(owner, None, BATCH, bookToken=done["book"]["token"], **both)
    for name in ("a.md", "b.pdf"):
        (tmp_path / name).write_bytes(b"Tide.")
    said = cli.run("import", tmp_path, "--team", team, "--skip-unreadable").stderr
    assert "Warning: b.pdf: left out; 'b.pdf' is damaged" in said


def test_an_escaped_space_is_spelt_out_and_an_unseen_character_keeps_its_value():
    assert text_of("a.json", r'["a\u00a0b"]') == '["a\u00a0b"]'
    assert text_of("a.yaml", r'a: "\xf1\U000e0067"') == r'a: "ñ\U000e0067"'
