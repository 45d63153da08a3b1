"""Reads .csv and .tsv, whatever separates their cells."""

import csv
import io
import re
import sys

from clevercsv import Detector

from services.importing.archives import Document, UploadedFile, guessed
from services.importing.formats.tables import as_markdown
from services.text.decoding import decode

DECLARED = re.compile(r"(?i)\"?sep=(.)\"?(\r\n?|\n)")  # Excel's way to name the separator.
SAMPLE = 20_000

# The limit applies to the whole process. The size of the file already limits a cell.
csv.field_size_limit(sys.maxsize)


def read(file: UploadedFile) -> Document:
    text, guess = decode(file.data, file.name, file.encoding)
    if declared := DECLARED.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        dialect = Detector().detect(text[:SAMPLE], delimiters=",;\t|", method="consistency")
        separator = (dialect and dialect.delimiter) or "\0"
    table = as_markdown(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    return Document([table] if table else [], warnings=guessed(guess))
