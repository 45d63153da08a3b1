"""What a commit is asked to do, and the checks that need no database."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from services.errors import Invalid
from services.indexing.passages import check_paragraph_count
from services.limits import Limits
from services.reasons import Reason
from services.text.formats import format_of
from services.text.merging import Resolution
from services.text.paths import clean_path
from services.validation import check_storable


@dataclass(frozen=True)
class Change:
    """Writes, moves, deletes or marks the file that is at `path` before the commit."""

    path: str
    content: str | None = None
    new_path: str | None = None
    delete: bool = False
    confidential: bool | None = None
    merge: bool = False  # With what others have made of the file since the base commit.
    resolutions: Sequence[Resolution] = ()

    @property
    def target(self) -> str | None:
        return None if self.delete else self.new_path or self.path


def clean_changes(changes: Sequence[Change], limits: Limits) -> list[Change]:
    if not changes:
        raise Invalid(Reason.NO_CHANGES, "changes")
    limits.check("max_commit_files", len(changes), Reason.TOO_MANY_COMMIT_FILES, "changes")
    cleaned = [_clean(change, limits) for change in changes]
    size = sum(len(change.content.encode()) for change in cleaned if change.content)
    limits.check("max_commit_bytes", size, Reason.COMMIT_TOO_LARGE, "changes")
    for paths in ([change.path for change in cleaned], [change.target for change in cleaned]):
        for path, count in Counter(paths).items():
            if path and count > 1:
                raise Invalid(Reason.PATH_CHANGED_TWICE, "changes", path=path, count=count)
    # The kind of book is not known here, so JSON counts by its values wherever a script's would.
    written = [
        (change.content, format_of(change.target, in_script_book=True))
        for change in cleaned
        if change.content and change.target
    ]
    check_paragraph_count(written, limits)
    return cleaned


def _clean(change: Change, limits: Limits) -> Change:
    path = _clean_path(change.path, "path", limits)
    new_path = None if change.new_path is None else _clean_path(change.new_path, "newPath", limits)
    writes_or_moves = change.content is not None or new_path is not None
    if change.delete and writes_or_moves:
        raise Invalid(Reason.DELETED_AND_WRITTEN, "delete", path=path)
    if not (change.delete or writes_or_moves or change.confidential is not None):
        raise Invalid(Reason.EMPTY_CHANGE, "changes", path=path)
    if change.content is not None:
        check_storable(change.content, "content", repr(path))
        size = len(change.content.encode())
        limits.check("max_file_bytes", size, Reason.FILE_TOO_LARGE, "content", path=path)
    return replace(change, path=path, new_path=new_path)


def _clean_path(path: str, field: str, limits: Limits) -> str:
    path = clean_path(path, field)
    limits.check("max_path_bytes", len(path.encode()), Reason.PATH_TOO_LONG, field, path=path[:40])
    return path
