"""Builds uploads, and converts them in this process, which is quicker than starting a child."""

import asyncio
import base64
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from pasaje.programs import find_pandoc
from pasaje.settings import Settings
from services.importing.conversion import Conversion, Job
from services.importing.isolation import assemble
from services.importing.manuscript import Converted, ImportOptions, ReportLine, Upload
from services.limits import MB, Limits

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


@cache
def pandoc():
    with ThreadPoolExecutor() as aside:  # The test may have a loop of its own.
        return aside.submit(asyncio.run, find_pandoc(Settings(), True)).result()


def convert(uploads, options, also_split=frozenset(), **limits):
    asked = options.encoding, options.split_chapters, options.is_script
    job = Job(uploads, *asked, Limits(**limits), pandoc(), also_split, options.skip_unreadable)
    results = list(Conversion(job, lambda name: None).run())
    taken = [result for result in results if isinstance(result, Converted)]
    return assemble(taken, [result for result in results if result not in taken], options, uploads)


def uploads_of(files):
    return [
        Upload(path, data.encode() if isinstance(data, str) else data)
        for path, data in files.items()
    ]


def read(files, limits=None, **options):
    return convert(uploads_of(files), ImportOptions(**options), **limits or {})


def texts(manuscript):
    return {path: text for one in manuscript.sources for path, text in one.files.items()}


def text_of(name, data):
    (text,) = texts(read({name: data})).values()
    return text


def paths(manuscript):
    return list(texts(manuscript))


def marked(manuscript):
    return [path for one in manuscript.sources if one.confidential for path in one.files]


def notes(manuscript):
    taken = [ReportLine(one.source, (), one.warnings) for one in manuscript.sources]
    return {line.source: line.note for line in (*taken, *manuscript.left)}


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return data.getvalue()


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{"".join(runs)}</w:p>'


def docx(*body, footnotes=(), styles="", title=""):
    numbered = "".join(
        f'<w:footnote w:id="{number}">{paragraph(run(note))}</w:footnote>'
        for number, note in enumerate(footnotes, 1)
    )
    document = f"<w:document {WORD}><w:body>{''.join(body)}</w:body></w:document>"
    return zipped(
        {
            "word/document.xml": document,
            "word/footnotes.xml": f"<w:footnotes {WORD}>{numbered}</w:footnotes>",
            "word/styles.xml": f"<w:styles {WORD}>{styles}</w:styles>",
            "docProps/core.xml": f"<properties><title>{title}</title></properties>",
        }
    )


def epub(pages, css="", nav="", more=None):
    """The spine is in the order of `pages`, and the manifest in the opposite one."""
    items = [f'<item id="{name}" href="{name.replace(" ", "%20")}"/>' for name in reversed(pages)]
    package = f"""<package xmlns="http://www.idpf.org/2007/opf">
        <metadata><title>Marea</title></metadata>
        <manifest>{"".join(items)}<item id="css" href="a.css" media-type="text/css"/>
          <item id="nav" href="nav.xhtml" properties="nav"/></manifest>
        <spine><itemref idref="nav"/>{"".join(f'<itemref idref="{n}"/>' for n in pages)}</spine>
    </package>"""
    head = '<?xml version="1.0"?><!DOCTYPE html><html><head><title/></head>'
    return zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="in/a.opf"/></container>',
            "in/a.opf": package,
            "in/a.css": css,
            **{
                f"in/{name}": f"{head}<body>{body}</body></html>"
                for name, body in {**pages, "nav.xhtml": nav}.items()
            },
            **(more or {}),
        }
    )


def written(text, kind, source="gfm"):
    return pandoc().run(text.encode(), 512 * MB, f"--from={source}", f"--to={kind}", "-s", "-o-")


def rtf(*paragraphs):
    return "{\\rtf1\\ansi\\ansicpg1252 " + "".join(f"{text}\\par " for text in paragraphs) + "}"


def pdf(*pages):
    """A page is its lines from the top, in a typewriter's face. Bytes are drawn as they are."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        if isinstance(page, bytes):
            drawn = page.decode("cp1252")
        else:
            drawn = "BT /F 10 Tf 12 TL 50 400 Td " + " ".join(f"({line})'" for line in page) + " ET"
        objects += (
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 420]/Resources{font}"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream",
        )
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode("cp1252")


def importing(user, team, files, selection="book { token }", **more):
    sent = [
        {"path": one.path, "base64": base64.b64encode(one.data).decode()}
        for one in uploads_of(files)
    ]
    mutation, where = ("importBook", {"teamToken": team}) if team else ("importFiles", {})
    return user.call(mutation, f"... on Import {{ {selection} }}", files=sent, **where, **more)
