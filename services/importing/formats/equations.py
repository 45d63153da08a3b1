"""Writes a page's equations in TeX, between dollar signs."""

from collections.abc import Iterable

from bs4 import BeautifulSoup

from services.importing.document import File

# KaTeX, MathJax and MediaWiki wrap an equation together with a drawing of it.
DRAWN = ["katex", "MathJax", "MathJax_CHTML", "MathJax_SVG", "mwe-math-element"]


def write_equations(file: File, pages: Iterable[BeautifulSoup]) -> None:
    pages = list(pages)
    in_mathml = [tag for page in pages for tag in page.find_all(["math", "m:math", "mml:math"])]
    for equation in in_mathml:
        if (drawing := equation.find_parent(class_=DRAWN)) and drawing.parent:
            drawing.replace_with(equation)
        for tag in (equation, *equation.find_all(True)):
            tag.name = tag.name.rpartition(":")[2]
    if in_mathml:
        html = "".join(f"<div>{equation}</div>" for equation in in_mathml)
        converted = BeautifulSoup(file.as_html(html.encode(), "html"), "lxml").find_all("div")
        for equation, written in zip(in_mathml, converted, strict=True):
            # What pandoc cannot read keeps its symbols, apart: 1 over 2 must not become 12.
            equation.replace_with(written.find(class_="math") or equation.get_text(" ", strip=True))
    for page in pages:
        for span in page.find_all("span", class_="math"):
            if (tex := span.get_text().strip()).startswith(("\\(", "\\[")):
                span.replace_with(f"${' '.join(tex[2:-2].split())}$")
