"""Runs `pasaje doctor`, which checks an installation and changes nothing in it."""

import shutil
from collections.abc import Awaitable
from contextlib import AsyncExitStack, aclosing
from functools import partial

from models.database import Database, Health
from models.hosting import pool_login
from models.migrate import latest_format
from pasaje.database import cause_of, check_row_security, database_at, database_url, stored_format
from pasaje.errors import CommandError
from pasaje.lifetime import in_thread
from pasaje.model_server.weights import EMBEDDER, folder_of
from pasaje.postgres.cluster import require_existing
from pasaje.programs import find_pandoc
from pasaje.settings import Settings, secret_value
from services.answers import prompts
from services.chat import ChatClient
from services.credits.ledger import verify_ledgers
from services.indexing.jobs import read_backlog
from services.indexing.model import PROBE
from services.mail import Deferred, MailQueue, Smtp, read_mail_queue
from services.model_client import EmbeddingClient, ModelError

MAIL_PAGE = "docs/running/mail-and-sign-on.md"

LEAST_FREE_BYTES = 2**30  # The write-ahead log alone may take half of this.
STUCK_SECONDS = 600


class Doctor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._db: Database | None = None
        self.faults = 0

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            await self._check("database", self._open(stack))
            if self._db:
                await self._check("policies", _policies(self._db))
                await self._check("ledgers", _ledgers(self._db))
                await self._check("indexing", _indexing(self._db))
            await self._check("mail", _mail(self._settings, self._db))
        await self._check("model", _model(self._settings))
        await self._check("chat", _chat(self._settings))
        await self._check("pandoc", _pandoc(self._settings))
        await self._check("disk", in_thread(_disk, self._settings))

    async def _check(self, name: str, finding: Awaitable[str]) -> None:
        try:
            print(f"ok    {name}: {await finding}", flush=True)
        except Exception as fault:  # The other checks still run, whatever is broken.
            self.faults += 1
            cause = cause_of(fault)
            said = fault if isinstance(fault, CommandError) else f"It could not be checked: {cause}"
            print(f"MEND  {name}: {said}", flush=True)

    async def _open(self, stack: AsyncExitStack) -> str:
        require_existing(self._settings)
        url = await stack.enter_async_context(database_url(self._settings))
        if (found := await stored_format(url)) != latest_format():
            raise CommandError(
                f"It has format {found}, and this Pasaje needs {latest_format()}. "
                "Back it up, and run `pasaje migrate`."
            )
        self._db = await stack.enter_async_context(database_at(url, self._settings))
        if (health := await self._db.health()) is Health.UNREACHABLE:
            self._db = None
            raise CommandError(
                "Requests cannot reach it. Check PASAJE_LOGIN_URL and PASAJE_POOL_URL."
            )
        if health is Health.DISK_FULL:
            raise CommandError("Its disk is full, so changes are refused. Make room there.")
        return f"it answers, and has format {found}"


async def _policies(db: Database) -> str:
    await check_row_security(db)
    role, has_rights = await pool_login(db)
    login = (
        "which has rights of its own (docs/running/operations.md)"
        if has_rights
        else "with no rights"
    )
    return f"row security holds on every table; the pool logs in as {role}, {login}"


async def _ledgers(db: Database) -> str:
    teams, faults = await verify_ledgers(db)
    if faults:
        raise CommandError(f"{len(faults):,} do not add up. `pasaje credits verify` lists them.")
    return f"every balance matches, in {teams:,} teams"


async def _indexing(db: Database) -> str:
    jobs, oldest, failures = await read_backlog(db)
    if failures:
        book, reason = min(failures.items())
        raise CommandError(f"It keeps failing, in {len(failures):,} books. {book}: {reason}")
    if oldest > STUCK_SECONDS:
        raise CommandError(
            f"A job has waited {oldest / 60:,.0f} minutes. Start `pasaje serve`, or "
            "another `pasaje worker`."
        )
    return f"{jobs:,} jobs are queued"


async def _mail(settings: Settings, db: Database | None) -> str:
    """Check the mail server and the mail queue.

    The queue is checked because a refusal to relay cannot be detected until a real mail is sent.
    """
    advice = f"Check PASAJE_SMTP_URL, PASAJE_MAIL_FROM and what the server allows ({MAIL_PAGE})."
    if settings.smtp_url and settings.mail_from:
        try:
            await Smtp(settings.smtp_url.get_secret_value(), settings.mail_from).check()
        except Deferred as error:
            raise CommandError(f"The mail server fails: “{error}”. {advice}") from None
    queue = await read_mail_queue(db) if db else MailQueue()
    if queue.fault:
        raise CommandError(
            f"Mail waits ({queue.waiting:,} queued). The last try: “{queue.fault}”. {advice}"
        )
    if queue.oldest_seconds > STUCK_SECONDS:
        raise CommandError(
            f"A mail has waited {queue.oldest_seconds / 60:,.0f} minutes. Start `pasaje serve` or "
            "`pasaje worker`, with PASAJE_SMTP_URL set."
        )
    if not settings.smtp_url:
        return f"there is no mail server; to send mail, set PASAJE_SMTP_URL ({MAIL_PAGE})"
    refused = f"; it refused {queue.refused:,} of the open invitations, as with “{queue.refusal}”"
    return f"the mail server accepts the sender{refused if queue.refused else ''}"


async def _model(settings: Settings) -> str:
    if settings.embedding_url is None:
        return await in_thread(_bundled_model, settings)
    key = secret_value(settings.embedding_api_key)
    async with aclosing(
        EmbeddingClient(settings.embedding_url, settings.embedding_model, key)
    ) as client:
        try:
            (vector,), _ = await client.embed([PROBE], 20)
        except ModelError as error:
            raise CommandError(
                f"The embedding server fails: {error}. Check PASAJE_EMBEDDING_URL, "
                "PASAJE_EMBEDDING_MODEL and PASAJE_EMBEDDING_API_KEY."
            ) from None
    return f"the embedding server answers, with {len(vector)} dimensions"


async def _chat(settings: Settings) -> str:
    """Check the chat model with the longest request that an answer could send.

    This reveals a context window that is too small.
    """
    if not settings.chat_url:
        return "there is no chat model; for answers, set PASAJE_CHAT_URL (docs/using/answers.md)"
    client = ChatClient(settings.chat_url, settings.chat_model, secret_value(settings.chat_api_key))
    async with aclosing(client):
        try:
            request = prompts.trial_request(settings.max_answer_tokens)
            await client.reply(prompts.READING, request, settings.max_answer_seconds)
        except ModelError as error:
            raise CommandError(
                f"The chat server fails: {error}. Check PASAJE_CHAT_URL, PASAJE_CHAT_MODEL, "
                "PASAJE_CHAT_API_KEY, PASAJE_MAX_ANSWER_TOKENS and PASAJE_MAX_ANSWER_SECONDS."
            ) from None
    return "the chat server reads the passages of a whole answer, and replies"


async def _pandoc(settings: Settings) -> str:
    pandoc = await find_pandoc(settings, may_download=False)
    if pandoc.path is None and settings.pandoc:
        raise CommandError(f"There is no program at {settings.pandoc}. Check PASAJE_PANDOC.")
    if pandoc.path is None:
        return "it will be downloaded when a document first needs it"
    ask = partial(in_thread, pandoc.run, b"", settings.max_import_memory_bytes)
    name = (await ask("--version")).decode().partition("\n")[0]
    if b"pptx" not in await ask("--list-input-formats"):
        raise CommandError(f"{name} is too old to read slides. Unset PASAJE_PANDOC, or upgrade it.")
    return f"{name} runs, at {pandoc.path}"


def _bundled_model(settings: Settings) -> str:
    from pasaje.model_server.models import load_encoder

    folder = folder_of(settings.cache_dir, EMBEDDER)
    if not all((folder / name).exists() for name in EMBEDDER.files):
        return "the bundled one will be downloaded at the first `pasaje serve`"
    encoder = load_encoder(folder)
    return f"the bundled one loads, with {len(encoder.embed(encoder.tokenize(PROBE)))} dimensions"


def _disk(settings: Settings) -> str:
    folder = settings.cache_dir if settings.database_url else settings.data_dir
    free = shutil.disk_usage(next(one for one in (folder, *folder.parents) if one.exists())).free
    if free < LEAST_FREE_BYTES:
        raise CommandError(f"Only {free // 2**20:,} MB are free for {folder}. Make room.")
    return f"{free // 2**30:,} GB are free for {folder}"
