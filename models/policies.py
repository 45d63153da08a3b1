"""Asks the database whether row security holds for the roles that Pasaje works as."""

from sqlalchemy import text

from models.database import Database

UNGUARDED = text("""
    SELECT current_user::text, relname::text FROM pg_class
    WHERE relnamespace = 'public'::regnamespace
      AND has_any_column_privilege(oid, 'SELECT, INSERT, UPDATE')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
      AND CASE relkind
          WHEN 'r' THEN NOT row_security_active(oid)
          WHEN 'v' THEN NOT coalesce('security_invoker=true' = ANY (reloptions), false)
          ELSE false END
    ORDER BY relname
""")


async def unguarded_tables(db: Database) -> dict[str, list[str]]:
    """By role, those that it can reach past the policies."""
    found: dict[str, list[str]] = {}
    for transaction in (db.acting_as(None), db.as_worker(), db.signing_in()):
        async with transaction as tx:
            for role, table in await tx.execute(UNGUARDED):
                found.setdefault(role, []).append(table)
    return found
