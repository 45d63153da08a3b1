"""Markdown as nobody would write it, for property tests."""

MARKS = [
    *("\n", "\n", "\n\n", "\n\n", "\r\n", "\r", " ", " ", "  ", "    ", "\t", "\u3000"),
    *("é", "霧", "😀"),
    *("# ", "## ", "- ", "1. ", "7) ", "> ", "- [x] ", "---", "===", "* * *"),
    *("|", " | ", "\n|-|-|\n"),
    *("*", "**", "_", "~", "~~", "`", "\n```\n", "\n~~~\n", "\\", "&amp;", "&#60;", "&", '"', "'"),
    *("<", ">", "<b>", "</b>", "<br>", "<div>", "<script>", "</script>", "<?", "[^1]", "\n[^1]: "),
    *("[a](b.md)", "[[", "]]", "https://a.example/", "x" * 101, "\ufdd0", "\ufeff"),
]  # fmt: skip
# These may keep words from being shown, as an address or an aside does.
HIDING = [
    *("%%", "<!--", "-->", "[", "]", "](", ")", "![", "[r]: ", "[r]", "```", "~~~", "[[a|"),
    *("javascript:alert(1)", "JaVaScRiPt&colon;", "data:text/html;base64,AAAA"),
    "//a.example/p.png",
    *("<img src=x onerror=go()>", "<a href='javascript:go()'>", '" onclick="go()'),
    "<style>",
    *("[a](javascript:go())", "<javascript:go()>", "![p](https://a.example/p.png)"),
    "mailto:a@b.c",
    *('[a](<https://a.example/" onclick="go()>)', "[a](java&#10;script:go())", "[a](#top)"),
]  # fmt: skip


def random_markdown(rng, *, hiding=True):
    """Its words are w0w, w1w and so on."""
    marks = MARKS + HIDING if hiding else [mark for mark in MARKS if mark != "[["]
    return "".join(
        f" w{at}w " if rng.random() < 0.3 else rng.choice(marks) for at in range(rng.randrange(50))
    )
