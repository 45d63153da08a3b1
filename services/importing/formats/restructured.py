"""Reads reStructuredText. Files named by `include` directives are not opened."""

import re

from services.errors import Message
from services.importing.archives import Document, Shown, UploadedFile, guessed
from services.importing.formats.html import from_pandoc
from services.reasons import Reason
from services.text.characters import LINE_ENDING
from services.text.decoding import decode

INCLUDE = re.compile(r"^ *\.\. (?:include|literalinclude):: *(.+)|^ +:(?:file|url): *(.+)", re.M)
SYNTAX = re.compile(
    r"^(?P<indent> *)\.\.(?! \S+::| \[| \|)( .*)?$(\n+(?P=indent) .*)*"  # A comment or a target.
    r"|^ *\.\. .*?::.*|^ *\.\. \[.*?\]|^ +:[\w-]+:.*"  # A directive's head.
    r"|:[\w:-]+:(?=`)|<[^<>\n]*>(?=`)|\[[\w#*-]+\]_|\|[\w -]+\|(?!\s*[\w|])|^ *(\d+|\w)[.)] ",
    re.MULTILINE,
)


def read(file: UploadedFile) -> Document:
    text, guess = decode(file.data, file.name, file.encoding)
    text = LINE_ENDING.sub("\n", text)
    included = [
        Message.of(Reason.INCLUDE_DROPPED, path="".join(paths)[:200])
        for paths in INCLUDE.findall(text)[:10]
    ]
    shown = [Shown("text", SYNTAX.sub(" ", text).split("\n\n"))]
    return from_pandoc(file, text.encode(), "rst", shown, None, guessed(guess) + included)
