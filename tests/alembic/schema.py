"""Writes alembic/schema/, from a new database that has had every migration.

It regroups pg_dump's output, so that each table comes with all that belongs to it.
"""

import asyncio
import re
import textwrap
from collections import defaultdict
from typing import NamedTuple

from models.migrate import migrate
from pasaje.backup import run_program
from pasaje.database import connected
from pasaje.postgres.cluster import private_postgres
from pasaje.settings import Settings
from tests.support.program import reachable_folder
from tests.support.project import ROOT

SCHEMA = ROOT / "alembic/schema"
# Each file's subject, and its tables, views, types and functions in order. A trigger's function is
# not listed: it goes with the first table that uses it.
DOMAINS = {
    "access": (
        "the functions and views that policies share",
        """public team_role live_tokens caller_token caller_id caller_with_full_access
        caller_is_operator caller_may_comment caller_is_vouched caller_domain has_lapsed my_teams
        teams_i_oversee can_appoint books_that_name_me my_tokens_books is_confidential
        writable_books readable_files writable_files key_has_lapsed""",
    ),
    "accounts": (
        "users, credentials, tokens, OAuth and rate limits",
        """users delete_account set_disabled passwords identities is_expected account_links
        token_origin access_tokens authenticate confirm_tokens end_access oauth_clients
        oauth_grants rate_counters count_attempt form_receipts""",
    ),
    "teams": (
        "teams, members, invitations, groups and the audit log",
        """teams create_team set_single_sign_on teams_awaiting_sso stored_bytes memberships
        departures address_hash join_by_domain mail_status invitations accept_invitation
        describe_invitation resend_invitation groups group_members audit_events audit
        audit_reads""",
    ),
    "credits": (
        "the ledger, expiring credits and allowances",
        """entry_kind ledger_entries obstacle_to_charge spent_this_week expiring_credits
        spend_expiring_credits post_lapsed_credits post_expiries settle_credits allowances
        allowances_due idempotency_keys is_new_search""",
    ),
    "books": (
        "books, their files and history, drafts and imports",
        """book_kind books has_knowledge_base book_members book_groups commits files purge_file
        file_versions versions_just_written contents content_chains read_confidential read_to_pack
        repack fingerprints update_fingerprint confidential_copies has_sealed_words purges drafts
        draft_counters imported_files pages_read""",
    ),
    "annotations": (
        "notes, comments, names and synopses",
        "notes threads comments name_kind names synopses auto_synopses",
    ),
    "index": (
        "the search index",
        "vector embedding_models book_indexes passages pieces piece_revisions index_snapshots",
    ),
    "questions": (
        "the questions that a team keeps",
        """question_keeping first_kept_days keeps_questions verdict questions keep_question
        mark_unanswered found_files""",
    ),
    "jobs": (
        "the job queue, mail and the record of migrations",
        """pgqueuer_status pgqueuer queue_mail queue_warnings describe_warning pgqueuer_log
        pgqueuer_statistics pgqueuer_schedules alembic_version""",
    ),
}
HEADER = """\
-- The database as the migrations leave it: {}.
-- It is for reading. `python -m tests.alembic.schema` writes it, and a test keeps it current.
"""
WIDTH = 100

ENTRY = re.compile(r"^--\n-- Name: (.*?); Type: (.*?); Schema: .*\n--\n", re.MULTILINE)
SETTING = re.compile(r"^(SET .*|\\unrestrict .*|--( PostgreSQL database dump.*)?)$", re.MULTILINE)
GRANT = re.compile(r"GRANT (.*) ON (.*) TO (\w+);")
# PostgreSQL can write a condition with only the brackets that it needs, but pg_dump does not ask.
CONDITIONS = """
    SELECT polrelid::regclass || ' ' || polname,
        pg_get_expr(polqual, polrelid, true), pg_get_expr(polwithcheck, polrelid, true)
    FROM pg_policy
"""


class Entry(NamedTuple):
    name: str
    kind: str
    sql: str

    @property
    def owner(self):
        """Name the table, view, type or function that this belongs to."""
        if self.kind == "INDEX":
            return re.search(r" ON (\w+)", self.sql)[1]
        name = self.name.partition(" ")[2] if self.kind == "ACL" else self.name
        return re.match(r"\w+", name)[0].removesuffix("_id_seq")


async def dumped_entries(url):
    dump = await run_program(Settings(), "pg_dump", "--schema-only", "--no-owner", url=url)
    _, *parts = ENTRY.split(re.sub(r"\bpublic\.", "", dump.decode()))
    return [
        Entry(name, kind, SETTING.sub("", sql).strip())
        for name, kind, sql in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def comments_in(entries):
    """Map names such as `COLUMN users.email` and `POLICY read ON books` to their comments."""
    return {
        entry.name.partition("(")[0]: entry.sql.partition(" IS '")[2][:-2].replace("''", "'")
        for entry in entries
        if entry.kind == "COMMENT"
    }


async def schema_files(url):
    """Return the text of each file, by its name."""
    async with connected(url) as connection:
        conditions = {name: both for name, *both in await connection.fetch(CONDITIONS)}
    writer = Writer(await dumped_entries(url), conditions)
    files = {
        f"{domain}.sql": "\n\n".join([HEADER.format(subject), *map(writer.take, names.split())])
        for domain, (subject, names) in DOMAINS.items()
    }
    assert not writer.left, f"Add these to DOMAINS in tests/alembic/schema.py: {[*writer.left]}"
    return {name: text.replace("\n\n\n", "\n\n") + "\n" for name, text in files.items()}


class Writer:
    def __init__(self, entries, conditions):
        self.comments, self.conditions = comments_in(entries), conditions
        self.left = {}
        for entry in entries:
            if entry.kind != "COMMENT":
                self.left.setdefault(entry.owner, []).append(entry)

    def take(self, name):
        """Write one object with all that belongs to it, and remove it from what is left."""
        entries = self.left.pop(name)
        if any(entry.kind == "TABLE" for entry in entries):
            return self.table(name, entries)
        return "\n".join(
            self.comment(f"{entry.kind} {name}") + tidy(entry.sql)
            if entry.kind != "ACL"
            else merged_grants([entry.sql])
            for entry in entries
        )

    def table(self, name, entries):
        def sql_of(*kinds):
            return [tidy(one.sql) for kind in kinds for one in entries if one.kind == kind]

        policies = [self.policy(entry) for entry in entries if entry.kind == "POLICY"]
        triggers = sql_of("TRIGGER")
        functions = dict.fromkeys(re.findall(r"EXECUTE FUNCTION (\w+)", "".join(triggers)))
        parts = [
            f"-- ==== {name} ".ljust(WIDTH, "="),
            self.create_table(name, *sql_of("TABLE"), sql_of("CONSTRAINT", "FK CONSTRAINT")),
            "\n".join(sql_of("SEQUENCE", "SEQUENCE OWNED BY", "DEFAULT", "INDEX")),
            "\n".join([*sql_of("ROW SECURITY"), *policies]),
            merged_grants(sql_of("ACL")),
            "\n".join(one.replace(" FOR EACH ", "\n    FOR EACH ") for one in triggers),
            *(self.take(function) for function in functions if function in self.left),
        ]
        return "\n\n".join(filter(None, parts))

    def create_table(self, name, sql, constraints):
        opening, body, rest = re.fullmatch(r"(.*?\n)(.*?)(\n\);.*)", sql, re.DOTALL).groups()
        lines = [
            self.comment(f"COLUMN {name}.{line.split()[0]}", "    ") + line
            for line in body.split(",\n")
        ]
        for constraint in constraints:
            line = "    " + constraint.partition(" ADD ")[2].removesuffix(";")
            lines.append(line.replace(" REFERENCES ", "\n        REFERENCES "))
        return self.comment(f"TABLE {name}") + opening + ",\n".join(lines) + rest

    def policy(self, entry):
        table, name = entry.name.split()
        lines = [re.split(" USING | WITH CHECK ", entry.sql)[0]]
        clauses = zip(("USING", "WITH CHECK"), self.conditions[entry.name], strict=True)
        lines += [f"    {word} ({readable(condition)})" for word, condition in clauses if condition]
        return self.comment(f"POLICY {name} ON {table}") + "\n".join(lines) + ";"

    def comment(self, name, indent=""):
        lines = textwrap.wrap(
            self.comments.get(name, ""), WIDTH - len(indent) - 3, break_on_hyphens=False
        )
        return "".join(f"{indent}-- {line}\n" for line in lines)


def tidy(sql):
    """Leave out what pg_dump spells out and PostgreSQL assumes."""
    sql = re.sub(r"\( SELECT (\w+)(\([^()]*\)) AS \1\)", r"(SELECT \1\2)", sql)
    sql = re.sub(r"\s+START WITH 1\s+INCREMENT BY 1\s+NO MINVALUE\s+NO MAXVALUE\s+CACHE 1", "", sql)
    return sql.replace('pg_catalog."C"', '"C"').replace(" USING btree ", " ")


def readable(condition):
    """Tidy a policy's condition, and break a long one before each AND, OR and WHERE."""
    line = " ".join(tidy(condition).split()).replace("( SELECT", "(SELECT")
    line = re.sub(r"'::(text|team_role)\b(?!\[)", "'", line)
    line = re.sub(r"\((\(SELECT \w+\([^()]*\)\))\)", r"\1", line)
    if len(line) <= WIDTH - len("    WITH CHECK ();"):
        return line

    def new_line(found):
        before = line[: found.start()]
        return "\n" + "    " * (2 + before.count("(") - before.count(")"))

    return re.sub(r" (?=(AND|OR|WHERE) )", new_line, line)


def merged_grants(statements):
    """Write one grant for each role, with each privilege's columns in one list."""
    lines, granted = [], defaultdict(lambda: defaultdict(list))
    for line in "\n".join(statements).splitlines():
        if found := GRANT.fullmatch(line):
            for privilege, column in re.findall(r"(\w+)(?:\((.*?)\))?", found[1]):
                granted[found[2], found[3]][privilege, bool(column)].append(column)
        else:
            lines.append(line)
    for (target, role), privileges in granted.items():
        listed = ", ".join(
            f"{privilege} ({', '.join(columns)})" if has_columns else privilege
            for (privilege, has_columns), columns in privileges.items()
        )
        lines.append(f"GRANT {listed} ON {target} TO {role};")
    return "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="    ") for line in lines)


async def main():
    with reachable_folder() as folder:
        async with private_postgres(Settings(data_dir=folder / "data")) as url:
            await migrate(url)
            for name, text in (await schema_files(url)).items():
                (SCHEMA / name).write_text(text, "utf-8")


if __name__ == "__main__":
    asyncio.run(main())
