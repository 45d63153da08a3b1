"""Tells what became of each file of an import."""

from collections import defaultdict
from collections.abc import Iterator

from services.books.edits import Edit
from services.commits.steps import Outcome
from services.importing.manuscript import Converted, ReportLine
from services.importing.pairing import Part
from services.importing.updating import Update
from services.messages import Message
from services.reasons import Reason
from services.text.paths import reading_order

NEED_NO_LOOK = {Reason.MARKED, Reason.MARKED_AS_SKILL, Reason.RENAMED, Reason.MERGED}


def report_of(update: Update, outcome: Outcome) -> list[ReportLine]:
    """A line for each source, and then one for each file that the import lacks."""
    pairing, made = update.pairing, {edit.file_id: edit for edit in outcome.edits}
    parts = defaultdict[str, list[Part]](list)
    for part in pairing.parts:
        parts[part.source.path].append(part)
    lines = [_line(update, made, one, parts[one.path]) for one in pairing.manuscript.sources]
    lines = sorted([*pairing.manuscript.left, *lines], key=lambda line: reading_order(line.source))
    for edit in update.deletions:
        reason = Reason.PRUNED if edit.file_id in made else Reason.NOT_PRUNED
        lines.append(ReportLine(edit.named, (), [Message.of(reason)]))
    kept = [Message.of(Reason.KEPT_THOUGH_LACKING)]
    return lines + [ReportLine(file.path, (), kept, warning=True) for file in update.kept]


def _line(
    update: Update, made: dict[str, Edit], source: Converted, parts: list[Part]
) -> ReportLine:
    paths, notes = [], list[Message]()
    earlier = update.pairing.earlier.get(source.path)
    if earlier and earlier.path != source.path and not update.pairing.options.prune:
        notes.append(Message.of(Reason.NEWER_COPY, path=earlier.path))
    for part in parts:
        planned = update.edits.get(part.path)
        edit = planned and made.get(planned.file_id, planned)
        if edit and edit.file_id not in made and (edit.supersedes or edit.flips_mark):
            notes.append(Message.of(Reason.WITHHELD))
        else:
            paths += [edit.named] if edit else []
            notes += [*(_notes(edit, source) if edit else ()), *update.notes[part.path]]
    notes = list({str(note): note for note in notes}.values())
    warning = bool(source.warnings) or any(note.reason not in NEED_NO_LOOK for note in notes)
    return ReportLine(source.source, tuple(paths), [*notes, *source.warnings], warning, not paths)


def _notes(edit: Edit, source: Converted) -> Iterator[Message]:
    if edit.confidential:
        yield Message.of(edit.why_marked or Reason.MARKED)
    if edit.before and edit.before.path != edit.path and not source.has_chapters:
        yield Message.of(Reason.RENAMED, path=edit.before.path)
