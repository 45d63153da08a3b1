"""`serve --demo`: a local owner with sample books, and a first question."""

import json
import sys
from pathlib import Path

from models.books import BookKind
from pasaje.cli.books import ask_when_indexed
from pasaje.cli.terminal import program, say, show_hit
from pasaje.client import Client
from pasaje.errors import CommandError
from pasaje.local_access import FILE, recall, remember
from pasaje.settings import Settings
from services.importing import read_manuscript
from services.registry import Services

SAMPLES = Path(__file__).with_name("sample")
OWNER = "owner@localhost"
CREDITS = 10_000
QUESTION = "What did the town smell like when she came back?"


async def prepare_demo(settings: Settings, services: Services) -> None:
    """Only on a database with no users: a real installation gets no extra account."""
    if await services.accounts.any_exist():
        return
    secret = await services.accounts.create_user(OWNER, is_operator=True)
    remember(settings, token=secret)
    owner = await services.accounts.authenticate(secret)
    team_id = (await services.teams.create(owner, "My team")).team.id
    await services.credits.grant(owner, team_id, CREDITS)

    async def add(folder: str, title: str, kind: BookKind) -> str:
        files = read_manuscript(SAMPLES / folder, kind, [], settings).files
        return (await services.commits.create_book(owner, team_id, title, kind, files)).id

    remember(settings, sample_book=await add("manuscript", "La marea baja", BookKind.MANUSCRIPT))
    await add("knowledge", "House rules", BookKind.KNOWLEDGE)


def show_demo(settings: Settings) -> None:
    local = recall(settings)
    if local.token and local.sample_book:
        _ask(Client(local.url, local.token), local.sample_book)
    print(f"GraphiQL: {local.url}/graphql")
    if local.token:
        header = json.dumps({"Authorization": f"Bearer {local.token}"})
        where = header if sys.stdout.isatty() else f"the bearer token in {settings.data_dir / FILE}"
        print(f"  Under Headers, put {where}")
    print(f"Import your own book, from another terminal:\n  {program()} import path/to/book.txt")
    print("Ctrl-C stops the server.", flush=True)


def _ask(client: Client, book: str) -> None:
    print(f"\nAsking the sample manuscript, which is in Spanish: {QUESTION}\n", flush=True)
    try:
        answer = ask_when_indexed(client, bookToken=book, query=QUESTION, limit=1)
    except CommandError as error:
        say(f"It could not be answered. {error}\n")
        return
    for hit in answer["hits"]:
        show_hit(hit)
