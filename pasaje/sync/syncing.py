"""One sync. The book is changed first, then the folder, and the state is saved before each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pasaje.client import Client, Refused
from pasaje.errors import CommandError
from pasaje.sync.book import STRANGE_STATE, Book, Commit
from pasaje.sync.folder import Changed, Folder
from pasaje.sync.options import Options
from pasaje.sync.planning import Plan
from pasaje.sync.state import Arrival, Entry, State, digest_of
from pasaje.sync.steps import Step
from services.importing.folders import is_under_skills
from services.text.reconciling import Side

ATTEMPTS = 5  # When others commit to the same files meanwhile.
LOST_A_RACE = {"file_changed", "path_taken", "no_file_at_path", "lost_a_race"}


@dataclass(frozen=True)
class Outcome:
    book: str
    head: Commit  # The last that it knows of.
    plan: Plan
    guessed: dict[str, str]


def sync(client: Client, root: Path, options: Options) -> Outcome:
    for _ in range(ATTEMPTS - 1):
        try:
            return _sync(client, root, options)
        except Refused as refusal:
            if refusal.reason not in LOST_A_RACE:
                raise
    return _sync(client, root, options)


def _sync(client: Client, root: Path, options: Options) -> Outcome:
    state = State.of(root, options.book)
    book = Book(client, state.book)
    if state.files and not book.has(
        max((one.commit for one in state.files.values()), key=lambda one: one.number)
    ):
        raise CommandError(STRANGE_STATE)
    files, folder = book.files(), Folder(root, in_script_book=book.is_script)
    folder.read({one.path for one in files.values()} | {one.path for one in state.files.values()})
    _settle(folder, state, may_delete=not options.dry_run)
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
        is_more = plan.put_off_additions()
        commit = _send(book, plan, state, root, options.message)
        _receive(folder, plan, state, book, commit)
        head = commit if commit and commit.number == head.number + 1 else head
        if is_more and commit:
            rest = _sync(client, root, options)
            rest.plan.steps[:0] = plan.steps
            return rest
    return Outcome(state.book, head, plan, folder.guessed)


def _send(book: Book, plan: Plan, state: State, root: Path, message: str) -> Commit | None:
    """A file that the book refuses is held, and the others go."""
    while sending := [step for step in plan.steps if step.result != step.in_book]:
        # A merged text is not in the folder yet, so it must not pass for the folder's own.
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


def _receive(folder: Folder, plan: Plan, state: State, book: Book, commit: Commit | None) -> None:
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
                step.was_marked_now = file.confidential and not step.confidential
                step.confidential = file.confidential
            at = commit if commit and step.result != step.in_book else book.head
            entry = Entry(
                path=step.result.path,
                commit=at,
                digest=digest_of(step.result.text),
                confidential=step.confidential,
            )
        if step.result == step.in_folder:
            _enter(state, token, entry)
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
            if source in filled:  # Another file takes its place, and may be there already.
                source = None
            try:
                folder.write(path, step.result.text, source, may_replace=path in replaceable)
            except Changed:
                plan.hold(path, "It changed during the sync, or another file is in its way.")
            except OSError as error:
                plan.hold(path, f"It cannot be written: {error.strerror}.")
    _settle(folder, state, may_delete=True)
    state.save(folder.root)


def _settle(folder: Folder, state: State, *, may_delete: bool) -> None:
    """Enters the arrivals that are on disk, and deletes the files that they end."""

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
            _enter(state, arrival.token, arrival.entry)
    state.arriving = []


def _enter(state: State, token: str, entry: Entry | None) -> None:
    if entry:
        state.files[token] = entry
    else:
        state.files.pop(token, None)
