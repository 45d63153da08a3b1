import datetime
import io
import re
import zipfile

import pytest
from openpyxl import Workbook
from openpyxl.chart import BarChart, Reference

from tests.services.importing.support import (
    docx,
    epub,
    notes,
    paragraph,
    read,
    rtf,
    run,
    text_of,
    texts,
    written,
    zipped,
)

CREW = "| Boat | Hand |\n| --- | --- |\n| Petrel | Ana |\n| Petrel | Luis |\n| Tern | Mei |\n"


def word_field(control):
    marks = f'"begin"><w:ffData>{control}</w:ffData></w:fldChar>', '"end"/>'
    begin, end = (f"<w:r><w:fldChar w:fldCharType={mark}</w:r>" for mark in marks)
    return f"{begin}<w:r><w:instrText>FORMCHECKBOX</w:instrText></w:r>{end}"


def changed(data, part, change):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return zipped(files | {part: change(files.get(part, b"").decode())})


def saved(book):
    book.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    ("control", "answer"),
    [
        (word_field('<w:checkBox><w:default w:val="1"/></w:checkBox>'), "☒"),
        (word_field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'), "☐"),
        (word_field("<w:checkBox><w:checked/></w:checkBox>"), "☒"),
        (
            word_field(
                '<w:ddList><w:result w:val="1"/>'
                '<w:listEntry w:val="No"/><w:listEntry w:val="Soon"/></w:ddList>'
            ),
            "Soon",
        ),
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{run('☒')}</w:sdtContent></w:sdt>", "☒"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "☑"),
        (run("þ", '<w:rFonts w:ascii="Wingdings"/>'), "☑"),
    ],
)
def test_a_word_form_keeps_its_answers(control, answer):
    manuscript = read({"a.docx": docx(paragraph(run("Paid: "), control))})
    assert texts(manuscript) == {"a.md": f"Paid: {answer}\n"}
    assert notes(manuscript) == {"a.docx": None}


@pytest.mark.parametrize(
    ("settings", "answer"),
    [
        (r"\fftype1\ffres1", "☒"),
        (r"\fftype1\ffres25\ffdefres0", "☐"),
        (r"\fftype2\ffres1{\*\ffl No}{\*\ffl Soon}", "Soon"),
    ],
)
def test_a_form_in_rtf_keeps_its_answers(settings, answer):
    field = rf"{{\field{{\*\fldinst FORMCHECKBOX {{\*\formfield{{{settings}}}}}}}{{\fldrslt }}}}"
    assert text_of("a.rtf", rtf(f"Paid: {field}.")) == f"Paid: {answer}.\n"


def test_a_form_in_odt_keeps_its_answers():
    forms = """<office:forms xmlns:f="urn:form"><f:form>
        <f:checkbox f:id="c" f:current-state="checked" f:label="Yes"/></f:form></office:forms>"""
    controls = """<draw:control draw:control="c"/> <x:fieldmark xmlns:x="urn:field"
        x:type="vnd.oasis.opendocument.field.FORMCHECKBOX"/>"""
    data = changed(
        written("Paid: HERE", "odt"),
        "content.xml",
        lambda xml: xml.replace("HERE", controls).replace("<office:text>", f"<office:text>{forms}"),
    )
    assert text_of("a.odt", data) == "Paid: ☒ Yes ☐\n"


@pytest.mark.parametrize(
    ("done", "undone"),
    [
        ('<li class="checked">Moor</li>', "<li>Row</li>"),
        ('<li data-task-state="DONE">Moor</li>', '<li data-task-state="TODO">Row</li>'),
        ('<li aria-checked="true"><p>Moor</p></li>', '<li aria-checked="false"><p>Row</p></li>'),
        ('<li><input type="checkbox" checked>Moor</li>', '<li><input type="radio"> Row</li>'),
    ],
)
def test_a_done_task_is_told_from_an_open_one(done, undone):
    page = f'<ul class="inline-task-list">{done}{undone}</ul>'
    assert text_of("a.html", page) == "- [x] Moor\n- [ ] Row\n"


def test_notions_boxes_and_a_pages_fields_and_emoji_read_as_shown():
    page = """<ul><li><div class="checkbox checkbox-on"></div> <span>Moor</span></li></ul>
        <p><input value="Ana"> <input type="password" value="secret">
        <select><option>No<option selected>Soon</select> <img class="emoticon" alt="(tick)"></p>"""
    assert text_of("a.html", page).split() == ["-", "[x]", "Moor", "Ana", "Soon", "(tick)"]


@pytest.mark.parametrize("kind", ["html", "docx", "odt"])
def test_a_cell_that_is_merged_down_is_in_each_of_its_rows(kind):
    page = """<table><tr><th>Boat<th>Hand<tr><td rowspan="2">Petrel<td>Ana<tr><td>Luis
        <tr><td>Tern<td>Mei</table>"""
    assert text_of(f"a.{kind}", page if kind == "html" else written(page, kind, "html")) == CREW


def test_a_cell_that_is_merged_down_at_a_rows_end_is_repeated_too():
    page = '<table><tr><td>Ana<td rowspan="9">Petrel<tr><td>Luis</table>'
    assert text_of("a.html", page).endswith("| Luis | Petrel |\n")


def test_merged_cells_in_rtf_and_on_slides_are_in_each_of_their_rows():
    rows = [
        ("", "Boat", "Hand"),
        ("", "Petrel", "Ana"),
        (r"\clvmrg", "", "Luis"),
        ("", "Tern", "Mei"),
    ]
    table = "".join(
        rf"\trowd{merge}\cellx900\cellx1800\intbl {boat}\cell {hand}\cell\row "
        for merge, boat, hand in rows
    )
    assert text_of("a.rtf", rtf("Crew", table)) == f"Crew\n\n{CREW}"
    slides = changed(
        written(CREW.replace("Petrel | Luis", "GAP | Luis"), "pptx"),
        "ppt/slides/slide1.xml",
        lambda xml: re.sub(r"<a:tc>((?!<a:tc>).)*?GAP.*?</a:tc>", '<a:tc vMerge="1"/>', xml),
    )
    assert text_of("a.pptx", slides).endswith(CREW)


def test_a_merged_cell_in_a_sheet_is_in_each_of_its_rows_and_a_tall_title_comes_once():
    book = Workbook()
    for row in (["Crew"], [], ["Boat", "Hand"], ["Petrel", "Ana"], [None, "Luis"], ["Tern", "Mei"]):
        book.active.append(row)
    book.active.merge_cells("A1:B2")
    book.active.merge_cells("A4:A5")
    assert text_of("a.xlsx", saved(book)) == f"# Sheet\n\nCrew\n\n{CREW}"


def test_a_table_or_a_heading_in_a_cell_leaves_the_table_around_it_whole():
    inner = "<table><tr><td>Oars<td><p>2</p><tr><td>Sails<td>1</table>"
    page = f"<table><tr><td><h3>Boat</h3><td>Gear<tr><td>Petrel<td>{inner}</table>"
    assert text_of("a.html", page).endswith("| --- | --- |\n| Petrel | Oars, 2; Sails, 1 |\n")


def test_a_table_that_lays_out_a_page_gives_paragraphs():
    page = "<table><tr><td>Home<td>News<tr><td>Menu<td><h1>Tide</h1><p>It rose.</p></table>"
    assert text_of("a.html", page).endswith("# Tide\n\nIt rose.\n")


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (1234.5, "#,##0.00 [$€-C0A]", "1,234.50 €"),
        (-1200, "#,##0;(#,##0)", "(1,200)"),
        (0.256, "0.0%", "25.6%"),
        (501, "00000", "00501"),
        (1.5, "# ?/?", "1 1/2"),
        (4155550100, "(000) 000-0000", "(415) 555-0100"),
        (123456789012345, "General", "123456789012345"),
        (datetime.timedelta(hours=36), "[h]:mm", "36:00"),
        (datetime.date(2025, 3, 4), '[$-C0A]d "de" mmmm', "4 de marzo"),
        (datetime.date(2025, 3, 4), "mm-dd-yy", "2025-03-04"),
        (7, '0 "kg', "7"),
    ],
)
def test_a_cell_reads_as_its_format_shows_it(value, number_format, shown):
    book = Workbook()
    book.active.append(["What", value])
    book.active["B1"].number_format = number_format
    assert f"| What | {shown} |" in text_of("a.xlsx", saved(book))


def test_a_chart_is_counted_as_dropped_and_leaves_no_code():
    book, chart = Workbook(), BarChart()
    book.active.append([1, 2])
    chart.add_data(Reference(book.active, 1, 1))
    book.active.add_chart(chart)
    frame = """<p:graphicFrame><a:graphic><a:graphicData uri="http://example.com/chart"/>
        </a:graphic></p:graphicFrame></p:spTree>"""
    slides = changed(
        written("# Tide\n\nHigh.", "pptx"),
        "ppt/slides/slide1.xml",
        lambda xml: xml.replace("</p:spTree>", frame),
    )
    slides = changed(slides, "ppt/charts/chart1.xml", lambda _: "<chart/>")
    manuscript = read({"a.xlsx": saved(book), "b.pptx": slides})
    assert notes(manuscript) == {"a.xlsx": "1 chart dropped", "b.pptx": "1 chart dropped"}
    assert texts(manuscript)["b.md"].endswith("High.\n")


def test_every_kind_of_break_parts_two_words():
    breaks = "".join(f"<w:{name}/><w:t>{name}</w:t>" for name in ("ptab", "cr", "tab"))
    word = text_of("a.docx", docx(paragraph(f"<w:r><w:t>one</w:t>{breaks}</w:r>")))
    assert word.split() == ["one", "ptab", "cr", "tab"]
    assert text_of("a.rtf", rtf(r"a\column b\emspace c\softline d")).split() == list("abcd")


def test_struck_text_is_kept_and_only_a_dated_deletion_is_dropped():
    struck = '<p><del>Never</del> <span style="text-decoration: line-through">again</span></p>'
    assert text_of("a.epub", epub({"1.xhtml": struck})) == "~~Never~~ ~~again~~\n"
    manuscript = read({"a.html": f'{struck}<p><del datetime="2025-01-01">Gone</del></p>'})
    assert texts(manuscript) == {"a.md": "~~Never~~ ~~again~~\n"}
    assert notes(manuscript) == {"a.html": "1 deletion dropped"}
