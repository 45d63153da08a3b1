from concurrent.futures import ThreadPoolExecutor

import pytest

from models.base import Base
from services.search.loading import write_due_snapshots
from tests.services.importing.support import importing
from tests.support.client import in_hours, outcome, refused
from tests.support.words import fresh_word, lines


def tables_with(pasaje, column, token):
    return {
        table.name
        for table in Base.metadata.sorted_tables
        if column in table.c
        and pasaje.sql(f"SELECT 1 FROM {table.name} WHERE {column} = $1", token)
    }


def test_an_open_invitation_is_listed_without_its_secret_until_it_is_revoked(pasaje, owner, team):
    invited = pasaje.user()
    secret = owner.invite(team, invited.email, "WRITER", expiresAt=in_hours(1))
    (listed,) = owner.nodes(team, "invitations", "token email secret")
    assert (listed["email"], listed["secret"]) == (invited.email, None)
    owner.call("revokeInvitation", teamToken=team, invitationToken=listed["token"])
    assert owner.nodes(team, "invitations", "token") == []
    assert outcome(invited.call, "acceptInvitation", secret=secret) == "NOT_FOUND"


@pytest.mark.parametrize("removed", [True, False])
def test_invitations_end_with_their_authors_right_to_write_them(
    pasaje, owner, team, member, removed
):
    admin, second_address = member("ADMIN"), pasaje.user()
    secret = admin.invite(team, second_address.email, "ADMIN")
    owner.remove(team, admin) if removed else owner.set_role(team, admin, "WRITER")
    assert outcome(second_address.call, "acceptInvitation", secret=secret) == "NOT_FOUND"


def test_an_admin_changes_any_role_but_to_or_from_owner(owner, team, member):
    admin, editor = member("ADMIN"), member("EDITOR")
    admin.set_role(team, editor, "ADMIN")
    assert editor.team(team, "viewerRole") == {"viewerRole": "ADMIN"}
    assert outcome(admin.set_role, team, admin, "OWNER") == "FORBIDDEN"
    assert outcome(admin.set_role, team, owner, "ADMIN") == "FORBIDDEN"
    assert outcome(owner.set_role, team, owner, "ADMIN") == "CONFLICT"


@pytest.mark.parametrize("target", ["self", "other"])
def test_however_two_owners_race_one_stays(pasaje, owner, target):
    other = pasaje.user()
    for _ in range(6):
        team = owner.new_team()
        owner.add(team, other, "OWNER")
        demoted, removed = (owner, other) if target == "self" else (other, owner)
        with ThreadPoolExecutor() as pool:
            results = [
                pool.submit(outcome, owner.set_role, team, demoted, "EDITOR"),
                pool.submit(outcome, other.remove, team, removed),
            ]
        assert [result.result() for result in results].count("OK") == 1
        owners = "SELECT count(*) FROM memberships WHERE team_id = $1 AND role = 'OWNER'"
        assert pasaje.sql(owners, team) == [(1,)]


def test_a_team_and_a_book_are_renamed(owner, team):
    book = owner.new_book(team)
    owner.call("renameTeam", teamToken=team, name="Marea")
    owner.call("renameBook", bookToken=book, title="林澤")
    assert owner.book(book, "title team { name }") == {"title": "林澤", "team": {"name": "Marea"}}


def test_deleting_a_book_leaves_only_its_charges_and_spares_a_twin(pasaje, owner, team, member):
    files = {"a.md": "Sea.", "skills/b.md": "Fee."}
    book, twin = (owner.indexed(owner.new_book(team, files, "KNOWLEDGE")) for _ in range(2))
    owner.restrict(book, member("EDITOR"))
    owner.ask(book, "sea")
    assert {"contents", "pieces", "book_members"} < tables_with(pasaje, "book_id", book)
    owner.call("deleteBook", bookToken=book)
    assert tables_with(pasaje, "book_id", book) == {"ledger_entries"}
    assert (owner.book(book, "title"), owner.passages(twin, "sea")) == (None, ["Sea."])


def test_deleting_a_team_leaves_nothing_even_with_a_job_under_way(
    pasaje, owner, team, member, model
):
    word, book = fresh_word(), owner.new_book(team, {"a.md": "Sea."}, "KNOWLEDGE")
    owner.call("keepQuestions", teamToken=team, days=7)
    owner.ask(owner.indexed(book), "Sea.", idempotencyKey="k")
    pasaje.run(write_due_snapshots, pasaje.db)
    owner.remove(team, member("EDITOR"))
    named = {"userTokens": [member("EDITOR").token]}
    group = owner.call("saveGroup", "... on Group { token }", teamToken=team, name="A", **named)
    owner.call(
        "setBookAccess", bookToken=book, restricted=True, groupTokens=[group["token"]], **named
    )
    pasaje.operator.call("setAllowance", teamToken=team, credits=1)
    owner.invite(team, "pending@example.org", "EDITOR")
    pasaje.operator.grant(team, 5, expiresAt=in_hours(1))
    owner.save_draft(book, "a.md", "Seas.")
    owner.comment(book, "a.md", "Sea")
    owner.note(book)
    owner.describe(book, "a.md", 1, 1)
    owner.put_names(book, "Sea")
    importing(owner, None, {"skills/s.md": "Fee."}, bookToken=book)
    pasaje.note_pages_as_read(owner)
    pasaje.turn_on_synopses(team, book)
    with model.holding(word) as arrived:
        owner.write(book, {"b.md": lines(40, word)})
        assert arrived.wait(30)
        everywhere = {table.name for table in Base.metadata.sorted_tables if "team_id" in table.c}
        assert tables_with(pasaje, "team_id", team) == everywhere
        owner.call("deleteTeam", teamToken=team)
    assert tables_with(pasaje, "team_id", team) == set()


def test_requests_that_race_a_deletion_get_an_answer_or_a_code(pasaje, owner):
    for _ in range(4):
        team = pasaje.team(owner)
        book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
        with ThreadPoolExecutor(5) as pool:
            racing = [
                pool.submit(outcome, owner.write, book, {"b.md": "Sea."}),
                pool.submit(outcome, owner.ask, book, "sea", idempotencyKey="k"),
                pool.submit(outcome, owner.new_book, team, {"a.md": "Sea."}),
                pool.submit(outcome, pasaje.operator.grant, team, 5),
            ]
            deleted = pool.submit(outcome, owner.call, "deleteTeam", teamToken=team)
        assert {result.result() for result in racing} <= {
            "OK",
            "NOT_FOUND",
            "CONFLICT",
            "FORBIDDEN",
        }
        assert deleted.result() == "OK"


def test_a_restricted_book_exists_for_managers_and_named_members_alone(owner, team, member):
    book = owner.indexed(owner.new_book(team, {"a.md": "Sea."}))
    admin, named, left_out = member("ADMIN"), member("EDITOR"), member("WRITER")
    owner.restrict(book, named)
    assert admin.passages(book, "sea") == named.passages(book, "sea") == ["Sea."]
    assert outcome(named.write, book, {"a.md": ""}) == "FORBIDDEN"
    assert (left_out.book(book, "title"), left_out.nodes(team, "books", "token")) == (None, [])
    assert (
        outcome(left_out.find, book, "sea")
        == outcome(left_out.write, book, {"a.md": ""})
        == "NOT_FOUND"
    )
    assert owner.book(book, "namedMembers { nodes { email } }")["namedMembers"]["nodes"] == [
        {"email": named.email}
    ]

    owner.call("setBookAccess", bookToken=book, restricted=False)
    assert left_out.passages(book, "sea") == ["Sea."]


def test_being_named_needs_membership_and_ends_with_it(pasaje, owner, team, member):
    book, named = owner.new_book(team), member("WRITER")
    with refused("NOT_FOUND", "no_such_member"):
        owner.restrict(book, pasaje.user())
    owner.restrict(book, named)
    owner.remove(team, named)
    assert owner.add(team, named, "WRITER").book(book, "title") is None


def test_the_audit_log_says_who_did_what_to_which(pasaje, owner, team):
    writer = owner.add(team, pasaje.user(), "WRITER")
    book = owner.new_book(team, {"a.md": "Fee."})
    owner.set_role(team, writer, "ADMIN")
    owner.set_cap(team, writer, 9)
    assistant = writer.with_token(readOnly=True)
    assistant.query("mutation { signOut { __typename } }")
    owner.with_token(bookTokens=[owner.new_book(owner.new_team())])
    owner.move(book, "a.md", "b.md")
    owner.mark(book, "b.md")
    file = writer.file(book, "b.md")["token"]
    owner.delete(book, "b.md")
    owner.restrict(book, writer)
    owner.call("deleteBook", bookToken=book)
    writer.remove(team, writer)

    events = owner.nodes(team, "auditLog(first: 50)", "action actor { email } subject detail")[::-1]
    assert [(event["action"], event["actor"]["email"], event["detail"]) for event in events] == [
        ("member.joined", owner.email, "OWNER"),
        ("credits.granted", pasaje.operator.email, "1000"),
        ("invitation.created", owner.email, f"{writer.email} as WRITER"),
        ("invitation.accepted", writer.email, f"{writer.email} as WRITER"),
        ("member.joined", writer.email, "WRITER"),
        ("member.role_set", owner.email, "WRITER → ADMIN"),
        ("member.cap_set", owner.email, "9"),
        ("token.created", writer.email, f"{writer.email}, read-only"),
        ("token.revoked", writer.email, f"{writer.email}, read-only"),
        ("file.marked", owner.email, None),
        ("file.read", writer.email, None),
        ("file.deleted", owner.email, "b.md"),
        ("book.restricted", owner.email, None),
        ("book.member_added", owner.email, writer.email),
        ("book.deleted", owner.email, "Book"),
        ("member.left", writer.email, "ADMIN"),
    ]
    subjects = {event["action"]: event["subject"] for event in events}
    assert (subjects["file.read"], subjects["book.deleted"]) == (file, book)
    assert subjects["member.left"] == writer.token
