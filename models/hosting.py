"""Sets up and checks roles, grants and row security, also on a managed or shared server."""

from contextlib import AsyncExitStack

import asyncpg
from sqlalchemy import text

from models.database import Database
from models.engine import Connection, DatabaseDown, connect, response_timeout
from models.identities import NOBODY, SIGNING_IN, WORKER

POOLER_ROUNDS = 5
POOLER_SECONDS = 3
BACKEND_PID = "SELECT pg_backend_pid()"
ROLES = "ARRAY['pasaje_app', 'pasaje_worker', 'pasaje_sign_in']"
VECTOR_SCHEMA = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"

# Creates the roles and grants them to the current user by name. The first migration would otherwise
# grant them TO CURRENT_USER, which crashes some servers.
MAKE_ROLES = f"""
    CREATE EXTENSION IF NOT EXISTS vector;
    DO $$ DECLARE name text; BEGIN
        FOREACH name IN ARRAY {ROLES} LOOP
            IF to_regrole(name) IS NULL THEN
                EXECUTE format('CREATE ROLE %I NOLOGIN', name);
            END IF;
            BEGIN
                EXECUTE format('SET LOCAL ROLE %I', name);
                SET LOCAL ROLE NONE;
            EXCEPTION WHEN insufficient_privilege THEN
                EXECUTE format('GRANT %I TO %I', name, current_user);
            END;
        END LOOP;
    END $$
"""
# The first migration revokes CONNECT from PUBLIC, to keep out another installation's roles. This
# script preserves CONNECT for the logins that hold none of Pasaje's roles, such as a hosting
# provider's or PgBouncer's.
KEEP_OTHERS_CONNECTING = f"""
    DO $$ DECLARE other text; BEGIN
        FOR other IN
            SELECT rolname FROM pg_roles
            WHERE rolcanlogin AND has_database_privilege(oid, current_database(), 'CONNECT')
              AND NOT EXISTS (
                  SELECT FROM unnest({ROLES}) ours WHERE pg_has_role(oid, ours, 'MEMBER')
              )
        LOOP
            EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), other);
        END LOOP;
    END $$
"""
GRANT_VECTOR_USAGE = f"""
    DO $$ DECLARE name text; home regnamespace := ({VECTOR_SCHEMA}); BEGIN
        FOREACH name IN ARRAY {ROLES} LOOP
            IF NOT has_schema_privilege(name, home, 'USAGE') THEN
                EXECUTE format('GRANT USAGE ON SCHEMA %s TO %I', home, name);
            END IF;
        END LOOP;
    END $$
"""
RELATIONS = "SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace"
# A hosting provider's default privileges give its own roles access to every new object. This query
# builds the REVOKE statements that undo those grants.
STRAY_GRANTS = f"""
    SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', what, grantee::regrole) FROM (
        SELECT 'FUNCTION ' || oid::regprocedure, proowner, proacl FROM pg_proc
        WHERE prosecdef AND pronamespace = 'public'::regnamespace
        UNION ALL
        SELECT oid::regclass::text, relowner, relacl FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND oid <> ALL ($1::oid[])
    ) AS made (what, owner, acl), aclexplode(acl)
    WHERE pg_get_userbyid(owner) = current_user AND grantee NOT IN (0, owner)
      AND pg_get_userbyid(grantee) <> ALL ({ROLES})
"""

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
LOGIN = text("""
    SELECT session_user::text, bool_or(has_any_column_privilege(session_user, oid, 'SELECT'))
    FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
      AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = pg_class.oid AND deptype = 'e')
""")


async def search_path(connection: Connection) -> str:
    """Return a search path that includes pgvector's schema, which is often not `public`."""
    return f"public, {await connection.fetchval(VECTOR_SCHEMA) or 'public'}"


async def shares_sessions(url: str) -> bool:
    """Return whether `url` leads to a pooler that shares server sessions between clients.

    The test changes no session state.

    Two clients take turns asking for their backend's process id. A pooler that reuses its latest
    session gives both clients the same id, and a pooler that rotates its sessions gives one client
    several ids.
    """
    async with AsyncExitStack() as stack:

        async def new_client() -> Connection:
            client = await connect(url, is_pooler=True)
            stack.push_async_callback(client.close)
            return client

        try:
            first = await new_client()
            if await first.fetchval(BACKEND_PID) == first.get_server_pid():
                # This is a direct connection: a pooler would announce a made-up process id.
                return False
            second = await new_client()
            backends: dict[Connection, set[int]] = {first: set(), second: set()}
            for client in (first, first, second, second) * POOLER_ROUNDS:
                async with response_timeout(client, POOLER_SECONDS):
                    backends[client].add(await client.fetchval(BACKEND_PID))
        except (DatabaseDown, OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError):
            # A pooler in session mode may have no second session free. Any other fault is reported
            # later, when the URL is used.
            return False
    return backends[first] == backends[second] or any(len(one) > 1 for one in backends.values())


async def create_roles_and_extension(connection: Connection) -> None:
    """Create the pgvector extension and the roles, before the first migration or a restore."""
    await connection.execute(MAKE_ROLES)
    await connection.execute(KEEP_OTHERS_CONNECTING)


async def relations(connection: Connection) -> list[int]:
    """List the oids of the relations in the public schema."""
    return [oid for (oid,) in await connection.fetch(RELATIONS)]


async def adjust_grants(connection: Connection, earlier: list[int]) -> None:
    """Let Pasaje's roles use pgvector, and revoke what other roles were granted by default.

    `earlier` lists the oids of the relations that existed before the migration. Grants on those may
    be deliberate, so they are kept.
    """
    await connection.execute(GRANT_VECTOR_USAGE)
    for (revocation,) in await connection.fetch(STRAY_GRANTS, earlier):
        await connection.execute(revocation)


async def pool_login(db: Database) -> tuple[str, bool]:
    """Return the pool's login role, and whether that role can read a table without SET ROLE."""
    async with db.transaction(NOBODY) as tx:
        role, has_rights = (await tx.execute(LOGIN)).one()
    return role, has_rights


async def unguarded_tables(db: Database) -> dict[str, list[str]]:
    """List, for each of Pasaje's roles, the tables and views it can use without row security."""
    found: dict[str, list[str]] = {}
    for service_role in (NOBODY, WORKER, SIGNING_IN):
        async with db.transaction(service_role) as tx:
            for role, table in await tx.execute(UNGUARDED):
                found.setdefault(role, []).append(table)
    return found


async def can_use_vectors(db: Database) -> bool:
    for service_role in (NOBODY, WORKER):
        async with db.transaction(service_role) as tx:
            if await tx.scalar(text("SELECT to_regtype('halfvec') IS NULL")):
                return False
    return True
