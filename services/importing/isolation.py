"""Converts uploads to a manuscript in a child process, which limits what a hostile file costs."""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from models.kinds import BookKind
from services.errors import ErrorCode, Invalid, Refusal, TooLarge, from_json
from services.importing import child
from services.importing.conversion import Job
from services.importing.manuscript import (
    Converted,
    ImportOptions,
    Manuscript,
    ReportLine,
    Upload,
    without_extension,
)
from services.importing.selection import matching_sources, nothing_to_import
from services.importing.sources import NOTION_EXPORT
from services.limits import Limits
from services.pandoc import FindPandoc, PandocMissing
from services.reasons import Reason
from services.text.paths import clean_path, extension, reading_order, sidecar_of


def assemble(
    taken: list[Converted],
    left: list[ReportLine],
    options: ImportOptions,
    uploads: Sequence[Upload],
) -> Manuscript:
    """Make a manuscript of the converted files, marked confidential or open as the options ask."""
    found = (file for one in taken for file in one.files.items())
    sidecars = {path: text for path, text in found if sidecar_of(path)}
    taken = [one for one in taken if sidecars.keys().isdisjoint(one.files)]
    if not taken:
        raise nothing_to_import(left)
    names = {one.source: [one.source, *one.aliases, *one.files] for one in taken}
    # The glob "*" only sets the default, so `open` can make exceptions to it. Any other glob wins.
    asked = dict.fromkeys(names, True) if "*" in options.confidential else {}
    asked |= dict.fromkeys(matching_sources(options.open, names, "open"), False)
    narrower = [glob for glob in options.confidential if glob != "*"]
    asked |= dict.fromkeys(matching_sources(narrower, names, "confidential"), True)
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
    """Return the name of the folder that the files came from. A single zip counts as a folder."""
    is_zip = len(uploads) == 1 and extension(uploads[0].path) == "zip"
    name = options.folder or (without_extension(uploads[0].path) if is_zip else "")
    name = "Notion" if NOTION_EXPORT.fullmatch(name) else name
    return name and clean_path(name[:200], "folder")


async def read_manuscript(
    uploads: Sequence[Upload],
    options: ImportOptions,
    limits: Limits,
    find_pandoc: FindPandoc,
    also_split: frozenset[str] = frozenset(),
) -> Manuscript:
    """Convert the uploads to a manuscript.

    One unreadable file fails the whole import, unless `options.skip_unreadable` is set.
    """
    size = sum(len(upload.data) for upload in uploads)
    limits.check("max_import_files", len(uploads), Reason.TOO_MANY_IMPORT_FILES)
    limits.check("max_import_bytes", size, Reason.IMPORT_TOO_LARGE)
    # `limits` may be the whole settings object. Copy only the limits, so that the child process
    # gets no secrets.
    limits = Limits(**{name: getattr(limits, name) for name in Limits.model_fields})
    sent = list(uploads), options.encoding, options.split_chapters, options.is_script, limits
    job = Job(*sent, await find_pandoc(False), also_split, options.skip_unreadable)
    try:
        return await _convert(job, options)
    except PandocMissing:  # Only the child process can tell that a file inside a zip needs pandoc.
        return await _convert(replace(job, pandoc=await find_pandoc(True)), options)


async def _convert(job: Job, options: ImportOptions) -> Manuscript:
    process = ConvertingProcess(job)
    try:
        return await asyncio.to_thread(lambda: assemble(*process.run(), options, job.uploads))
    finally:
        process.abandon()


class ConvertingProcess:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._process: subprocess.Popen[bytes] | None = None
        self._is_abandoned = False

    def abandon(self) -> None:
        """Kill the process. Any thread may call this, even before the process has started."""
        self._is_abandoned = True
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # This kills its pandoc too.

    def run(self) -> tuple[list[Converted], list[ReportLine]]:
        output, status = self._communicate()
        taken, left, reading = [], [], self._job.uploads[0].path[:200]
        # The last line is empty, or was cut short by a kill.
        for event, value in map(from_json, output.split(b"\n")[:-1]):
            if event == "reading":
                reading = value
            elif event == "converted":
                taken.append(Converted(**value))
            elif event == "left":
                left.append(ReportLine(**value | {"paths": ()}))
            elif event == "finished":
                return taken, left
            else:
                code, why, field = value
                kind = TooLarge if code == ErrorCode.TOO_LARGE.value else Invalid
                raise kind(why.reason, field, **why.values)
        if status == child.NEEDS_PANDOC:
            raise PandocMissing
        raise self._failure(reading, status)

    def _communicate(self) -> tuple[bytes, int | None]:
        """Run the child, and return its output and exit status, which is None after a timeout."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PASAJE_")}
        with subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # A parser's warnings can quote confidential text.
            env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0,
        ) as process:
            self._process = process
            if self._is_abandoned:
                self.abandon()
            try:
                seconds = self._job.limits.max_import_seconds
                return process.communicate(pickle.dumps(self._job), seconds)[0], process.returncode
            except subprocess.TimeoutExpired as expired:
                return expired.stdout or b"", None
            finally:
                self.abandon()

    def _failure(self, reading: str, status: int | None) -> Refusal:
        limits = self._job.limits
        if status is None:
            return TooLarge(Reason.IMPORT_TOO_SLOW, path=reading, limit=limits.max_import_seconds)
        if status == child.OUT_OF_MEMORY or status < 0:  # C code that is denied memory crashes.
            return TooLarge(
                Reason.IMPORT_OUT_OF_MEMORY, path=reading, limit=limits.max_import_memory_bytes
            )
        return Invalid(Reason.CONVERTER_STOPPED, path=reading, status=status)
