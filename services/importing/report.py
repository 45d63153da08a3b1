"""Tells what became of each file of an import."""

from collections.abc import Iterator

from services.books.edits import Edit
from services.commits.steps import Outcome
from services.importing.manuscript import Converted, ReportLine
from services.importing.updating import Update
from services.messages import Message
from services.reasons import Reason
from services.text.paths import reading_order

NEED_NO_LOOK = {Reason.MARKED, Reason.MARKED_AS_SKILL, Reason.RENAMED, Reason.MERGED}


def report_of(update: Update, outcome: Outcome) -> list[ReportLine]:
    """A line for each source, and then one for each file that the import lacks."""
    manuscript = update.pairing.identified.manuscript
    lines = [*manuscript.left, *(_line(update, outcome, one) for one in manuscript.sources)]
    lines.sort(key=lambda line: reading_order(line.source))
    for edit in update.deletions:
        reason = Reason.NOT_PRUNED if outcome.skips(edit) else Reason.PRUNED
        lines.append(ReportLine(edit.named, (), [Message.of(reason)]))
    kept = [Message.of(Reason.KEPT_THOUGH_LACKING)]
    return lines + [ReportLine(file.path, (), kept, warning=True) for file in update.kept]


def _line(update: Update, outcome: Outcome, source: Converted) -> ReportLine:
    pairing, paths = update.pairing, []
    if source.path in pairing.doubts:
        notes = [Message.of(Reason.LEFT_IN_DOUBT)]
        return ReportLine(source.source, (), notes, warning=True, left=True)
    notes = list(_how_it_was_taken(update, outcome, source))
    for part in pairing.parts[source.path]:
        planned = update.edits.get(part.path)
        if planned and outcome.skips(planned):
            notes.append(Message.of(Reason.WITHHELD))
            continue
        if edit := planned and outcome.made.get(planned.file_id, planned):
            paths.append(edit.named)
            notes += _notes(edit, source)
        notes += update.notes[part.path]
    notes = list({str(note): note for note in notes}.values())
    warning = bool(source.warnings) or any(note.reason not in NEED_NO_LOOK for note in notes)
    return ReportLine(source.source, tuple(paths), [*notes, *source.warnings], warning, not paths)


def _how_it_was_taken(update: Update, outcome: Outcome, source: Converted) -> Iterator[Message]:
    """Says so if only the name, or only the text, made it a newer copy."""
    identified, edit = update.pairing.identified, update.edits.get(source.path)
    earlier = identified.earlier(source)
    if earlier is None or identified.options.prune:
        return
    if earlier.path != source.path:
        yield Message.of(Reason.NEWER_COPY, path=earlier.path)
    elif not identified.matches[source.path].is_related and edit and edit.file_id in outcome.made:
        yield Message.of(Reason.ONLY_THE_NAME_IN_COMMON)


def _notes(edit: Edit, source: Converted) -> Iterator[Message]:
    if edit.confidential:
        yield Message.of(edit.why_marked or Reason.MARKED)
    if edit.before and edit.before.path != edit.path and not source.has_chapters:
        yield Message.of(Reason.RENAMED, path=edit.before.path)
