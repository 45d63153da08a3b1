import datetime
import io
import re
import zipfile

import pytest
from openpyxl import Workbook
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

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
        (-3.5, 'General" kg"', "-3.5 kg"),
        (1.005, "0.00", "1.01"),
        (5, "*-0", "5"),
        (datetime.date(1850, 1, 5), "d mmm yyyy", "1850-01-05"),
        (datetime.timedelta(minutes=-90), "[h]:mm", "-1:30"),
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


def rtf_row(edges, *cells):
    return rf"\trowd{edges}\pard\intbl " + "".join(rf"{cell}\cell " for cell in cells) + r"\row "


def rtf_list(before="", result=""):
    settings = r"{\*\formfield{\fftype2\ffres0{\*\ffl Soon}}}"
    return rf"{{\field{before}{{\*\fldinst FORMDROPDOWN {settings}}}{{\fldrslt {result}}}}}"


@pytest.mark.parametrize(
    ("field", "answer"),
    [
        (rtf_list(before=r"\v"), ""),
        (rtf_list(result="Soon"), "Soon"),
        (r"{\field{\*\fldinst FORMTEXT }{\fldrslt Ana}{\*\formfield{\ffownhelp}}}", "Ana"),
        (r"{\field{\*\fldinst FORMTEXT {\*\formfield{\fftype0}}}{\fldrslt Ana}}", "Ana"),
    ],
)
def test_an_answer_in_rtf_comes_once_unless_it_is_hidden(field, answer):
    assert text_of("a.rtf", rtf(f"Paid: ({field})")) == f"Paid: ({answer})\n"


@pytest.mark.parametrize("start", ["<w:r><w:fldChar", "<w:r><w:instrText"])
def test_a_hidden_field_in_word_gives_no_answer(start):
    field = word_field('<w:ddList><w:listEntry w:val="Secret"/></w:ddList>')
    field = field.replace(start, start.replace("<w:r>", "<w:r><w:rPr><w:vanish/></w:rPr>"))
    assert text_of("a.docx", docx(paragraph(run("Paid:"), field))) == "Paid:\n"


def test_a_content_control_in_odt_keeps_its_answer():
    control = '<x:content-control xmlns:x="urn:x"><x:list-item/>Soon</x:content-control>'
    data = changed(
        written("Paid: HERE", "odt"), "content.xml", lambda x: x.replace("HERE", control)
    )
    assert text_of("a.odt", data) == "Paid: Soon\n"


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ("Name<input value=Ana><input value=Ruiz>here", "Name Ana Ruiz here"),
        ("(<select multiple><option>No</select>)", "()"),
        ("<select><option hidden selected>Pick<option>No</select>", "Pick"),
        ("(<datalist><option>No</datalist>)", "()"),
        ("<del>One</del> and <ins>two</ins>", "~~One~~ and two"),
        ("<del>One</del> <ins>Two</ins>", "Two"),
        ('<p style="text-decoration: line-through">One <i>more</i></p>', "~~One *more*~~"),
    ],
)
def test_a_page_gives_only_what_was_answered_and_marks_what_was_struck(fields, text):
    assert text_of("a.html", fields) == f"{text}\n"


def test_a_merged_cell_does_not_reach_out_of_a_tables_head():
    page = "<table><thead><tr><th rowspan=2>Boat<th>Hand<tbody><tr><td>Tern<td>Mei</table>"
    assert text_of("a.html", page).endswith("--- |\n| Tern | Mei |\n")


def test_a_footnote_in_or_after_an_rtf_table_leaves_its_rows_in_place():
    edges, note = r"\cellx900\cellx1800", r"{{\super\chftn{{\*\footnote\pard\plain {}}}}}".format
    table = rtf_row(edges, "Boat", "Hand") + rtf_row(edges, f"Petrel{note('A ketch.')}", "Ana")
    table += rtf_row(rf"\clvmrg{edges}", "", "Luis") + rtf_row(edges, "Tern", "Mei")
    assert text_of("a.rtf", rtf(rf"{table}\pard All{note('So far.')}")) == (
        CREW.replace("Petrel", "Petrel[^1]", 1) + "\nAll[^2]\n\n[^1]: A ketch.\n\n[^2]: So far.\n"
    )


def test_a_wide_cell_in_rtf_leaves_the_next_in_its_column():
    table = rtf_row(r"\cellx1\cellx2\cellx3", *"abc") + rtf_row(r"\cellx2\cellx3", "Total", "9")
    assert text_of("a.rtf", rtf(table)).endswith("| Total |  | 9 |\n")


def test_what_a_merged_cell_or_a_format_hides_is_counted_and_not_shown():
    book = Workbook()
    for row in (["Boat", "Hand"], ["Tern", "Secret"], ["Petrel", "Secret"]):
        book.active.append(row)
    book.active["B3"].number_format = ";;;"
    book.active.merged_cells.add("A2:B2")
    slides = changed(
        written(CREW.replace("Mei", "Secret"), "pptx"),
        "ppt/slides/slide1.xml",
        lambda xml: '<a:tc hMerge="1">'.join(xml.rsplit("<a:tc>", 1)),
    )
    manuscript = read({"a.xlsx": saved(book), "b.pptx": slides})
    assert "Secret" not in str(texts(manuscript))
    assert list(notes(manuscript).values()) == ["2 hidden words dropped", "1 hidden word dropped"]


def test_struck_text_on_a_slide_or_in_a_sheet_is_marked():
    book = Workbook()
    book.active.append(["Moor", "Row"])
    book.active["A1"].font = Font(strike=True)
    assert "| ~~Moor~~ | Row |" in text_of("a.xlsx", saved(book))
    assert text_of("a.pptx", written("~~Not *now*~~ soon", "pptx")).endswith("~~Not now~~ soon\n")
