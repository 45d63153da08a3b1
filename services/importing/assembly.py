"""Makes a manuscript of converted files, with the marks that the import asks for."""

from collections.abc import Sequence
from dataclasses import replace

from models.books import BookKind
from services.importing.confidential import matching_sources
from services.importing.manuscript import Converted, ImportOptions, Manuscript, ReportLine, Upload
from services.importing.naming import without_extension
from services.importing.notion import EXPORT
from services.importing.selection import nothing_to_import
from services.text.paths import clean_path, extension, reading_order, sidecar_of


def assemble(
    taken: list[Converted],
    left: list[ReportLine],
    options: ImportOptions,
    uploads: Sequence[Upload],
) -> Manuscript:
    found = (file for one in taken for file in one.files.items())
    sidecars = {path: text for path, text in found if sidecar_of(path)}
    taken = [one for one in taken if sidecars.keys().isdisjoint(one.files)]
    if not taken:
        raise nothing_to_import(left)
    names = {one.source: [one.source, *one.aliases, *one.files] for one in taken}
    asked = dict.fromkeys(matching_sources(options.open, names, "open"), False)
    asked |= dict.fromkeys(matching_sources(options.confidential, names, "confidential"), True)
    return Manuscript(
        options.kind or BookKind.MANUSCRIPT,
        [
            replace(one, confidential=asked.get(one.source))
            for one in sorted(taken, key=lambda one: reading_order(one.path))
        ],
        left,
        _folder(options, uploads),
        sidecars,
    )


def _folder(options: ImportOptions, uploads: Sequence[Upload]) -> str:
    """A lone zip stands for a folder."""
    is_zip = len(uploads) == 1 and extension(uploads[0].path) == "zip"
    name = options.folder or (without_extension(uploads[0].path) if is_zip else "")
    name = "Notion" if EXPORT.fullmatch(name) else name
    return name and clean_path(name[:200], "folder")
