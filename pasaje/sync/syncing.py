"""Syncs a folder, once or for as long as it is watched, and reports what changed.

A sync changes the book first and then the folder. It saves its state before each of the two steps.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import watchfiles

from pasaje.client import Client, Refused
from pasaje.errors import CommandError
from pasaje.sync.folder import Changed, Folder
from pasaje.sync.options import Options
from pasaje.sync.planning import Plan, Step
from pasaje.sync.state import (
    UNKNOWN_HISTORY_MESSAGE,
    Arrival,
    RemoteBook,
    RemoteCommit,
    State,
    SyncedFile,
    digest_of,
)
from pasaje.terminal import counted, say
from services.importing.selection import is_under_skills
from services.text.conflicts import Side

ATTEMPTS = 5  # Others may commit to the same files meanwhile.
LOST_A_RACE = {"file_changed", "path_taken", "no_file_at_path", "lost_a_race"}

POLL_MILLISECONDS = 2000


@dataclass(frozen=True)
class SyncResult:
    book: str
    head: RemoteCommit  # This is the last commit that the sync knows of.
    plan: Plan
    guessed: dict[str, str]


def sync(client: Client, root: Path, options: Options) -> SyncResult:
    """Sync once, and retry if someone else's commit causes a clash in the meantime."""
    for _ in range(ATTEMPTS - 1):
        try:
            return _sync(client, root, options)
        except Refused as refusal:
            if refusal.reason not in LOST_A_RACE:
                raise
    return _sync(client, root, options)


def _sync(client: Client, root: Path, options: Options) -> SyncResult:
    state = State.of(root, options.book)
    book = RemoteBook(client, state.book)
    if state.files and not book.has(
        max((one.commit for one in state.files.values()), key=lambda one: one.number)
    ):
        raise CommandError(UNKNOWN_HISTORY_MESSAGE)
    files, folder = book.files(), Folder(root, in_script_book=book.is_script)
    folder.read({one.path for one in files.values()} | {one.path for one in state.files.values()})
    _finish_arrivals(folder, state, may_delete=not options.dry_run)
    if state.files and not folder.texts and not folder.unreadable and options.prefer is None:
        raise CommandError(
            f"Every file has gone from {root}. Nothing was changed. To fetch them again, pass "
            "--prefer book; to delete them from the book, --prefer folder."
        )
    if not folder.texts and options.prefer is Side.BOOK:
        state.files = {}
    for token in state.files.keys() & files.keys():
        state.files[token].confidential = files[token].confidential

    plan, head = Plan(folder, book, files, state, options.prefer), book.head
    if not options.dry_run:
        is_more = plan.defer_additions()
        commit = _send(book, plan, state, root, options.message)
        _receive(folder, plan, state, book, commit)
        head = commit if commit and commit.number == head.number + 1 else head
        if is_more and commit:
            rest = _sync(client, root, options)
            rest.plan.steps[:0] = plan.steps
            return rest
    return SyncResult(state.book, head, plan, folder.guessed)


def _send(
    book: RemoteBook, plan: Plan, state: State, root: Path, message: str
) -> RemoteCommit | None:
    """Commit the planned changes to the book.

    If the server refuses a file, record that file as a conflict and send the rest.
    """
    while sending := [step for step in plan.steps if step.result != step.in_book]:
        # Record as sent only the texts that the folder has. A merged text is not on disk yet, so
        # the next sync must not assume that it came from the folder.
        own = (
            step.result
            for step in sending
            if step.result and step.in_folder and step.result.text == step.in_folder.text
        )
        state.sent |= {path: digest_of(text) for path, text in own}
        state.save(root)
        try:
            return book.commit(message, list(_changes(sending, is_under_skills(root))))
        except Refused as refusal:
            path = refusal.values.get("path") or refusal.values.get("subject", "").strip("'\"")
            if refusal.reason in LOST_A_RACE or not plan.hold(path, str(refusal)):
                raise
    return None


def _changes(steps: list[Step], are_skills: bool) -> Iterator[dict[str, Any]]:
    for step in steps:
        old, new = step.in_book, step.result
        change: dict[str, Any] = {"path": old.path if old else step.paths[0]}
        if new is None:
            change["delete"] = True
        elif old is None or new.text != old.text:
            change["content"] = new.text
        if old and new and new.path != old.path:
            change["newPath"] = new.path
        if old is None and (step.confidential or are_skills):
            change["confidential"] = True
        yield change


def _receive(
    folder: Folder, plan: Plan, state: State, book: RemoteBook, commit: RemoteCommit | None
) -> None:
    """Record the plan's results in the state, and write them to the folder."""
    made = (
        {file.path: (token, file) for token, file in book.files(commit).items()} if commit else {}
    )
    for step in plan.steps:
        token, entry = step.token or "", None
        if step.result:
            if step.result != step.in_book:
                if step.in_book is None:
                    state.files.pop(token, None)
                token, file = made[step.result.path]
                step.became_confidential = file.confidential and not step.confidential
                step.confidential = file.confidential
            at = commit if commit and step.result != step.in_book else book.head
            entry = SyncedFile(
                path=step.result.path,
                commit=at,
                digest=digest_of(step.result.text),
                confidential=step.confidential,
            )
        if step.result == step.in_folder:
            _set_entry(state, token, entry)
        else:
            moves = step.in_folder and (entry is None or entry.path != step.in_folder.path)
            leaves = (
                (step.in_folder.path, digest_of(step.in_folder.text))
                if step.in_folder and moves
                else None
            )
            state.arriving.append(Arrival(token=token, entry=entry, leaves=leaves))
    state.sent = {path: digest for path, digest in state.sent.items() if path in plan.conflicts}
    state.save(folder.root)

    replaceable = {step.in_folder.path for step in plan.steps if step.in_folder}
    filled = {step.result.path for step in plan.steps if step.result}
    for step in list(plan.steps):
        if step.result and step.result != step.in_folder:
            path, source = step.result.path, step.in_folder.path if step.in_folder else None
            if source in filled:  # Another file moves to the old path, and may be there already.
                source = None
            try:
                folder.write(path, step.result.text, source, may_replace=path in replaceable)
            except Changed:
                plan.hold(path, "It changed during the sync, or another file is in its way.")
            except OSError as error:
                plan.hold(path, f"It cannot be written: {error.strerror}.")
    _finish_arrivals(folder, state, may_delete=True)
    state.save(folder.root)


def _finish_arrivals(folder: Folder, state: State, *, may_delete: bool) -> None:
    """Finish the pending changes in `state.arriving` whose new text has reached the disk.

    Record them in `state.files`, and delete the files that they remove.
    """

    def holds(path: str, digest: str) -> bool:
        return path in folder.texts and digest_of(folder.texts[path]) == digest

    done = [
        one for one in state.arriving if not one.entry or holds(one.entry.path, one.entry.digest)
    ]
    filled = {one.entry.path for one in done if one.entry}
    overwritten = [token for token, entry in state.files.items() if entry.path in filled]
    for token in overwritten:
        del state.files[token]
    for arrival in done:
        path, digest = arrival.leaves or ("", "")
        if may_delete and path not in filled and holds(path, digest):
            with suppress(Changed, OSError):
                folder.delete(path)
        if arrival.entry or path in filled or path not in folder.texts:
            _set_entry(state, arrival.token, arrival.entry)
    state.arriving = []


def _set_entry(state: State, token: str, entry: SyncedFile | None) -> None:
    if entry:
        state.files[token] = entry
    else:
        state.files.pop(token, None)


def report(outcome: SyncResult, *, dry_run: bool) -> None:
    plan = outcome.plan
    steps = [step for step in plan.steps if not step.result == step.in_book == step.in_folder]
    for step in steps:
        say(f"  {step.paths[0]}: {', '.join(_describe_changes(step))}")
        if step.in_folder and (guess := outcome.guessed.get(step.in_folder.path)):
            say(f"Warning: {step.in_folder.path} was read as {guess}, which is a guess.")
    for path in plan.withheld:
        say(f"Warning: {path} is confidential, and this token cannot sync it.")
    for path, why in sorted(plan.conflicts.items()):
        say(f"Conflict: {path}: {why}")
    if steps:
        say(f"{counted(len(steps), 'file')} {'would be ' if dry_run else ''}synced.")
    elif not plan.conflicts:
        say("The folder and the book are the same.")


def _describe_changes(step: Step) -> Iterator[str]:
    for where, now in (("in the book", step.in_book), ("here", step.in_folder)):
        if now is None or step.result is None:
            yield from [] if now is step.result else [f"{'deleted' if now else 'added'} {where}"]
            continue
        if now.path != step.result.path:
            yield f"renamed {where} from {now.path}"
        if now.text != step.result.text:
            yield f"changed {where}"
    if step.became_confidential:
        yield "made confidential. If it is not, unmark it"


def run(client: Client, folder: Path, options: Options, *, watch: bool) -> None:
    """Sync the folder and report. With `watch`, go on doing so as either side changes."""
    with _lock_folder(folder):
        outcome = sync(client, folder, options)
        report(outcome, dry_run=options.dry_run)
        if watch:
            with suppress(KeyboardInterrupt):
                _watch(client, folder, replace(options, book=None), outcome)
        elif conflicts := outcome.plan.conflicts:
            raise CommandError(
                f"Left alone on both sides: {counted(len(conflicts), 'file')}. Mend the cause, or "
                "settle conflicts with --prefer folder or --prefer book."
            )


def _watch(client: Client, folder: Path, options: Options, last: SyncResult) -> None:
    """Sync whenever the folder or the book changes.

    `options` must name no book, so that an unmounted folder causes an error and is not treated as a
    new, empty folder.
    """
    say("Watching. Ctrl-C stops.")
    is_due, trouble = True, ""  # Either side may have changed before the watch began.
    for changes in watchfiles.watch(
        folder, watch_filter=_is_not_ours, yield_on_timeout=True, rust_timeout=POLL_MILLISECONDS
    ):
        is_due = is_due or bool(changes)
        try:
            if is_due := is_due or _book_has_changed(client, last):
                reported, last = last.plan.conflicts, sync(client, folder, options)
                if last.plan.steps or last.plan.conflicts != reported:
                    report(last, dry_run=False)
            is_due, trouble = False, ""
        except (CommandError, OSError) as error:
            if str(error) != trouble:
                say(f"Waiting: {(trouble := str(error))}")


def _book_has_changed(client: Client, last: SyncResult) -> bool:
    head = client.book(last.book, "head { number }")["head"]
    return bool(head and head["number"] != last.head.number)


def _is_not_ours(_: object, path: str) -> bool:
    return not Path(path).name.startswith(".pasaje-")


@contextmanager
def _lock_folder(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CommandError(f"Another `pasaje sync` is at work on {folder}.") from None
        yield
    finally:
        os.close(descriptor)
