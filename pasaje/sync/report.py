"""Tells what a sync did."""

from collections.abc import Iterator

from pasaje.sync.steps import Step
from pasaje.sync.syncing import Outcome
from pasaje.terminal import counted, say


def report(outcome: Outcome, *, dry_run: bool) -> None:
    plan = outcome.plan
    steps = [step for step in plan.steps if not step.result == step.in_book == step.in_folder]
    for step in steps:
        say(f"  {step.paths[0]}: {', '.join(_doings(step))}")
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


def _doings(step: Step) -> Iterator[str]:
    for where, now in (("in the book", step.in_book), ("here", step.in_folder)):
        if now is None or step.result is None:
            yield from [] if now is step.result else [f"{'deleted' if now else 'added'} {where}"]
            continue
        if now.path != step.result.path:
            yield f"renamed {where} from {now.path}"
        if now.text != step.result.text:
            yield f"changed {where}"
    if step.was_marked_now:
        yield "made confidential. If it is not, unmark it"
