"""Sets up `serve --demo`: creates a local owner account and sample books, and runs one search."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from models.identities import Caller
from models.kinds import BookKind
from pasaje.cli.search import when_indexed
from pasaje.client import LOCAL_ACCESS_FILE, Client, read_local_access, save_local_access
from pasaje.errors import CommandError
from pasaje.lifetime import in_thread
from pasaje.settings import Settings
from pasaje.terminal import follow_index, program, say, show_hit
from services.credits.ledger import Grant
from services.errors import NotFound, Unauthenticated
from services.importing.manuscript import ImportOptions
from services.importing.selection import read_uploads
from services.paging import PageRequest
from services.registry import Services

SAMPLES = Path(__file__).parents[1] / "sample"
OWNER = "owner@localhost"
CREDITS = 10_000
MANUSCRIPT = "La marea baja"
QUESTION = "In which scene does the mother's resentment surface?"


async def run_demo(settings: Settings, services: Services) -> None:
    await in_thread(_show, settings, await _prepare(settings, services))


async def _prepare(settings: Settings, services: Services) -> str | None:
    """Set up the local owner and return a sign-in link's secret, or None if there is no owner."""
    secret = await _owners_token(services, read_local_access(settings).token)
    if secret is None:
        return None
    save_local_access(settings, token=secret)
    owner = await services.tokens.authenticate(secret)
    if not (await services.teams.mine(owner, PageRequest())).items:
        await _add_samples(settings, services, owner)
    return await services.users.issue_link(OWNER)


async def _add_samples(settings: Settings, services: Services, owner: Caller) -> None:
    team_id = (await services.teams.create(owner, "My team")).team.id
    await services.ledger.grant(owner, Grant(team_id, CREDITS))
    for title, kind in ((MANUSCRIPT, BookKind.MANUSCRIPT), ("House rules", BookKind.KNOWLEDGE)):
        uploads, options, _ = read_uploads(
            SAMPLES / kind.value.lower(), ImportOptions(kind), settings
        )
        await services.imports.as_new_book(owner, team_id, title, uploads, options)


async def _owners_token(services: Services, saved: str | None) -> str | None:
    """Return an access token for the local owner, or None if there is no such account.

    The account is created only if the database has no users.
    """
    if not await services.users.any_exist():
        return await services.users.create(OWNER, is_operator=True)
    with suppress(Unauthenticated):
        await services.tokens.authenticate(saved or "")
        return saved
    with suppress(NotFound):
        return await services.users.issue_token(OWNER)
    return None


def _show(settings: Settings, link: str | None) -> None:
    local = read_local_access(settings)
    if local.token:
        try:
            _ask(Client(local.url, local.token))
        except CommandError as error:
            say(f"The sample question could not be answered. {error}\n")
    print(f"Console: {local.url}/{f'sign-in/{link}' if link else ''}")
    if link:
        print(f"  It signs you in once. For another: {program()} user link {OWNER}")
    print(f"GraphQL: {local.url}/graphql")
    if local.token:
        header = json.dumps({"Authorization": f"Bearer {local.token}"})
        where = (
            header
            if sys.stdout.isatty()
            else f"the bearer token in {settings.data_dir / LOCAL_ACCESS_FILE}"
        )
        print(f"  Under Headers, put {where}")
    print(f"Import your own book, from another terminal:\n  {program()} import path/to/book.txt")
    print("Ctrl-C stops the server.", flush=True)


def _ask(client: Client) -> None:
    if book := next((book["token"] for book in client.books() if book["name"] == MANUSCRIPT), None):
        print(
            f"\nAsking the sample manuscript, which is in Spanish and has synopses:\n{QUESTION}\n",
            flush=True,
        )
        follow_index(client, book)  # Wait for the whole index, since synopses are embedded last.
        found = when_indexed(client, client.search, bookToken=book, query=QUESTION, limit=1)
        for hit in found["hits"]:
            show_hit(hit)
