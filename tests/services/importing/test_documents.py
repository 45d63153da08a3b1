import pytest

from services.text.paragraphs import paragraphs
from services.text.paths import Format
from tests.services.importing.support import (
    WORD,
    docx,
    epub,
    notes,
    paragraph,
    read,
    run,
    texts,
    zipped,
)
from tests.support.client import nested, refused


def call(number):
    return f'<w:r><w:footnoteReference w:id="{number}"/></w:r>'


def from_html(html):
    return texts(read({"a.html": html}))["a.md"]


def test_a_docx_keeps_headings_emphasis_tables_and_footnotes():
    cells = "".join(f"<w:tc>{paragraph(run(text))}</w:tc>" for text in ("a|b", "c"))
    document = docx(
        paragraph(run("Uno"), style="Heading1"),
        paragraph(run("La "), run("ma", "<w:i/>"), run("rea ", "<w:i/>"), run("baja"), call(1)),
        f"<w:tbl><w:tr>{cells}</w:tr><w:tr>{cells}</w:tr></w:tbl>",
        footnotes=["Al alba."],
        title="Marea",
    )
    manuscript = read({"a.docx": document})
    assert manuscript.title == "Marea"
    assert texts(manuscript) == {
        "a.md": "# Uno\n\nLa *marea* baja[^1]\n\n"
        "| a\\|b | c |\n| --- | --- |\n| a\\|b | c |\n\n[^1]: Al alba.\n"
    }


def test_tracked_changes_are_accepted():
    changes = f"<w:del>{run('old')}</w:del><w:moveFrom>{run('x')}</w:moveFrom>"
    document = docx(paragraph(changes, f"<w:ins>{run('new')}</w:ins>"))
    assert texts(read({"a.docx": document})) == {"a.md": "new\n"}


def test_an_authors_own_styles_make_headings_and_emphasis():
    styles = """
      <w:style w:type="paragraph" w:styleId="H"><w:name w:val="H"/>
        <w:pPr><w:outlineLvl w:val="1"/></w:pPr></w:style>
      <w:style w:type="paragraph" w:styleId="C"><w:name w:val="Author's"/>
        <w:basedOn w:val="H"/></w:style>
      <w:style w:type="character" w:styleId="T"><w:name w:val="Thought"/>
        <w:basedOn w:val="T"/><w:rPr><w:i/></w:rPr></w:style>"""
    body = paragraph(run("Uno"), style="C"), paragraph(run("No", '<w:rStyle w:val="T"/>'))
    assert texts(read({"a.docx": docx(*body, styles=styles)})) == {"a.md": "## Uno\n\n*No*\n"}


def test_footnotes_stay_with_their_chapter_when_a_document_is_split():
    body = [
        paragraph(run(f"Chapter {n}"), style="Heading1") + paragraph(run("Text."), call(n))
        for n in (1, 2)
    ]
    manuscript = read({"a.docx": docx(*body, footnotes=["One.", "Two."])}, split_chapters=True)
    assert texts(manuscript) == {
        "a/001.md": "# Chapter 1\n\nText.[^1]\n\n[^1]: One.\n",
        "a/002.md": "# Chapter 2\n\nText.[^2]\n\n[^2]: Two.\n",
    }


def test_an_epub_is_a_folder_in_spine_order_with_endnotes_by_their_calls():
    pages = {
        "cover.xhtml": '<img src="cover.png"/>',
        "z 1.xhtml": '<h1>Uno</h1><p>A<a id="r" href="n.xhtml#n"><sup>1</sup></a></p>',
        "a.xhtml": '<h1>Dos</h1><p>B, <a href="z%201.xhtml">see</a></p>',
        "n.xhtml": '<p><a id="n" href="z%201.xhtml#r">1.</a> Nota.</p>',
    }
    manuscript = read({"b.epub": epub(pages)})
    assert texts(manuscript) == {
        "b/001.md": "# Uno\n\nA[^1]\n\n[^1]: Nota.\n",
        "b/002.md": "# Dos\n\nB, see\n",
    }
    assert (manuscript.title, notes(manuscript)) == ("Marea", {"b.epub": "1 image dropped"})


def test_an_epub_that_has_only_styles_gets_its_headings_and_emphasis_back():
    page = (
        '<p><span class="b">Uno</span></p><p><span class="i">a </span><span class="i">b</span></p>'
    )
    css = ".b { font-weight: bold } span.i { font-style: italic }"
    book = epub({"1.xhtml": page}, css, nav='<a href="1.xhtml">Uno</a>')
    assert texts(read({"b.epub": book})) == {"b/001.md": "# Uno\n\n*a b*\n"}


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p>a_b 2*3 [sic]\n 1. (x) &lt;y&gt;", "a_b 2*3 [sic] 1. (x) <y>"),
        ("<p>林澤\n港<p>ma&shy;rea", "林澤港\n\nmarea"),
        ("<p>#<p># 1", "\\#\n\n\\# 1"),
        ("<title>T</title><style>p{}</style><script>x</script><!-- c -->Text", "Text"),
        ("<ol start=3><li>a<li>b</ol>", "3. a\n4. b"),
        ("<p>a<br>\nb", "a  \nb"),
        ("<p><del>old</del><ins>new</ins>", "new"),
        ("<table><tr><td><h1>T</h1><p>a<p>b</table>", "# T\n\na\n\nb"),
        (
            "<table><tr><td rowspan=2>a<td>b<tr><td>c</table>",
            "| a | b |\n| --- | --- |\n| a | c |",
        ),
        ('<p><a href="#c">[1]</a><h2 id="c">One</h2>', "[1]\n\n## One"),
        (
            '<p>A<a name="r" href="#n"><sup>1</sup></a><div id="ftn1">'
            '<p><a name="n" href="#r">1</a>One.<p>Two.</div>',
            "A[^1]\n\n[^1]: One.\n\n    Two.",
        ),
    ],
)
def test_html_reads_as_a_browser_shows_it(html, expected):
    assert from_html(html) == expected + "\n"


def test_each_paragraph_is_one_section():
    long = "word\n" * 60
    text = from_html(
        f"<p>{long}<blockquote><p>{long}<p>b<p>c</blockquote><p>&nbsp;<aside>d</aside>"
    )
    assert len(paragraphs(text, Format.MARKDOWN)) == 5


def test_a_page_is_read_in_the_encoding_that_it_declares():
    assert from_html('<meta charset="koi8-r"><p>Привет'.encode("koi8-r")) == "Привет\n"
    assert from_html('<meta charset="iso-8859-1"><p>año'.encode()) == "año\n"


def test_an_entity_does_not_bring_in_a_file(tmp_path):
    (tmp_path / "outside.txt").write_text("outside")
    entity = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{(tmp_path / "outside.txt").as_uri()}">]>'
    body = f"<w:document {WORD}><w:body>{paragraph(run('a&e;'))}</w:body></w:document>"
    assert texts(read({"a.docx": zipped({"word/document.xml": entity + body})})) == {"a.md": "a\n"}


def locked(path):
    return {"META-INF/encryption.xml": f'<encryption><CipherReference URI="{path}"/></encryption>'}


def test_an_epub_whose_fonts_alone_are_scrambled_is_read():
    assert read({"a.epub": epub({"1.xhtml": "a"}, more=locked("in/font.otf"))}).sources


@pytest.mark.parametrize(
    ("name", "data", "reason", "values"),
    [
        ("a.docx", b"PK\3\4 cut short", "document_damaged", {}),
        ("a.docx", zipped({"word/document.xml": "<a"}), "document_damaged", {}),
        ("a.docx", zipped({"other": ""}), "document_damaged", {"type": "docx"}),
        ("a.docx", b"\xd0\xcf\x11\xe0" + bytes(600), "password_or_old_doc", {}),
        (
            "a.epub",
            zipped({"mimetype": ""}),
            "document_lacks_part",
            {"part": "META-INF/container.xml"},
        ),
        ("a.epub", epub({"1.xhtml": "a"}, more=locked("in/1.xhtml")), "drm", {}),
        ("a.html", "<div>" * 3000 + "a", "nested_too_deeply", {}),
        ("a.txt", "a\0", "not_text", {}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_one_bad_file_refuses_the_import_and_is_named(name, data, reason, values):
    with refused("INVALID", reason, path=name, **values):
        read({"good.md": "Fine.", name: data})


@pytest.mark.parametrize(
    ("name", "reason"), [("a.doc", "unsupported_document"), ("a.pages", "unsupported_project")]
)
def test_a_lone_unsupported_file_is_refused_with_a_remedy(name, reason):
    with refused(
        "INVALID", "nothing_to_import", left=[nested("about_file", path=name, note=nested(reason))]
    ):
        read({name: b"x"})
