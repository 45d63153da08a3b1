from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import User, outcome, refused


def test_a_token_is_stored_only_as_a_hash(pasaje, owner):
    rows = pasaje.sql("SELECT t::text FROM access_tokens t WHERE user_id = $1", owner.token)
    assert len(rows) == 1
    assert owner.secret not in rows[0][0]
    assert owner.secret.encode().hex() not in rows[0][0]


def test_an_unknown_token_is_401_with_its_code(pasaje):
    response = User(pasaje.url, "pasaje_unknown").post("{ viewer { email } }")
    assert response.status_code == 401
    assert response.json()["errors"][0]["extensions"] == {
        "code": "UNAUTHENTICATED",
        "reason": "token_invalid",
        "values": {},
    }


def test_without_a_token_nothing_is_seen_or_done(pasaje, owner, team):
    nobody, book = User(pasaje.url), owner.new_book(team)
    assert nobody.query("{ viewer { email } }") == {"viewer": None}
    assert (nobody.team(team, "name"), nobody.book(book, "title")) == (None, None)
    with refused("UNAUTHENTICATED", "token_missing"):
        nobody.new_team()


def test_a_new_team_has_its_maker_as_owner_and_no_credits(owner):
    team = owner.team(
        owner.new_team(" 海 "), "name creditBalance members { nodes { role user { email } } }"
    )
    assert team == {
        "name": "海",
        "creditBalance": 0,
        "members": {"nodes": [{"role": "OWNER", "user": {"email": owner.email}}]},
    }


@pytest.mark.parametrize(
    ("name", "code"), [(" ", "INVALID"), ("a\0", "INVALID"), ("a" * 201, "TOO_LARGE")]
)
def test_a_bad_team_name_is_refused(owner, name, code):
    assert outcome(owner.new_team, name) == code


@pytest.mark.parametrize(
    ("role", "may_appoint"),
    [
        ("OWNER", {"OWNER", "ADMIN", "WRITER", "EDITOR"}),
        ("ADMIN", {"ADMIN", "WRITER", "EDITOR"}),
        ("WRITER", set()),
        ("EDITOR", set()),
    ],
)
def test_who_may_invite_and_remove_whom(member, team, role, may_appoint):
    actor = member(role)
    for other in ("OWNER", "ADMIN", "WRITER", "EDITOR"):
        expected = "OK" if other in may_appoint else "FORBIDDEN"
        assert outcome(actor.invite, team, "new@example.org", other) == expected
        assert outcome(actor.remove, team, member(other)) == expected


def test_an_invitation_works_once_and_only_for_its_addressee(pasaje, owner, team):
    invited = pasaje.user()
    secret = owner.invite(team, invited.email.title(), "WRITER")
    assert outcome(pasaje.user().call, "acceptInvitation", secret=secret) == "NOT_FOUND"
    joined = invited.call("acceptInvitation", "... on Team { viewerRole }", secret=secret)
    assert joined == {"viewerRole": "WRITER"}
    assert outcome(invited.call, "acceptInvitation", secret=secret) == "NOT_FOUND"
    assert outcome(owner.invite, team, invited.email, "ADMIN") == "CONFLICT"


def test_an_expired_invitation_does_not_work(pasaje, owner, team):
    invited = pasaje.user()
    secret = owner.invite(team, invited.email, "WRITER")
    pasaje.sql("UPDATE invitations SET expires_at = now() WHERE team_id = $1", team)
    with refused("NOT_FOUND", "invitation_unusable"):
        invited.call("acceptInvitation", secret=secret)


def test_a_second_invitation_to_an_address_replaces_the_first(pasaje, owner, team):
    invited = pasaje.user()
    first = owner.invite(team, invited.email, "ADMIN")
    second = owner.invite(team, invited.email, "EDITOR")
    assert outcome(invited.call, "acceptInvitation", secret=first) == "NOT_FOUND"
    assert outcome(invited.call, "acceptInvitation", secret=second) == "OK"


def test_a_removed_member_cannot_come_back_with_an_invitation_that_they_kept(
    pasaje, owner, team, member
):
    invited = pasaje.user()
    kept = owner.invite(team, invited.email, "OWNER")
    # Stored data may have a member with a second invitation, which is still open.
    pasaje.sql("UPDATE invitations SET expires_at = now() WHERE team_id = $1", team)
    member("ADMIN").add(team, invited, "EDITOR")
    reopen = "UPDATE invitations SET expires_at = 'infinity' WHERE team_id = $1 RETURNING role"
    assert pasaje.sql(reopen, team) == [("OWNER",)]
    assert outcome(invited.call, "acceptInvitation", secret=kept) == "CONFLICT"
    owner.remove(team, invited)
    assert outcome(invited.call, "acceptInvitation", secret=kept) == "NOT_FOUND"


def test_a_removed_member_who_has_searched_sees_nothing_on_the_next_request(owner, team, member):
    book, writer = owner.indexed(owner.new_book(team, {"a.md": "Tide."})), member("WRITER")
    assert writer.passages(book, "tide") == ["Tide."]
    owner.remove(team, writer)
    assert (writer.team(team, "name"), writer.book(book, "title")) == (None, None)
    assert outcome(writer.ask, book, "tide") == outcome(writer.find, book, "tide") == "NOT_FOUND"


def test_any_member_may_leave(team, member):
    editor = member("EDITOR")
    editor.remove(team, editor)
    assert editor.team(team, "name") is None


def test_of_two_owners_who_leave_at_once_one_stays(pasaje, owner):
    other = pasaje.user()
    for _ in range(10):
        team = owner.new_team()
        owner.add(team, other, "OWNER")
        with ThreadPoolExecutor() as pool:
            leaving = [pool.submit(outcome, user.remove, team, user) for user in (owner, other)]
        assert sorted(future.result() for future in leaving) == ["CONFLICT", "OK"]


@pytest.mark.parametrize("is_operator", [False, True])
def test_an_outsider_reaches_a_book_by_no_route(pasaje, owner, team, is_operator):
    book = owner.indexed(owner.new_book(team))
    commit = owner.write(book, {"a.md": "Private."})
    file = owner.file(book, "a.md")["token"]
    owner.ask(book, "private")
    outsider = pasaje.user(is_operator=is_operator)
    own_book = outsider.new_book(outsider.new_team(), {"a.md": "Mine."})

    assert (outsider.team(team, "name"), outsider.book(book, "title")) == (None, None)
    assert outsider.query("query($f: ID!) { file(token: $f) { path } }", f=file) == {"file": None}
    assert team not in str(outsider.query("{ teams { nodes { token } } }"))
    assert {
        outcome(outsider.file, own_book, "a.md", commit),
        outcome(outsider.write, own_book, {"a.md": "x"}, baseCommit=commit),
        outcome(outsider.mark, own_book, fileToken=file),
        outcome(outsider.mark, book, "a.md"),
        outcome(outsider.write, book, {"a.md": "x"}),
        outcome(outsider.new_book, team),
        outcome(outsider.find, book, "private"),
        outcome(outsider.ask, book, "private"),
        outcome(outsider.invite, team, outsider.email, "OWNER"),
        outcome(outsider.remove, team, owner),
    } == {"NOT_FOUND"}


def test_a_ledger_entry_leads_the_operator_to_no_book(pasaje, owner, team):
    owner.ask(owner.indexed(owner.new_book(team, {"a.md": "Private."})), "private")
    assert owner.team(team, "ledger(first: 1) { nodes { book { title } } }")["ledger"]["nodes"][0][
        "book"
    ]
    selection = "... on LedgerEntry { book { title } }"
    assert pasaje.operator.call("grantCredits", selection, teamToken=team, amount=1) == {
        "book": None
    }
    assert pasaje.operator.team(team, "ledger { nodes { book { title } } }") is None


@pytest.mark.parametrize("token", ["", "bk_unknown", "a\0b", "\ud800", "bk_" + "0" * 24])
def test_an_unknown_or_malformed_token_is_not_found(owner, team, token):
    book = owner.new_book(team, {"a.md": "Tide."})
    assert (owner.book(token, "title"), owner.team(token, "name")) == (None, None)
    assert outcome(owner.ask, token, "tide") == outcome(owner.new_book, token) == "NOT_FOUND"
    assert outcome(owner.file, book, "a.md", token) == "NOT_FOUND"
    assert owner.file(book, token) is None
