"""Reads MDX as Markdown, dropping its JavaScript imports, exports and comments."""

import re

from services.importing.archives import Document, UploadedFile, guessed
from services.text.characters import LINE_ENDING
from services.text.decoding import decode

PROGRAM = re.compile(
    r"(?P<code>^ *(?P<fence>```+)(?s:.*?)(^ *(?P=fence)|\Z)|`[^`\n]++`)"
    r"|(\A|(?<=\n\n)|(?<=---\n))"
    r"(import (?=['\"{*]|\w+(,| from ))|export (?=[{*]|(const|let|var|function|default|async) ))"
    r".*+(\n[^\S\n]*+\S.*+)*+\s*+"
    r"|\{/\*[^*]*+\*/\}",
    re.MULTILINE,
)


def read(file: UploadedFile) -> Document:
    text, guess = decode(file.data, file.name, file.encoding)
    text = PROGRAM.sub(lambda found: found["code"] or "", LINE_ENDING.sub("\n", text))
    return Document([text] if text.strip() else [], warnings=guessed(guess))
