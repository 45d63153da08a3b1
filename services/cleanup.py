"""Deletes expired rows periodically.

The DELETE statements need no WHERE clause, since row security lets the worker role delete only
expired rows.
"""

import asyncio
import logging

from sqlalchemy import delete, text

from models.accounts import AccessToken, AccountLink, FormReceipt, OAuthClient, RateCounter
from models.books import Purge
from models.database import Database
from models.identities import WORKER
from models.questions import FoundFile, KeptQuestion
from models.teams import IdempotencyKey

SWEEP_SECONDS = 3600
OLD_JOB_RECORDS = text("DELETE FROM pgqueuer_log WHERE created < now() - interval '1 day'")
TABLES = (
    *(IdempotencyKey, RateCounter, AccessToken, AccountLink, FormReceipt, OAuthClient),
    *(KeptQuestion, FoundFile, Purge),
)

log = logging.getLogger(__name__)


async def keep_sweeping(db: Database) -> None:
    while True:
        try:
            async with db.transaction(WORKER) as tx:
                await tx.execute(OLD_JOB_RECORDS)
                for table in TABLES:
                    await tx.execute(delete(table))
        except Exception as error:
            log.warning("Old records could not be removed: %r", error)
        await asyncio.sleep(SWEEP_SECONDS)
