"""A paragraph's HTML shows what a Markdown reader shows, and users' text stays text."""

import random
import re
from html.parser import HTMLParser

import pytest

from services.text.html import BookFiles, LinkResolver, to_html
from services.text.paths import Format
from services.text.structure import read
from tests.support.markdown import random_markdown

pytestmark = pytest.mark.quick

FILES = BookFiles("bk", {"hr/a.md": "a", "hr/pay (new).md": "p", "b.md": "b", "people/Ana.md": "n"})
LINKS = LinkResolver(FILES, "a", "hr/a.md")
WRAPPED = "The keeper counted the boats one by one from the north tower,\nand then again."
WRAPPED_CHINESE = (
    "話說那日林澤港的霧很濃船都停在岸邊等\n著天亮沒有一個人說話只有海浪的聲音一\n直響著。"
)

BARE = "p em strong del u sub sup code pre br hr mark blockquote h1 h2 h3 h4 h5 h6 ul table tr"
ATTRIBUTES = {
    **dict.fromkeys(BARE.split(), frozenset()),
    "a": {"href", "rel", "data-path", "data-paragraph"},
    "ol": {"start"},
    **dict.fromkeys(["li", "div"], frozenset({"class"})),
    **dict.fromkeys(["td", "th"], frozenset({"data-label", "align"})),
}


def html_of(content, file_format=Format.MARKDOWN, marks=()):
    return [to_html(one.text, one.elements, LINKS, marks) for one in read(content, file_format)]


@pytest.mark.parametrize(
    ("content", "html"),
    [
        ("## The *fog* ##", "<h2>The <em>fog</em></h2>"),
        ("Fog\r\n===", "<h1>Fog</h1>"),
        ("> Said **so**", "<blockquote><p>Said <strong>so</strong></p></blockquote>"),
        ("The sea\r\nis grey", "<p>The sea<br>is grey</p>"),
        (WRAPPED, f"<p>{WRAPPED.replace(chr(10), ' ')}</p>"),
        (WRAPPED.replace("\n", "  \n"), f"<p>{WRAPPED.replace(chr(10), '<br>')}</p>"),
        (WRAPPED_CHINESE, f"<p>{WRAPPED_CHINESE.replace(chr(10), '')}</p>"),
        ("床前明月光\n疑是地上霜", "<p>床前明月光<br>疑是地上霜</p>"),
        ("~~ten~~ `a*<b`", "<p><del>ten</del> <code>a*&lt;b</code></p>"),
        ("H<sub>2</sub>O <i>open <div>", "<p>H<sub>2</sub>O &lt;i&gt;open &lt;div&gt;</p>"),
        ("* * *", "<hr>"),
        ("- [x] paid", '<ul><li class="task">☑ paid</li></ul>'),
        ("A ![map](https://a.example/m.png) %%cut%%tore", "<p>A map tore</p>"),
        ("%% cut %%", ""),
    ],
)
def test_markdown_is_shown_as_a_reader_sees_it(content, html):
    assert html_of(content) == [html]


def test_each_item_and_row_stands_alone_at_its_depth_with_its_number_or_its_column_names():
    _, second, nested = html_of("1. a\n1. b\n   - c")
    assert second == '<ol start="2"><li>b</li></ol>'
    assert nested == '<ol start="2"><li class="continued"><ul><li>c</li></ul></li></ol>'
    assert html_of("| Fee |\n|--:|\n| 5 | more |")[2] == (
        '<table><tr><td data-label="Fee" align="right">5</td><td>more</td></tr></table>'
    )


def test_a_footnotes_call_leads_to_its_paragraph():
    assert html_of("Rain.[^why]\n\nSnow.\n\n[^why]: April.")[::2] == [
        '<p>Rain.<sup><a href="/books/bk/files/a?at=3#p3" data-paragraph="3">1</a></sup></p>',
        '<div class="note"><sup>1</sup> <p>April.</p></div>',
    ]


@pytest.mark.parametrize(
    ("link", "address"),
    [
        ("[x](https://a.example/b_(c))", "https://a.example/b_(c)"),
        ("[x][r]\n\n[r]: https://a.example/", "https://a.example/"),
        ("(See https://a.example/b_(c)?d=1.)", "https://a.example/b_(c)?d=1"),
        ("见https://a.example/页/x了解。", "https://a.example/页/x"),
        ("<ana@example.org>", "mailto:ana@example.org"),
        ("[x](../b.md)", "/books/bk/files/b"),
        ("[x](pay%20(new).md#Over-time)", "/books/bk/files/p?section=overtime"),
        ("[x](#not-ok)", "/books/bk/files/a?section=notok"),
        ("[[ana|she]]", "/books/bk/files/n"),
        ("[x](missing.md)", None),
        ("[x](javascript:go())", None),
        ("[x](//a.example/)", None),
    ],
)
def test_a_link_leads_to_the_web_or_to_a_file_of_the_book_or_is_only_its_words(link, address):
    assert re.findall(r'href="(.*?)"', html_of(link)[0]) == ([address] if address else [])


def test_a_mark_is_cut_where_an_element_ends():
    assert html_of("😀 *the fog* rose", marks=[(7, 16)]) == [
        "<p>😀 <em>the <mark>fog</mark></em><mark> rose</mark></p>"
    ]


def test_plain_text_keeps_its_asterisks():
    assert html_of("*a* <b>", Format.PLAIN, [(1, 2)]) == ["<p>*<mark>a</mark>* &lt;b&gt;</p>"]


class Checker(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = []

    def handle_starttag(self, tag, attributes):
        assert {name for name, _ in attributes} <= ATTRIBUTES[tag]
        assert re.match(
            r"https?://|mailto:|/books/bk/files/\w", dict(attributes).get("href", "mailto:")
        )
        self.open += [] if tag in ("br", "hr") else [tag]

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_comment(self, text):
        pytest.fail(f"Not text: {text}")

    handle_decl = handle_pi = unknown_decl = handle_comment


@pytest.mark.parametrize("file_format", [Format.MARKDOWN, Format.PLAIN])
@pytest.mark.parametrize("seed", range(5))
def test_any_text_gives_balanced_html_of_only_harmless_tags(seed, file_format):
    rng = random.Random(seed)
    for _ in range(150):
        start = rng.randrange(20)
        for html in html_of(random_markdown(rng), file_format, [(start, start + 9)]):
            checker = Checker()
            checker.feed(html)
            checker.close()
            assert checker.open == [], html
