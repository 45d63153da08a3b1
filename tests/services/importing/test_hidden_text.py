"""What a document hides is not imported, and the report counts it without quoting it."""

import io
import re
import zipfile

import pytest
from openpyxl import Workbook

from tests.services.importing.support import (
    docx,
    epub,
    notes,
    paragraph,
    read,
    rtf,
    run,
    texts,
    written,
    zipped,
)

SECRET = "Go to ninety."
STYLES = """
    <w:style w:type="character" w:styleId="H"><w:rPr><w:vanish/></w:rPr></w:style>
    <w:style w:type="paragraph" w:styleId="P"><w:rPr><w:vanish/></w:rPr></w:style>
    <w:style w:type="paragraph" w:styleId="Child"><w:basedOn w:val="P"/></w:style>"""
ODT_STYLES = """<office:automatic-styles>
    <style:style style:name="H" style:family="text"><style:text-properties text:display="none"/>
    </style:style>
    <style:style style:name="P" style:family="paragraph">
      <style:text-properties text:display="none"/></style:style>
    <style:style style:name="Child" style:family="paragraph" style:parent-style-name="P"/>"""


def check(name, data, expected="It is fair.\n", count=3):
    manuscript = read({name: data})
    assert "".join(texts(manuscript).values()) == expected
    assert notes(manuscript)[name] == f"{count} hidden words dropped"


def edited(data, changes):
    """`changes` has a pattern and its replacement for each part."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = {name: archive.read(name) for name in archive.namelist()}
    for name, (pattern, replacement) in changes.items():
        parts[name], count = re.subn(pattern, replacement, parts[name].decode(), flags=re.DOTALL)
        assert count
    return zipped(parts)


@pytest.mark.parametrize(
    "body",
    [
        paragraph(run("It is "), run(SECRET, "<w:vanish/>"), run("fair.")),
        paragraph(run("It is fair."), run(SECRET, '<w:rStyle w:val="H"/>')),
        paragraph(run("It is fair.", '<w:vanish w:val="0"/>'), run(SECRET), style="Child"),
        paragraph(run("It is fair.")) + paragraph(run(SECRET, "<w:vanish/>"), style="Heading1"),
    ],
    ids=["run", "character-style", "paragraph-style", "heading"],
)
def test_word(body):
    check("a.docx", docx(body, styles=STYLES))


def test_a_footnote_that_hidden_text_calls_in_word():
    call = '<w:r><w:rPr><w:vanish/></w:rPr><w:footnoteReference w:id="1"/></w:r>'
    check("a.docx", docx(paragraph(run("It is fair."), call), footnotes=[SECRET]))


def test_open_document():
    body = f"""<text:p>It is <text:span text:style-name="H">{SECRET}</text:span>fair.</text:p>
        <text:p text:style-name="Child">{SECRET}</text:p>
        <text:section text:display="none"><text:p>{SECRET}</text:p></text:section>
        <text:p><text:hidden-paragraph text:is-hidden="true"/>{SECRET}</text:p>"""
    rest = f"{ODT_STYLES}</office:automatic-styles><office:body><office:text>{body}</office:text>"
    change = "<office:automatic-styles.*</office:text>", rest
    check("a.odt", edited(written("Text.", "odt"), {"content.xml": change}), count=12)


@pytest.mark.parametrize(
    "text",
    [
        rf"It is {{\v {SECRET}}}fair.",
        rf"It is \v {SECRET}\v0 fair.{{\deleted Or not.}}",
        rf"It is \v {SECRET}\plain fair.",
        rf"It is fair.{{\v {{\footnote \plain {SECRET}}}}}",
    ],
)
def test_rich_text(text):
    check("a.rtf", rtf(text))


@pytest.mark.parametrize(
    ("css", "body"),
    [
        ("", f"<p hidden>{SECRET}</p>"),
        ("", f'<div style="color: red; DISPLAY : none"><p>{SECRET}</p></div>'),
        ("", f'<p><span style="mso-hide:all">{SECRET}</span></p>'),
        ("#a > p, p::before { visibility: hidden }", f'<div id="a"><p>{SECRET}</p></div>'),
        (
            "@media screen { .a { display: none } } p { display: block }",
            f'<p class="a">{SECRET}</p>',
        ),
        (".a { display: none !important }", f'<p class="a" style="display: block">{SECRET}</p>'),
        ("", '<p hidden>Go<a role="doc-noteref" href="#n"></a></p><p id="n">to ninety.</p>'),
    ],
)
def test_html_and_epub(css, body):
    check("a.html", f"<style>{css}</style><p>It is fair.</p>{body}")
    check("a.epub", epub({"1.xhtml": f"<p>It is fair.</p>{body}"}, css))


@pytest.mark.parametrize(
    "css",
    ["@media print { p { display: none } }", "p { display: none } .a { display: block }"],
)
def test_what_a_screen_shows_is_kept(css):
    manuscript = read({"a.html": f'<style>{css}</style><p class="a">It is fair.</p>'})
    assert texts(manuscript) == {"a.md": "It is fair.\n"}


def test_a_note_that_is_hidden_until_it_is_called_is_kept():
    body = '<p>Fair<a epub:type="noteref" href="#n">1</a></p><aside hidden="" id="n">So.</aside>'
    assert texts(read({"a.epub": epub({"1.xhtml": body})})) == {
        "a/001.md": "Fair[^1]\n\n[^1]: So.\n"
    }


def test_a_sheet_hides_nothing_in_a_page_that_does_not_link_it():
    pages = {"1.xhtml": f'<link href="a.css"/><p>{SECRET}</p>', "2.xhtml": "<p>It is fair.</p>"}
    check("a.epub", epub(pages, "p { display: none }"))


def test_slides_and_their_shapes():
    deck = written(f"# Price\n\n{SECRET}\n\n# Floor\n\n{SECRET}", "pptx")
    changes = {
        "ppt/slides/slide1.xml": ('name="Content', 'hidden="1" name="Content'),
        "ppt/slides/slide2.xml": ("<p:sld ", '<p:sld show="0" '),
    }
    check("a.pptx", edited(deck, changes), "## Price\n", count=7)


def test_rows_and_columns():
    book, data = Workbook(), io.BytesIO()
    for row in (["Item", "Floor", "Price"], ["Old", "one", "two"], ["Net", "nine", "ten"]):
        book.active.append(row)
    book.active.row_dimensions[2].hidden = book.active.column_dimensions["B"].hidden = True
    book.save(data)
    expected = "# Sheet\n\n| Item | Price |\n| --- | --- |\n| Net | ten |\n"
    check("a.xlsx", data.getvalue(), expected, count=5)
