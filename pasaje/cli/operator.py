"""The operator's commands. They work on the database itself, served or not."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from pasaje.cli.terminal import say
from pasaje.lifetime import run
from pasaje.settings import read_settings

if TYPE_CHECKING:
    from models.database import Database

Result = TypeVar("Result")

commands = typer.Typer()
users = typer.Typer(help="Manage accounts.", no_args_is_help=True)
credits = typer.Typer(help="Manage credits.", no_args_is_help=True)
commands.add_typer(users, name="user")
commands.add_typer(credits, name="credits")


def on_database(action: Callable[["Database"], Awaitable[Result]]) -> Result:
    from pasaje.database import open_database

    async def act() -> Result:
        async with open_database(read_settings()) as db:
            return await action(db)

    return run(act())


@commands.command()
def migrate() -> None:
    """Bring the database up to date. Every command that opens it does so too."""
    on_database(lambda db: db.answers())
    print("The database is up to date.")


@users.command("create")
def create_user(
    email: str,
    operator: Annotated[bool, typer.Option("--operator", help="Let them grant credits.")] = False,
) -> None:
    """Make an account, and print its access token."""
    from services.accounts import Accounts

    secret = on_database(lambda db: Accounts(db).create_user(email, is_operator=operator))
    say(f"Created {email}. Keep its access token, which is not shown again:")
    print(secret)


@users.command("token")
def issue_token(email: str) -> None:
    """Print a new access token for an account."""
    from services.accounts import Accounts

    print(on_database(lambda db: Accounts(db).issue_token(email)))


@credits.command("grant")
def grant_credits(
    team: Annotated[str, typer.Argument(help="The team's token.")],
    amount: Annotated[int, typer.Argument(help="How many credits.")],
) -> None:
    """Give a team credits."""
    from services.credits import Credits

    entry = on_database(
        lambda db: Credits(db, read_settings()).grant_from_command_line(team, amount)
    )
    print(f"Granted {entry.amount:,} credits. The balance is {entry.balance_after:,}.")
