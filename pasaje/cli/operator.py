"""The operator's commands, which use the database directly and need no running server."""

import secrets
import sys
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from pasaje.client import read_local_access
from pasaje.errors import CommandError
from pasaje.lifetime import run
from pasaje.settings import read_settings
from pasaje.terminal import say

if TYPE_CHECKING:
    from models.database import Database

Result = TypeVar("Result")

commands = typer.Typer()
users = typer.Typer(help="Manage accounts.", no_args_is_help=True)
credits = typer.Typer(help="Manage credits.", no_args_is_help=True)
commands.add_typer(users, name="user")
commands.add_typer(credits, name="credits")


def on_database(
    action: Callable[["Database"], Awaitable[Result]], *, may_be_new: bool = False
) -> Result:
    """Open the database, run the action on it, and return the result."""
    from models.engine import is_disk_full_error
    from pasaje.database import open_database
    from pasaje.postgres.cluster import require_existing

    settings = read_settings()
    if not may_be_new:
        require_existing(settings)

    async def act() -> Result:
        async with open_database(settings) as db:
            return await action(db)

    try:
        return run(act())
    except Exception as error:
        if is_disk_full_error(error):
            raise CommandError("The database's disk is full. Make room there.") from None
        raise


@users.command("create")
def create_user(
    email: str,
    operator: Annotated[bool, typer.Option("--operator", help="Let them grant credits.")] = False,
) -> None:
    """Make an account, and print its access token."""
    from services.accounts.users import Users

    secret = on_database(lambda db: Users(db).create(email, is_operator=operator), may_be_new=True)
    say(f"Created {email}. Keep its access token, which is not shown again:")
    print(secret)


@users.command("token")
def issue_token(email: str) -> None:
    """Print a new access token for an account."""
    from services.accounts.users import Users

    print(on_database(lambda db: Users(db).issue_token(email)))


@users.command("link")
def issue_link(email: str) -> None:
    """Print a link that signs an account in to the console, once, within an hour."""
    from services.accounts.users import Users

    _print_link("sign-in", on_database(lambda db: Users(db).issue_link(email)))


@users.command("reset-link")
def issue_reset_link(email: str) -> None:
    """Print a link at which an account chooses a new password, once, within an hour."""
    from services.accounts.sessions import AccountLinks

    _print_link(
        "reset", on_database(lambda db: AccountLinks(db, sends_mail=False).issue_reset(email))
    )


def _print_link(page: str, secret: str) -> None:
    settings = read_settings()
    print(
        f"{settings.public_url or settings.url or read_local_access(settings).url}/{page}/{secret}"
    )


@users.command("disable")
def disable_user(
    email: str, undo: Annotated[bool, typer.Option("--undo", help="Enable it again.")] = False
) -> None:
    """Revoke an account's tokens, and stop it from signing in."""
    from services.accounts.users import AccountClosure

    on_database(
        lambda db: AccountClosure(db).set_disabled_from_command_line(email, disabled=not undo)
    )
    say(f"{email} is {'enabled' if undo else 'disabled'}.")


@users.command("reset-password")
def reset_password(
    email: str,
    from_stdin: Annotated[
        bool, typer.Option("--stdin", help="Read it, in place of making one.")
    ] = False,
) -> None:
    """Give an account a new password, and revoke the tokens that it got through the API."""
    from services.accounts.users import Users

    password = sys.stdin.readline().rstrip("\r\n") if from_stdin else secrets.token_urlsafe(15)
    on_database(lambda db: Users(db).reset_password(email, password))
    say(f"The password of {email} is reset.")
    if not from_stdin:
        print(password)


@credits.command("grant")
def grant_credits(
    team: Annotated[str, typer.Argument(help="The team's token.")],
    amount: Annotated[int, typer.Argument(help="How many credits.")],
    expires: Annotated[
        datetime | None, typer.Option(help="When what is left expires, in UTC.")
    ] = None,
) -> None:
    """Give a team credits."""
    from services.credits.ledger import Grant, Ledger

    grant = Grant(team, amount, expires and expires.replace(tzinfo=UTC))
    entry = on_database(lambda db: Ledger(db, read_settings()).grant_from_command_line(grant))
    print(f"Granted {entry.amount:,} credits. The balance is {entry.balance_after:,}.")


@credits.command("allowance")
def set_allowance(
    team: Annotated[str, typer.Argument(help="The team's token.")],
    amount: Annotated[int, typer.Argument(help="Credits a month, or 0 for none.")],
) -> None:
    """Give a team credits each month, which expire at its end."""
    from services.credits.usage import Budget

    on_database(lambda db: Budget(db).set_allowance_from_command_line(team, amount))
    print(f"The allowance is {amount:,} credits a month.")


@credits.command("verify")
def verify_credits() -> None:
    """Check every team's balance against its ledger."""
    from services.credits.ledger import verify_ledgers

    teams, faults = on_database(verify_ledgers)
    if faults:
        raise CommandError("\n".join(["These tables were changed from outside Pasaje:", *faults]))
    print(f"Every balance matches its ledger. Teams checked: {teams:,}.")


@commands.command()
def migrate() -> None:
    """Bring the database up to date, as serving does too."""
    on_database(lambda db: db.health(), may_be_new=True)
    print("The database is up to date.")


@commands.command()
def backup(path: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Copy the whole database to a file, served or not."""
    from pasaje.backup import back_up

    run(back_up(read_settings(), path))
    print(f"Backed up to {path}. It holds every team's text, confidential files too.")


@commands.command()
def restore(path: Annotated[Path, typer.Argument(help="A file from `pasaje backup`.")]) -> None:
    """Load a backup into a new data folder, or an empty database."""
    from pasaje.backup import restore

    run(restore(read_settings(), path.absolute()))
    print(f"Restored {path}.")


@commands.command()
def doctor() -> None:
    """Check the database, its policies, the model and the disk, and say what to mend."""
    from pasaje.doctor import Doctor

    checks = Doctor(read_settings())
    run(checks.run())
    if checks.faults:
        raise CommandError(f"Checks that failed: {checks.faults}.")
