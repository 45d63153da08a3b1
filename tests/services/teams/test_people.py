"""Lists of invitations, groups, caps, and the ends of accounts."""

import pytest

from tests.support.browsing import Visitor, visitor_of
from tests.support.client import outcome, refused
from tests.support.words import fresh_word

PASSWORD = "long enough"
LINES = "... on InvitedLines { lines { line text invitation { role } error { reason } } }"


def invite_many(user, team, people):
    lines = user.call("inviteMany", LINES, teamToken=team, people=people, role="EDITOR")["lines"]
    return [
        (one["line"], one["text"], *(one["invitation"] or one["error"]).values()) for one in lines
    ]


def group_of(owner, team, *users, **more):
    values = {"teamToken": team, "name": "Readers", "userTokens": [user.token for user in users]}
    return owner.call("saveGroup", "... on Group { token }", **values | more)["token"]


def test_each_line_of_a_list_has_its_result_and_a_bad_one_stops_no_other(owner, team, member):
    people = (
        f'"Ruiz, Ana" <Ana@example.org>; b@example.org,\n\nPepe\nana@example.org\n{owner.email}\n'
    )
    assert invite_many(
        member("ADMIN"), team, f"{people}c@example.org,Owner\nd@example.org\t作者"
    ) == [
        (1, "ana@example.org", "EDITOR"),
        (1, "b@example.org", "EDITOR"),
        (3, "Pepe", "not_an_email"),
        (4, "ana@example.org", "listed_twice"),
        (5, owner.email, "already_a_member"),
        (6, "c@example.org", "role_too_low"),
        (7, "d@example.org", "WRITER"),
    ]
    with refused("TOO_LARGE"):
        invite_many(owner, team, "a@example.org\n" * 1001)


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_a_sheet_invites_the_same_people_however_it_was_saved(owner, team, separator, encoding):
    sheet = 'Equipo,,\r\n,,\r\nNombre,CORREO,Rol\r\nIñaki,"i@example.org",ADMIN\r\n,,\r\n'
    file = {"a.csv": sheet.replace(",", separator).encode(encoding)}
    page = visitor_of(owner).get(f"/teams/{team}/members").press("Invite them all", files=file)
    assert (len(page.html.select(".rows li")), page.text(".refusal")) == (1, "")
    assert owner.nodes(team, "invitations", "email role") == [
        {"email": "i@example.org", "role": "ADMIN"}
    ]


def test_an_invitation_trims_its_address_and_names_the_team_the_role_and_who_asks(pasaje, owner):
    team = owner.new_team("Faro")
    page = Visitor(pasaje.url).get(
        f"/invitations/{owner.invite(team, 'pepe@example.org,', 'WRITER')}"
    )
    assert f"{owner.email} invites you to “Faro”. Your role: Writer." in page.text()
    assert "for pepe@example.org." in page.text()
    assert outcome(owner.invite, team, "a,b@example.org", "WRITER") == "INVALID"


def test_a_group_s_members_see_its_books_for_as_long_as_they_are_in_it(pasaje, owner, team, member):
    inside, outside = member("EDITOR"), member("EDITOR")
    book, group = (
        owner.indexed(owner.new_book(team, {"a.md": "Sea."})),
        group_of(owner, team, inside),
    )
    owner.call("setBookAccess", bookToken=book, restricted=True, groupTokens=[group])
    owner.restrict(book)  # A program that knows nothing of groups leaves them alone.
    passages = f"SELECT text FROM passages WHERE book_id = '{book}'"
    assert [pasaje.sql_as(user, passages) for user in (inside, outside)] == [[("Sea.",)], []]
    assert not pasaje.could(
        outside, f"INSERT INTO group_members VALUES ('{team}', '{group}', caller_id())"
    )
    group_of(owner, team, outside, groupToken=group)
    assert [outcome(user.ask, book, "sea") for user in (inside, outside)] == ["NOT_FOUND", "OK"]
    owner.call("deleteGroup", teamToken=team, groupToken=group)
    assert outside.book(book, "title") is None


def test_a_group_takes_no_outsider_no_other_team_s_book_and_no_name_twice(pasaje, owner, team):
    group, elsewhere = group_of(owner, team), owner.new_book(owner.new_team())
    assert outcome(group_of, owner, team) == "CONFLICT"
    assert outcome(group_of, owner, team, pasaje.user(), name="B") == "NOT_FOUND"
    assert (
        outcome(
            owner.call, "setBookAccess", bookToken=elsewhere, restricted=True, groupTokens=[group]
        )
        == "NOT_FOUND"
    )


def test_a_named_member_keeps_a_book_through_a_promotion_and_back(owner, team, member):
    writer, book = member("WRITER"), owner.new_book(team)
    owner.restrict(book, writer)
    owner.set_role(team, writer, "ADMIN")
    visitor_of(owner).get(f"/books/{book}/settings").press("Save")
    owner.set_role(team, writer, "WRITER")
    assert writer.book(book, "title")


def test_an_admin_s_own_cap_and_an_owner_s_are_an_owner_s_decision(pasaje, owner, team, member):
    admin, writer = member("ADMIN"), member("WRITER")
    caps = [outcome(admin.set_cap, team, user, 5) for user in (admin, owner, writer)]
    assert caps == ["FORBIDDEN", "FORBIDDEN", "OK"]
    assert not pasaje.could(
        admin, "UPDATE memberships SET weekly_cap = NULL WHERE user_id = caller_id()"
    )


def test_a_disabled_account_has_no_way_in_until_it_is_enabled(pasaje, owner, team):
    owner.call("changePassword", newPassword=PASSWORD)
    pasaje.operator.call("setAccountDisabled", email=owner.email, disabled=True)
    assert not owner.is_signed_in
    with refused("FORBIDDEN", "account_disabled"):
        pasaje.nobody.call("signIn", email=owner.email, password=PASSWORD)
    pasaje.operator.call("setAccountDisabled", email=owner.email, disabled=False)
    assert (
        pasaje.nobody.get_in("signIn", email=owner.email, password=PASSWORD).balance(team) == 1000
    )


def test_a_deleted_account_leaves_its_work_and_its_address_nowhere(pasaje, owner, team, member):
    writer, name = member("WRITER"), fresh_word()
    book = owner.indexed(writer.new_book(team, {"a.md": "Sea."}))
    writer.call("setDisplayName", displayName=name)
    writer.with_token().ask(book, "sea")
    owner.restrict(book, writer)
    group_of(owner, team, writer)
    owner.invite(owner.new_team(), writer.email, "EDITOR")
    assert outcome(writer.call, "deleteAccount", email=owner.email) == "INVALID"
    assert outcome(owner.call, "deleteAccount", email=owner.email) == "CONFLICT"
    writer.call("deleteAccount", email=writer.email)
    assert (writer.is_signed_in, owner.contents(book), owner.ledger(team)) == (
        False,
        {"a.md": "Sea."},
        [1000, -2],
    )
    assert pasaje.tables_with(writer.email) == pasaje.tables_with(name) == []


def test_without_mail_an_owner_is_told_how_a_member_gets_a_reset_link(pasaje, owner, team, program):
    assert "pasaje user reset-link" in visitor_of(owner).get(f"/teams/{team}/members").text()
    link = program.last_line(
        "user", "reset-link", owner.email, database_url=pasaje.database_url, url=pasaje.url
    )
    assert (
        "password is changed"
        in Visitor(pasaje.url).get(link).press("Change", password=PASSWORD).text()
    )


def test_opening_a_confidential_file_is_one_read_and_its_name_outlives_its_book(
    owner, team, member
):
    book = owner.new_book(team, {f"{n}.md": "Sea." for n in range(3)}, title="Faro")
    owner.comment(book, "1.md", "Sea")
    first, hidden = (owner.file(book, path)["token"] for path in ("0.md", "1.md"))
    owner.save_draft(book, "1.md", "Seas.")
    owner.mark(book, "1.md")
    assert (
        visitor_of(member("EDITOR")).get(f"/books/{book}/files/{first}").text("[rel=next]")
        == "2.md →"
    )
    for count, page in enumerate(("", "?at=1", "/edit"), 1):
        visitor_of(owner).get(f"/books/{book}/files/{hidden}{page}")
        assert owner.nodes(team, "auditLog", "action").count({"action": "file.read"}) == count
    owner.call("deleteBook", bookToken=book)
    assert "Faro: 1.md" in visitor_of(owner).get(f"/teams/{team}/audit").text()


def test_an_address_in_another_column_is_not_invited(owner, team):
    row = '"Ruiz, Ana",boss@example.org,ana@example.org,admin'
    assert invite_many(owner, team, f"Name,Manager email,Email,Role\n{row}") == [
        (2, "ana@example.org", "ADMIN")
    ]
    assert invite_many(owner, team, row) == [(1, row, "not_an_email")]


def test_an_admin_neither_replaces_nor_revokes_an_invitation_as_owner(pasaje, owner, team, member):
    admin, email = member("ADMIN"), f"{fresh_word()}@example.org"
    owner.invite(team, email, "OWNER")
    (before,) = owner.nodes(team, "invitations", "token role")
    with refused("FORBIDDEN", "invited_as_owner"):
        admin.invite(team, email.upper(), "EDITOR")
    assert invite_many(admin, team, email) == [(1, email, "invited_as_owner")]
    with refused("FORBIDDEN"):
        admin.call("revokeInvitation", teamToken=team, invitationToken=before["token"])
    assert owner.nodes(team, "invitations", "token role") == [before]

    owner.invite(team, email, "OWNER")
    pasaje.sql("UPDATE invitations SET expires_at = now() WHERE email = $1", email)
    admin.invite(team, email, "EDITOR")
    assert owner.nodes(team, "invitations", "role") == [{"role": "EDITOR"}]


def test_a_disabled_admin_s_invitations_end(pasaje, team, member):
    secret = (admin := member("ADMIN")).invite(team, "other@example.org", "ADMIN")
    pasaje.operator.call("setAccountDisabled", email=admin.email, disabled=True)
    assert (
        outcome(pasaje.nobody.call, "joinWithInvitation", secret=secret, password=PASSWORD)
        == "NOT_FOUND"
    )
